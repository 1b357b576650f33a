// SPIR-V's arithmetic, on values that are kept zero-extended.
#pragma once

#include <optional>

#include "tests/intel/interpreter/module.h"

namespace spirv {

constexpr uint64_t truncate(uint64_t value, uint32_t bits) { return value & ~uint64_t{0} >> (64 - bits); }
constexpr int64_t sign_extend(uint64_t value, uint32_t bits) {
    return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

/// `bits` is the width of the first operand. There is no value where SPIR-V leaves it undefined. Both throw
/// zluda::Error for an instruction that the interpreter lacks.
std::optional<uint64_t> compute(spv::Op opcode, uint32_t bits, uint64_t a, uint64_t b, uint64_t c);
uint64_t compute_opencl(uint32_t instruction, uint32_t bits, uint64_t a, uint64_t b);

}  // namespace spirv
