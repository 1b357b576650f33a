// The primitives that involve other threads. A group is a warp wherever others than plain barriers occur.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "cpu_backend/codegen/vector/lanes.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
using ptx::Primitive;

Value* piece(Lanes& lanes, Value* vector, unsigned index, unsigned length) {
    return lanes.CreateShuffleVector(vector, createSequentialMask(index * length, length, 0));
}

/// Lane i gets `values[sources[i] % 32]`.
Value* permute(Lanes& lanes, Value* values, Value* sources) {
    Parts pieces;
    if (lanes.abilities.mask_registers) {
        for (unsigned half = 0; half < 2; ++half) {
            pieces.push_back(lanes.CreateIntrinsic(
                Intrinsic::x86_avx512_vpermi2var_d_512,
                {piece(lanes, values, 0, 16), piece(lanes, sources, half, 16), piece(lanes, values, 1, 16)}));
        }
        return lanes.join_rows(pieces);
    }
    if (lanes.abilities.permutes) {
        for (unsigned quarter = 0; quarter < 4; ++quarter) {
            Value* wanted = piece(lanes, sources, quarter, 8);
            const auto from = [&](unsigned index) {
                return lanes.CreateIntrinsic(Intrinsic::x86_avx2_permd, {piece(lanes, values, index, 8), wanted});
            };
            const auto by_bit = [&](unsigned bit, Value* clear, Value* set) {
                return lanes.CreateSelect(lanes.CreateIsNull(lanes.CreateAnd(wanted, bit)), clear, set);
            };
            Value* candidates[] = {from(0), from(1), from(2), from(3)};
            Value* low = by_bit(8, candidates[0], candidates[1]);
            pieces.push_back(by_bit(16, low, by_bit(8, candidates[2], candidates[3])));
        }
        return lanes.join_rows(pieces);
    }
    Value* result = PoisonValue::get(values->getType());
    sources = lanes.CreateAnd(sources, lanes.geometry.lanes - 1);
    for (unsigned lane = 0; lane < lanes.geometry.lanes; ++lane) {
        result = lanes.CreateInsertElement(
            result, lanes.CreateExtractElement(values, lanes.CreateExtractElement(sources, lane)), lane);
    }
    return result;
}

Parts emit_shuffle(Lanes& lanes, CallInst& call) {
    Value *value = call.getArgOperand(1), *source = call.getArgOperand(2);
    if (lanes.shapes[value].is_uniform()) return lanes.parts_as(value, lanes.shapes[&call]);
    // Programs read from inactive lanes and then ignore what they got.
    Value* values = lanes.CreateFreeze(lanes.vector(value));
    if (lanes.shapes[&call].is_varying()) return {permute(lanes, values, lanes.CreateFreeze(lanes.vector(source)))};
    return {lanes.CreateExtractElement(values, lanes.CreateAnd(lanes.base(source), lanes.geometry.lanes - 1))};
}

Value* votes(Lanes& lanes, Value* truth) {
    return lanes.bits_of(lanes.CreateLogicalAnd(lanes.mask, lanes.CreateIsNotNull(lanes.vector(truth))));
}

Parts emit_ballot(Lanes& lanes, CallInst& call) {
    Value* all = votes(lanes, call.getArgOperand(1));
    Value* members = call.getArgOperand(0);
    if (!lanes.shapes[&call].is_varying()) return {lanes.CreateAnd(all, lanes.base(members))};
    return {lanes.CreateAnd(lanes.CreateVectorSplat(lanes.geometry.lanes, all), lanes.vector(members))};
}

}  // namespace

Parts emit_primitive(Lanes& lanes, CallInst& call) {
    const Primitive primitive = *ptx::primitive_of(&call);
    switch (primitive) {
    case Primitive::shuffle: return emit_shuffle(lanes, call);
    case Primitive::ballot: return emit_ballot(lanes, call);
    case Primitive::active_lanes: return {lanes.bits_of(lanes.mask)};
    case Primitive::warp_sync: return {};
    default: break;
    }
    // The rest go to the runtime, once for the warp.
    SmallVector<Value*> arguments;
    for (Value* argument : call.args()) {
        const bool is_truth = primitive == Primitive::barrier_count && arguments.size() == 2;
        arguments.push_back(
            is_truth ? lanes.CreateZExtOrTrunc(lanes.CreateUnaryIntrinsic(Intrinsic::ctpop, votes(lanes, argument)),
                                               lanes.getInt32Ty())
                     : lanes.in_lane(argument, lanes.first_lane()));
    }
    return {lanes.CreateCall(call.getCalledFunction(), arguments)};
}

}  // namespace zluda::cpu
