// Host memory for one list's kernel parameters that are too large to pass by value. It is used again once the list has
// passed them, so a steady stream of launches allocates nothing.
#pragma once

#include <list>
#include <span>

#include "ze_backend/runtime/event.h"

namespace zluda::ze {

class ParameterStore {
public:
    ParameterStore(const Gpu& gpu, MarkStore& marks) : gpu_(gpu), marks_(marks) {}

    /// A copy for the kernel that is appended to `list` next.
    backend::Address put(std::span<const std::byte> parameters, ze_command_list_handle_t list);

private:
    struct Page {
        Page(const Gpu& gpu, SharedMark mark);

        Buffer memory;
        SharedMark passed;  ///< follows the last kernel that reads it
    };

    void turn_page(ze_command_list_handle_t list);

    const Gpu& gpu_;
    MarkStore& marks_;
    std::list<Page> full_;  ///< oldest first
    std::list<Page> open_;  ///< at most one
    uint64_t used_ = 0;
};

}  // namespace zluda::ze
