#pragma once

#include <cstdint>
#include <string>

namespace zluda::cpu {

/// Tells gdb about a mapped code object for as long as this lives, and on request perf.
class Announcement {
public:
    Announcement(std::string object, uint64_t address, bool tell_perf);
    Announcement(const Announcement&) = delete;
    Announcement& operator=(const Announcement&) = delete;
    ~Announcement();

    /// gdb's `jit_code_entry`.
    struct Link {
        Link *next, *previous;
        const char* object;
        uint64_t bytes;
    };

private:
    std::string object_;
    Link link_{};
};

}  // namespace zluda::cpu
