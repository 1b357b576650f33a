#include "cpu_backend/codegen/vector/dot_product.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace zluda::cpu {
namespace {

using namespace llvm;

Value* by_elements(IRBuilder<>& builder, Bytes a, Bytes b, Value* sums) {
    for (const unsigned shift : {24, 16, 8, 0}) {
        const auto element = [&](Bytes bytes) {
            Value* at_top = builder.CreateShl(bytes.words, shift);
            return bytes.are_signed ? builder.CreateAShr(at_top, 24) : builder.CreateLShr(at_top, 24);
        };
        Value* left = element(a);
        sums = builder.CreateAdd(sums, builder.CreateMul(left, element(b)));
    }
    return sums;
}

/// One register: the even bytes and then the odd ones, as pairs of 16 bits.
Value* by_pairs(IRBuilder<>& builder, Bytes a, Bytes b, Value* sums, unsigned lanes) {
    Type* halves = FixedVectorType::get(builder.getInt16Ty(), 2 * lanes);
    for (const unsigned shift : {8, 0}) {
        const auto widened = [&](Bytes bytes) {
            Value* at_top = builder.CreateShl(builder.CreateBitCast(bytes.words, halves), shift);
            return bytes.are_signed ? builder.CreateAShr(at_top, 8) : builder.CreateLShr(at_top, 8);
        };
        const Intrinsic::ID multiply = lanes == 16 ? Intrinsic::x86_avx512_pmaddw_d_512 : Intrinsic::x86_avx2_pmadd_wd;
        sums = builder.CreateAdd(sums, builder.CreateIntrinsic(multiply, {widened(a), widened(b)}));
    }
    return sums;
}

/// One register. The instruction takes one unsigned and one signed operand; flipping a sign bit moves a byte by 128.
Value* by_instruction(IRBuilder<>& builder, Bytes a, Bytes b, Value* sums, unsigned lanes) {
    Type* bytes = FixedVectorType::get(builder.getInt8Ty(), 4 * lanes);
    const auto add = [&](Value* to, Value* unsigned_words, Value* signed_words) {
        return builder.CreateIntrinsic(
            lanes == 16 ? Intrinsic::x86_avx512_vpdpbusd_512 : Intrinsic::x86_avx512_vpdpbusd_256,
            {to, builder.CreateBitCast(unsigned_words, bytes), builder.CreateBitCast(signed_words, bytes)});
    };
    if (a.are_signed != b.are_signed) return a.are_signed ? add(sums, b.words, a.words) : add(sums, a.words, b.words);
    Value *signs = ConstantInt::get(sums->getType(), 0x8080'8080), *zero = Constant::getNullValue(sums->getType());
    Value* flipped = builder.CreateXor(a.words, signs);
    Value* excess = a.are_signed ? add(zero, signs, b.words) : add(zero, b.words, signs);
    return builder.CreateSub(a.are_signed ? add(sums, flipped, b.words) : add(sums, b.words, flipped), excess);
}

}  // namespace

Value* add_dot_products(IRBuilder<>& builder, const Abilities& abilities, Bytes a, Bytes b, Value* sums) {
    if (!abilities.permutes) return by_elements(builder, a, b, sums);
    const unsigned lanes = abilities.register_lanes;
    Parts registers;
    for (unsigned first = 0; first < cast<FixedVectorType>(sums->getType())->getNumElements(); first += lanes) {
        const auto part = [&](Value* vector) {
            return builder.CreateShuffleVector(vector, createSequentialMask(first, lanes, 0));
        };
        const Bytes left{part(a.words), a.are_signed}, right{part(b.words), b.are_signed};
        registers.push_back(
            (abilities.dot_products ? by_instruction : by_pairs)(builder, left, right, part(sums), lanes));
    }
    return registers.size() == 1 ? registers[0] : concatenateVectors(builder, registers);
}

}  // namespace zluda::cpu
