// Finds the shape of every value and, with it, which branches diverge.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>

#include <unordered_map>

#include "cpu_backend/codegen/vector/schedule.h"
#include "cpu_backend/codegen/vector/shape.h"

namespace llvm {
class AllocaInst;
class CastInst;
class Instruction;
class PHINode;
class Value;
}  // namespace llvm

namespace zluda::cpu {

/// Allocas that hold the memory of all lanes together.
using GroupVariables = llvm::SmallPtrSet<const llvm::AllocaInst*, 4>;

class Shapes {
public:
    Shapes(llvm::Function& kernel, Geometry geometry, const GroupVariables& group_variables, Schedule& schedule);
    /// The shapes that values have in a group whose lanes all go one way.
    Shapes(llvm::Function& kernel, Geometry geometry, const Schedule& schedule, const Shapes& certain);

    const Shape& operator[](const llvm::Value* value) const;
    /// Whether the shape is such a hope, and does not follow from those of the operands.
    bool is_guessed(const llvm::Value* value) const { return guessed_.contains(value); }

private:
    Shape meet_incoming(const llvm::PHINode& phi) const;

    std::unordered_map<const llvm::Value*, Shape> shapes_;
    llvm::SmallPtrSet<const llvm::Value*, 8> guessed_;
    Shape uniform_ = Shape::uniform(), unknown_;
};

/// The starts of the names of two functions. One takes a value and a vector of its known bits, residue and offsets, and
/// gives the value of that shape which is equal to it in the first active lane of each row. The other says whether a
/// condition holds in all active lanes.
inline constexpr const char *twin_marker = "lanes.guess.twin.", *agreement_marker = "lanes.guess.agree.";
bool is_guess(const llvm::Instruction& instruction);

/// From one lane's copy of a variable to the next.
uint64_t lane_stride(const llvm::AllocaInst& variable);

/// Whether a regular operand's base is widened with its sign. That is chosen wherever active lanes cannot tell, since
/// the first lane is often inactive for being just below zero.
bool widens_with_sign(const llvm::CastInst& extension);

}  // namespace zluda::cpu
