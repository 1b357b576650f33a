// The calls at which threads meet.
#pragma once

#include <llvm/IR/Constants.h>
#include <llvm/IR/Instructions.h>

#include "ptx/lower/primitives.h"

namespace zluda::ptx {

inline bool is_barrier(const llvm::Instruction& instruction) {
    const auto primitive = primitive_of(&instruction);
    return primitive == Primitive::barrier || primitive == Primitive::barrier_count ||
           primitive == Primitive::barrier_arrive;
}

inline bool is_warp_meeting(const llvm::Instruction& instruction) {
    const auto primitive = primitive_of(&instruction);
    return primitive == Primitive::shuffle || primitive == Primitive::ballot || primitive == Primitive::warp_sync;
}

/// No lane passes it until all of the warp's have come.
inline bool gathers_warp(const llvm::Instruction& instruction) {
    const auto* members =
        is_warp_meeting(instruction) ? llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(0)) : nullptr;
    return is_barrier(instruction) || (members && members->isMinusOne());
}

/// Whether threads at one of these meetings may be waiting for threads at the other.
inline bool may_pair(const llvm::Instruction& a, const llvm::Instruction& b) {
    if (primitive_of(&a) != primitive_of(&b) && !(is_barrier(a) && is_barrier(b))) return false;
    // The first operand is the barrier's number or the members.
    const llvm::Value *key = a.getOperand(0), *other_key = b.getOperand(0);
    if (llvm::isa<llvm::Constant>(key) && llvm::isa<llvm::Constant>(other_key)) return key == other_key;
    const auto names_those_here = [](const llvm::Value* members, const llvm::Instruction& call) {
        return primitive_of(members) == Primitive::active_lanes &&
               llvm::cast<llvm::Instruction>(members)->getParent() == call.getParent();
    };
    return !names_those_here(key, a) && !names_those_here(other_key, b);
}

}  // namespace zluda::ptx
