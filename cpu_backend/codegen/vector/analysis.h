// Finds the shape of every value and, with it, which branches diverge.
#pragma once

#include <llvm/ADT/SmallPtrSet.h>

#include <unordered_map>

#include "cpu_backend/codegen/vector/schedule.h"
#include "cpu_backend/codegen/vector/shape.h"

namespace llvm {
class AllocaInst;
class CastInst;
class Value;
}  // namespace llvm

namespace zluda::cpu {

/// Allocas that hold the memory of all lanes together.
using GroupVariables = llvm::SmallPtrSet<const llvm::AllocaInst*, 4>;

class Shapes {
public:
    Shapes(llvm::Function& kernel, Geometry geometry, const GroupVariables& group_variables, Schedule& schedule);

    const Shape& operator[](const llvm::Value* value) const;

private:
    std::unordered_map<const llvm::Value*, Shape> shapes_;
    Shape uniform_ = Shape::uniform(), unknown_;
};

/// From one lane's copy of a variable to the next.
uint64_t lane_stride(const llvm::AllocaInst& variable);

/// Whether a regular operand's base is widened with its sign. That is chosen wherever active lanes cannot tell, since
/// the first lane is often inactive for being just below zero.
bool widens_with_sign(const llvm::CastInst& extension);

}  // namespace zluda::cpu
