// Preloaded, it counts the allocations that one library makes. The driver has its own `operator new`, so that counts
// too.
#include <dlfcn.h>

#include <atomic>
#include <cstddef>

extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
}

namespace {

std::atomic<char*> start = nullptr, end = nullptr;
std::atomic<int> count = 0;

void note(void* caller) { count += caller >= start && caller < end; }

}  // namespace

#define EXPORT extern "C" [[gnu::visibility("default")]]

/// Starts again, for the library that holds `address`. Returns the count so far.
EXPORT int count_allocations(void* address) {
    dl_find_object library{};
    _dl_find_object(address, &library);
    start = static_cast<char*>(library.dlfo_map_start);
    end = static_cast<char*>(library.dlfo_map_end);
    return count.exchange(0);
}

EXPORT void* malloc(size_t bytes) noexcept {
    note(__builtin_return_address(0));
    return __libc_malloc(bytes);
}
EXPORT void* calloc(size_t items, size_t bytes) noexcept {
    note(__builtin_return_address(0));
    return __libc_calloc(items, bytes);
}
EXPORT void* realloc(void* memory, size_t bytes) noexcept {
    note(__builtin_return_address(0));
    return __libc_realloc(memory, bytes);
}
EXPORT void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
    note(__builtin_return_address(0));
    return __libc_memalign(alignment, bytes);
}
