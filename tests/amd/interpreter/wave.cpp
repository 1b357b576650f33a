#include "tests/amd/interpreter/wave.h"

#include <algorithm>
#include <cfenv>
#include <cmath>

namespace amdgpu {

uint32_t Wave::scalar_word(unsigned index) const {
    if (scalar_tickets.at(index) > completed[scalar_queue]) {
        throw Violation(format("s{} is used before its wait counter", index));
    }
    return scalars[index];
}

uint64_t Wave::mask_at(unsigned index) const {
    return scalar_word(index) | (lanes == 64 ? uint64_t{scalar_word(index + 1)} << 32 : 0);
}

void Wave::set_mask_at(unsigned index, uint64_t mask) {
    set_scalar({.kind = Operand::Kind::scalar, .index = index, .count = lanes / 32}, mask);
}

uint64_t Wave::scalar(const Operand& operand, Format format) const {
    const bool wide = format.bits() == 64;
    switch (operand.kind) {
    case Operand::Kind::none: return 0;
    case Operand::Kind::scc: return scc;
    case Operand::Kind::scalar:
        return scalar_word(operand.index) |
               (wide && operand.count > 1 ? uint64_t{scalar_word(operand.index + 1)} << 32 : 0);
    case Operand::Kind::aperture:
    case Operand::Kind::integer: return operand.integer & low_bits(wide ? 64 : 32);
    case Operand::Kind::literal:
        // The encoding has 32 bits, whatever the disassembler makes of them.
        if (format.letter == 'd') return operand.integer >> 32 ? operand.integer : operand.integer << 32;
        return format.letter == 'I' ? sign_extend(operand.integer, 32) : operand.integer & low_bits(32);
    case Operand::Kind::real:
        if (wide) return std::bit_cast<uint64_t>(operand.real);
        if (format.letter == 'h') return half_bits(operand.real);
        return std::bit_cast<uint32_t>(static_cast<float>(operand.real));
    default: throw Violation("unknown operand " + operand.text);
    }
}

void Wave::set_scalar(const Operand& operand, uint64_t value) {
    if (operand.kind == Operand::Kind::none) return;
    if (operand.kind != Operand::Kind::scalar) throw Violation("cannot write to " + operand.text);
    for (unsigned word = 0; word < operand.count; ++word) {
        scalar_word(operand.index + word);
        scalars[operand.index + word] = value >> (32 * word);
    }
}

unsigned Wave::vector_index(const Operand& operand, unsigned word) const {
    const bool accumulates = operand.index >= first_accumulator;
    const unsigned index = operand.index + word + (accumulates ? accumulator_offset - first_accumulator : 0);
    if (operand.kind != Operand::Kind::vector || word >= operand.count ||
        index >= (accumulates ? vector_registers : accumulator_offset)) {
        throw Violation(format("{} is not among the kernel's vector registers", operand.text));
    }
    return index;
}

uint32_t* Wave::vector(const Operand& operand, unsigned word) {
    const unsigned index = vector_index(operand, word);
    const Tickets& tickets = vector_tickets[index];
    if (tickets[vector_queue] > completed[vector_queue] || tickets[lds_queue] > completed[lds_queue]) {
        throw Violation(format("v{} is used before its wait counter", index));
    }
    return &vectors[index * lanes];
}

uint32_t* Wave::load_target(const Operand& operand, unsigned word, const Tickets& tickets) {
    const unsigned index = vector_index(operand, word);
    for (const Queue queue : {vector_queue, lds_queue}) {
        vector_tickets[index][queue] = std::max(vector_tickets[index][queue], tickets[queue]);
    }
    return &vectors[index * lanes];
}

void Wave::read(const Operand& operand, Format format, PerLane<uint64_t>& values) {
    if (operand.kind != Operand::Kind::vector) {
        std::fill_n(values.begin(), lanes, scalar(operand, format));
        return;
    }
    std::copy_n(vector(operand), lanes, values.begin());
    if (format.bits() < 64) return;
    const uint32_t* high = vector(operand, 1);
    for (unsigned lane = 0; lane < lanes; ++lane) values[lane] |= uint64_t{high[lane]} << 32;
}

void Wave::wait(Queue queue, uint32_t outstanding) {
    if (outstanding > issued[queue] || (queue == scalar_queue && outstanding)) return;
    completed[queue] = std::max(completed[queue], issued[queue] - outstanding);
}

double half_value(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    if (exponent == 31) {
        return std::bit_cast<double>(uint64_t{bits} >> 15 << 63 | uint64_t{0x7ff} << 52 | uint64_t{bits & 1023U} << 42);
    }
    const double magnitude = std::ldexp(fraction + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

uint16_t half_bits(double value) {
    const unsigned sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | 0x7e00 | (std::bit_cast<uint64_t>(value) >> 42 & 1023);
    if (std::isinf(value)) return sign | 0x7c00;
    if (value == 0) return sign;
    const int exponent = std::max(std::ilogb(value), -14);
    if (exponent > 15) {
        const int rounding = std::fegetround();
        return sign | (rounding == FE_TONEAREST || rounding == (sign ? FE_DOWNWARD : FE_UPWARD) ? 0x7c00 : 0x7bff);
    }
    return sign |
           (((exponent + 14) << 10) + static_cast<int>(std::fabs(std::nearbyint(std::ldexp(value, 10 - exponent)))));
}

}  // namespace amdgpu
