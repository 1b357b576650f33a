#include "tests/intel/interpreter/integers.h"

#include <spirv/unified1/OpenCL.std.h>

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace spirv {

using namespace spv;
using zluda::fail;
using zluda::Status;

std::optional<uint64_t> compute(Op opcode, uint32_t bits, uint64_t a, uint64_t b, uint64_t c) {
    const int64_t signed_a = sign_extend(a, bits), signed_b = sign_extend(b, bits);
    const bool shifts = opcode >= OpShiftRightLogical && opcode <= OpShiftLeftLogical;
    if (shifts && b >= bits) return std::nullopt;
    if ((opcode == OpUDiv || opcode == OpUMod) && b == 0) fail(Status::launch_failed, "a division by zero");
    switch (opcode) {
    case OpCopyObject:
    case OpBitcast:
    case OpUConvert:
    case OpConvertPtrToU:
    case OpConvertUToPtr:
    case OpPtrCastToGeneric:
    case OpGenericCastToPtr: return a;
    case OpSConvert: return signed_a;
    case OpSelect: return a ? b : c;
    case OpIAdd: return a + b;
    case OpISub: return a - b;
    case OpIMul: return a * b;
    case OpUDiv: return a / b;
    case OpUMod: return a % b;
    case OpShiftLeftLogical: return a << b;
    case OpShiftRightLogical: return a >> b;
    case OpShiftRightArithmetic: return signed_a >> b;
    case OpBitCount: return std::popcount(a);
    case OpNot:
    case OpLogicalNot: return ~a;
    case OpBitwiseAnd:
    case OpLogicalAnd: return a & b;
    case OpBitwiseOr:
    case OpLogicalOr: return a | b;
    case OpBitwiseXor: return a ^ b;
    case OpIEqual:
    case OpLogicalEqual: return a == b;
    case OpINotEqual:
    case OpLogicalNotEqual: return a != b;
    case OpULessThan: return a < b;
    case OpULessThanEqual: return a <= b;
    case OpUGreaterThan: return a > b;
    case OpUGreaterThanEqual: return a >= b;
    case OpSLessThan: return signed_a < signed_b;
    case OpSLessThanEqual: return signed_a <= signed_b;
    case OpSGreaterThan: return signed_a > signed_b;
    case OpSGreaterThanEqual: return signed_a >= signed_b;
    default: fail(Status::not_supported, "the interpreter lacks opcode {}", static_cast<unsigned>(opcode));
    }
}

uint64_t compute_opencl(uint32_t instruction, uint32_t bits, uint64_t a, uint64_t b) {
    switch (instruction) {
    case OpenCLLIB::Ctz: return std::min<uint32_t>(std::countr_zero(a), bits);
    case OpenCLLIB::Clz: return bits - std::bit_width(a);
    case OpenCLLIB::UMin: return std::min(a, b);
    case OpenCLLIB::UMax: return std::max(a, b);
    case OpenCLLIB::SMin: return std::min(sign_extend(a, bits), sign_extend(b, bits));
    case OpenCLLIB::SMax: return std::max(sign_extend(a, bits), sign_extend(b, bits));
    default: fail(Status::not_supported, "the interpreter lacks OpenCL's instruction {}", instruction);
    }
}

}  // namespace spirv
