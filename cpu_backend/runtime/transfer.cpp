#include "cpu_backend/runtime/transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "support/bits.h"

namespace zluda::cpu {
namespace {

constexpr uint64_t piece_bytes = 1 << 20;

/// Calls `visit(row, offset, bytes)` for every part of every row.
template <typename Visit>
class Pieces final : public SharedWork {
public:
    Pieces(uint64_t rows, uint64_t row_bytes, Visit visit)
        : SharedWork(0), row_bytes_(row_bytes), bytes_(rows * row_bytes), visit_(visit) {}

    void run(ThreadPool& pool) {
        const uint64_t helpers = std::min<uint64_t>(bytes_ / (2 * piece_bytes), pool.width());
        if (helpers) pool.invite(*this, helpers);
        take_part(0);
        if (helpers) pool.finish(*this);
    }

private:
    void take_part(uint32_t) noexcept override {
        for (uint64_t at = taken_.fetch_add(piece_bytes); at < bytes_; at = taken_.fetch_add(piece_bytes)) {
            for (const uint64_t end = std::min(at + piece_bytes, bytes_); at < end;) {
                const uint64_t offset = at % row_bytes_, bytes = std::min(row_bytes_ - offset, end - at);
                visit_(at / row_bytes_, offset, bytes);
                at += bytes;
            }
        }
    }

    uint64_t row_bytes_, bytes_;
    Visit visit_;
    std::atomic<uint64_t> taken_ = 0;
};

char* at(backend::Address address) { return reinterpret_cast<char*>(address); }

template <typename Element>
void fill_with(char* destination, uint64_t bytes, Element value) {
    for (uint64_t offset = 0; offset < bytes; offset += sizeof value)
        std::memcpy(destination + offset, &value, sizeof value);
}

/// A lone word may be a flag that another stream polls, which must then see all that came before it.
template <typename Word>
bool publish(backend::Address destination, const void* source, uint64_t rows, uint64_t row_bytes) {
    if (rows != 1 || row_bytes != sizeof(Word) || destination % sizeof(Word)) return false;
    Word word = 0;
    std::memcpy(&word, source, sizeof word);
    std::atomic_ref(*reinterpret_cast<Word*>(destination)).store(word, std::memory_order_release);
    return true;
}

}  // namespace

void run_copy(const backend::Copy& copy, ThreadPool& pool) {
    if (publish<uint64_t>(copy.destination, at(copy.source), copy.rows, copy.row_bytes) ||
        publish<uint32_t>(copy.destination, at(copy.source), copy.rows, copy.row_bytes))
        return;
    const uint64_t distance = std::max(copy.source, copy.destination) - std::min(copy.source, copy.destination);
    if (copy.rows == 1 && distance < copy.row_bytes) {
        std::memmove(at(copy.destination), at(copy.source), copy.row_bytes);
        return;
    }
    Pieces(copy.rows, copy.row_bytes, [&](uint64_t row, uint64_t offset, uint64_t bytes) {
        std::memmove(at(copy.destination + row * copy.destination_pitch + offset),
                     at(copy.source + row * copy.source_pitch + offset), bytes);
    }).run(pool);
}

void run_fill(const backend::Fill& fill, ThreadPool& pool) {
    if (fill.element_bytes == 4 && publish<uint32_t>(fill.destination, &fill.value, fill.rows, 4 * fill.row_elements))
        return;
    Pieces(fill.rows, fill.row_elements * fill.element_bytes, [&](uint64_t row, uint64_t offset, uint64_t bytes) {
        char* destination = at(fill.destination + row * fill.pitch + offset);
        if (fill.element_bytes == 1 || fill.value == 0) {
            std::memset(destination, static_cast<uint8_t>(fill.value), bytes);
        } else if (fill.element_bytes == 2) {
            fill_with<uint16_t>(destination, bytes, fill.value);
        } else {
            fill_with<uint32_t>(destination, bytes, fill.value);
        }
    }).run(pool);
}

}  // namespace zluda::cpu
