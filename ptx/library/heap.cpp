// malloc and free, without a lock. The heap is a cursor, a bit for each unit, and then the units. A thread claims a run
// of bits from where the cursor sends it, and gives them back if it meets a run of another's.
#include "ptx/library/device.h"

namespace zluda::ptx {
namespace {

constexpr u64 unit_bytes = 16;

/// Fills the unit before each allocation.
struct Run {
    u64 first, units;
};

class Heap {
public:
    HELPER Heap() : start_(hidden_arguments()->heap) {
        const u64 bytes = hidden_arguments()->heap_bytes;
        words_ = bytes < 2 * unit_bytes ? 0 : (bytes - 2 * unit_bytes) / (32 * unit_bytes + 4);
    }

    HELPER u64 units() const { return words_ * 32; }
    HELPER u64 address_of(u64 unit) const {
        return ((start_ + 8 + 4 * words_ + unit_bytes - 1) & -unit_bytes) + unit * unit_bytes;
    }
    HELPER u64 advance_cursor(u64 by) const {
        return __scoped_atomic_fetch_add(reinterpret_cast<u64*>(start_), by, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) %
               units();
    }

    /// Returns 0 on success, else the unit after one that is taken.
    HELPER u64 claim(u64 first, u64 end) const {
        for (u64 at = first; at < end; at = (at | 31) + 1) {
            const u32 mask = mask_of(at, end);
            u32 seen = __scoped_atomic_load_n(word_of(at), __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
            while (!(seen & mask) &&
                   !__scoped_atomic_compare_exchange_n(word_of(at), &seen, seen | mask, false, __ATOMIC_ACQUIRE,
                                                       __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)) {
            }
            if (seen & mask) {
                release(first, at);
                const u32 last_taken = 31 - __builtin_clz(seen & mask);
                return (at & ~31ULL) + last_taken + __builtin_ctzll(~static_cast<u64>(seen >> last_taken));
            }
        }
        return 0;
    }

    HELPER void release(u64 first, u64 end) const {
        for (u64 at = first; at < end; at = (at | 31) + 1) {
            __scoped_atomic_fetch_and(word_of(at), ~mask_of(at, end), __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
        }
    }

private:
    HELPER u32* word_of(u64 unit) const { return reinterpret_cast<u32*>(start_ + 8) + unit / 32; }
    HELPER static u32 mask_of(u64 at, u64 end) { return ~0U >> (32 - min<u64>(end - at, 32)) << at % 32; }

    u64 start_, words_;
};

}  // namespace

extern "C" [[gnu::noinline]] u64 zluda_aligned_malloc(u64 bytes, u64 alignment) {
    const Heap heap;
    alignment = max(alignment, unit_bytes);
    if (bytes / unit_bytes >= heap.units() || (alignment & (alignment - 1))) return 0;
    const u64 units = (bytes + alignment + unit_bytes - 1) / unit_bytes;
    if (units > heap.units()) return 0;
    const u64 start = heap.advance_cursor(units);
    bool has_wrapped = false;
    for (u64 first = start; !has_wrapped || first < start;) {
        if (first + units > heap.units()) {
            if (has_wrapped) break;
            has_wrapped = true;
            first = 0;
        } else if (const u64 next = heap.claim(first, first + units)) {
            first = next;
        } else {
            const u64 address = (heap.address_of(first) + alignment) & -alignment;
            Run& run = reinterpret_cast<Run*>(address)[-1];
            run.first = first;
            run.units = units;
            return address;
        }
    }
    return 0;
}

extern "C" u64 zluda_malloc(u64 bytes) { return zluda_aligned_malloc(bytes, unit_bytes); }

extern "C" [[gnu::noinline]] void zluda_free(u64 address) {
    const Heap heap;
    if (address <= heap.address_of(0) || address > heap.address_of(heap.units())) return;
    const Run& run = reinterpret_cast<const Run*>(address)[-1];
    heap.release(run.first, min(run.first + run.units, heap.units()));
}

}  // namespace zluda::ptx
