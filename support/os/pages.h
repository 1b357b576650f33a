// Host memory with special properties.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/os/descriptor.h"

namespace zluda::os {

/// Zeroed memory that ends below 4 GiB. Throws Status::out_of_memory.
void* map_low_pages(size_t bytes);
void unmap_pages(void* memory, size_t bytes);

/// Whether every page of the range is part of this process.
bool is_mapped(const void* memory, size_t bytes);

/// A zeroed page that the user's other processes can open while it lives.
class SharedPage {
public:
    struct Name {
        uint32_t process;
        int32_t descriptor;
        uint64_t identity;
    };

    SharedPage();
    /// These throw Status::invalid_value unless they are given such a page. The caller keeps `descriptor`.
    explicit SharedPage(const Name& name);
    explicit SharedPage(int descriptor);
    SharedPage(const SharedPage&) = delete;
    ~SharedPage();

    void* memory() const { return memory_; }
    Name name() const { return name_; }
    /// The caller owns the result.
    int new_descriptor() const;

private:
    void map();

    Descriptor file_;
    Name name_{};
    void* memory_ = nullptr;
};

}  // namespace zluda::os
