// The state of one wave, and checked access to its registers.
#pragma once

#include <array>
#include <bit>

#include "tests/amd/interpreter/instruction.h"
#include "tests/amd/interpreter/memory.h"

namespace amdgpu {

inline constexpr unsigned max_lanes = 64;
inline constexpr uint32_t poison = 0xdeadbeef;
/// The first word of the buffer resource through which older processors reach scratch memory.
inline constexpr uint32_t scratch_resource = 0x5c7a7c00;

template <typename T>
using PerLane = std::array<T, max_lanes>;

constexpr uint64_t low_bits(unsigned count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }
constexpr int64_t sign_extend(uint64_t value, unsigned bits) {
    return bits ? static_cast<int64_t>(value << (64 - bits)) >> (64 - bits) : 0;
}

/// A letter for how an operand is read or written: f, d, h are floats of 32, 64, 16 bits; u, U, w are unsigned and
/// i, I, s signed integers of those widths.
struct Format {
    char letter;

    unsigned bits() const { return letter == 'd' || letter == 'U' || letter == 'I' ? 64 : is_half() ? 16 : 32; }
    bool is_half() const { return letter == 'h' || letter == 'w' || letter == 's'; }
    bool is_float() const { return letter == 'f' || letter == 'd' || letter == 'h'; }
    bool is_signed() const { return letter == 'i' || letter == 'I' || letter == 's'; }
};

/// Memory operations take effect at once, but their results count as missing until the program has waited for them.
/// Vector memory and LDS each answer in order; scalar memory does not.
enum Queue : uint8_t { vector_queue, lds_queue, scalar_queue, queue_count };
using Tickets = std::array<uint32_t, queue_count>;

struct Wave {
    enum class State : uint8_t { running, sleeping, at_barrier, ended };

    Memory& memory;
    std::span<std::byte> lds;
    unsigned lanes;
    unsigned vector_registers;  ///< as the kernel's descriptor allots them
    unsigned accumulator_offset;
    uint64_t pc;
    uint32_t mode;  ///< the MODE register
    uint32_t scratch_bytes;

    State state = State::running;
    bool scc = false;
    bool has_signalled = false;  ///< where a barrier is a signal and a wait
    unsigned indexed = 0;        ///< on GFX9, a bit for each source, and then the destination, that M0 is added to
    uint64_t clock = 0;
    std::array<uint32_t, sgpr::count> scalars{};
    std::vector<uint32_t> vectors;  ///< register by register
    std::vector<std::byte> scratch;
    Tickets issued{}, completed{};
    uint32_t last_lds_store = 0;
    std::array<uint32_t, sgpr::count> scalar_tickets{};
    std::vector<Tickets> vector_tickets;

    uint64_t mask_at(unsigned index) const;
    void set_mask_at(unsigned index, uint64_t mask);
    uint64_t exec() const { return mask_at(sgpr::exec); }

    /// Any operand but a vector register, zero-extended from the format's width or from 32 bits.
    uint64_t scalar(const Operand& operand, Format format = {'u'}) const;
    uint64_t mask(const Operand& operand) const { return scalar(operand, {lanes == 64 ? 'U' : 'u'}); }
    void set_scalar(const Operand& operand, uint64_t value);

    /// The lanes of one word of a vector operand. Throws if a load has yet to deliver it.
    uint32_t* vector(const Operand& operand, unsigned word = 0);
    /// The same for a load to write to, with the tickets that it must wait for.
    uint32_t* load_target(const Operand& operand, unsigned word, const Tickets& tickets);
    /// Any operand.
    void read(const Operand& operand, Format format, PerLane<uint64_t>& values);

    void wait(Queue queue, uint32_t outstanding);

private:
    uint32_t scalar_word(unsigned index) const;
    unsigned vector_index(const Operand& operand, unsigned word) const;
};

template <typename Function>
void for_each_lane(uint64_t mask, Function function) {
    for (; mask; mask &= mask - 1) function(static_cast<unsigned>(std::countr_zero(mask)));
}

double half_value(uint16_t bits);
/// Rounds as the host's floating-point environment says.
uint16_t half_bits(double value);

}  // namespace amdgpu
