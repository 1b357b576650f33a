// Takes values from the phase that makes them to the phases that use them.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "cpu_backend/codegen/barriers/phases.h"

namespace zluda::cpu {

/// The memory of the entry function in which the groups keep what is theirs.
class Frames {
public:
    /// `setup` runs once, before the first phase. `index` holds the number of the running group.
    Frames(llvm::BasicBlock& setup, llvm::AllocaInst& index, unsigned max_groups)
        : setup_(setup), index_(index), max_groups_(max_groups) {}

    struct Array {
        llvm::AllocaInst* memory;
        uint64_t stride;
    };
    Array add_array(uint64_t bytes, llvm::Align alignment);
    /// The running group's element.
    llvm::Value* own(llvm::IRBuilderBase& builder, const Array& array) const;
    llvm::Value* index(llvm::IRBuilderBase& builder) const { return builder.CreateLoad(builder.getInt32Ty(), &index_); }
    /// One for all groups.
    llvm::AllocaInst* add_variable(llvm::Type* type);

private:
    llvm::BasicBlock& setup_;
    llvm::AllocaInst& index_;
    const unsigned max_groups_;
};

/// Afterwards no value is used outside its phase, and no head has a phi. `thread` and the function's variables become
/// the running group's. Each of `preludes` runs once before the groups enter its phase; without them, the groups may be
/// in different phases.
void carry_values(const Phases& phases, Frames& frames, llvm::Value& thread, unsigned lanes,
                  llvm::ArrayRef<llvm::BasicBlock*> preludes);

}  // namespace zluda::cpu
