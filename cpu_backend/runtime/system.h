// All that the CPU device asks of the operating system. Failures throw Error.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/os/platform.h"

/// For a function that never returns to its caller, or changes stacks. Sanitizers would lose track of both.
#define ZLUDA_ON_FIBER [[clang::disable_sanitizer_instrumentation]]

namespace zluda::cpu::system {

enum class Protection : uint8_t { none, read, read_write, read_execute };

uint64_t page_bytes();
/// Addresses without memory: at `preferred` if those are free. Returns 0 if there is no room.
uint64_t reserve(uint64_t bytes, uint64_t preferred = 0);
void release(uint64_t address, uint64_t bytes);
/// Reserved pages read as zero once they are accessible.
void protect(uint64_t address, uint64_t bytes, Protection protection);
/// Makes pages merely reserved again.
void discard(uint64_t address, uint64_t bytes);
void prefer_large_pages(uint64_t address, uint64_t bytes);

/// Readable and writable pages that take memory only when they are touched, between two inaccessible ones.
class Pages {
public:
    explicit Pages(uint64_t bytes);
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages();

    uint64_t address() const { return address_; }
    char* data() const { return reinterpret_cast<char*>(address_); }
    uint64_t size() const { return bytes_; }

private:
    uint64_t bytes_, address_;
};

/// Whether MemoryFile works, and part of a reservation can be released.
inline constexpr bool can_share_memory = !os::is_windows;

/// Memory that several mappings and processes can share.
class MemoryFile {
public:
    static MemoryFile create(uint64_t bytes);
    static MemoryFile duplicate(int descriptor);
    /// `identity` is that of the file which the other process is expected to hold.
    static MemoryFile of_process(int process, int descriptor, uint64_t identity);
    MemoryFile(MemoryFile&& other) noexcept;
    ~MemoryFile();

    int descriptor() const { return descriptor_; }
    int new_descriptor() const;
    uint64_t identity() const;
    uint64_t size() const;
    void write(std::string_view bytes) const;
    void map(uint64_t address, uint64_t offset, uint64_t bytes, Protection protection) const;

private:
    explicit MemoryFile(int descriptor) : descriptor_(descriptor) {}
    int descriptor_;
};

int process_id();
/// Gives a thread of ours its name and the default floating-point mode, and keeps the program's signals off it.
void prepare_thread(const char* name);

struct Fault {
    enum class Kind : uint8_t { bad_address, impossible_address, misaligned, bad_instruction };
    Kind kind;
    uint64_t address;  ///< of the access, for `bad_address`
};
using FaultHandler = void (*)(void* argument, const Fault& fault);

/// Call it before running kernels, and again whenever the program may have set handlers of its own since.
void watch_for_faults();
/// Between these two, the calling thread runs on `stacks`. A fault calls the handler, which must not return. Faults of
/// other threads go where they went before.
void enter_kernel(FaultHandler handler, void* argument, const Pages& stacks);
void leave_kernel();

#ifdef _WIN32
/// From Windows's own C library, or null: MinGW's `fma` rounds twice.
void* exact_math_function(const char* name);
#endif

/// These follow the affinity and the cgroup.
uint32_t usable_cores();
uint64_t usable_memory_bytes();
uint32_t cache_bytes();
std::string processor_name();

}  // namespace zluda::cpu::system
