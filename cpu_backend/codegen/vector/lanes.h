// The values of the function being written, and the ways to turn one form of them into another.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>

#include "cpu_backend/codegen/vector/analysis.h"

namespace zluda::cpu {

/// A varying value is one vector for each of its leaves, the scalars that its type is made of. A regular value is its
/// bases, one unless they are per row, and then, if it may wrap, as many rooms.
using Parts = llvm::SmallVector<llvm::Value*, 2>;

llvm::SmallVector<llvm::Type*, 2> leaf_types(llvm::Type* type);

/// What the processor does well.
struct Abilities {
    bool mask_registers = false;  ///< masks cost nothing, on elements of any size; there are scatters
    bool masked_words = false;    ///< masked loads and stores of 32 and 64 bits
    bool gathers = false;
    bool permutes = false;        ///< AVX2's, across a register
    bool dot_products = false;    ///< of bytes
    unsigned register_lanes = 4;  ///< of 32 bits
    unsigned register_count = 16;
    double gather_cycles = 2;  ///< for each element
};

/// A regular value that stands for a varying one where the uniform `holds` is true.
struct Guess {
    llvm::Value *twin, *holds;
};
/// For the addresses of loads and stores.
using Guesses = llvm::DenseMap<const llvm::Instruction*, Guess>;

class Lanes : public llvm::IRBuilder<> {
public:
    Lanes(llvm::Function& function, const Shapes& shapes, Geometry geometry, Abilities abilities, bool is_large)
        : IRBuilder(function.getContext()),
          function(function),
          shapes(shapes),
          geometry(geometry),
          abilities(abilities),
          is_large(is_large) {}

    llvm::Function& function;
    const Shapes& shapes;
    const Geometry geometry;
    const Abilities abilities;
    const bool is_large;                    ///< compact code matters more than the last of the speed
    const llvm::LoopInfo* loops = nullptr;  ///< of the kernel
    const llvm::DominatorTree* dominators = nullptr;
    const Schedule* schedule = nullptr;
    Guesses guesses;
    bool polls = false;
    unsigned access_count = 0;    ///< of the kernel, without the uniform ones
    llvm::Value* mask = nullptr;  ///< the lanes that run the current block; never none

    void define(const llvm::Value* value, Parts parts) { parts_[value] = std::move(parts); }
    /// Of a regular value.
    llvm::Value* base(llvm::Value* value, unsigned row = 0);
    llvm::Value* room(llvm::Value* value, unsigned row);
    /// Of any value.
    Parts vectors(llvm::Value* value);
    llvm::Value* vector(llvm::Value* value) { return vectors(value)[0]; }
    /// `shape` is no more regular than the value's own.
    Parts parts_as(llvm::Value* value, const Shape& shape);
    llvm::SmallVector<llvm::Type*, 2> part_types(llvm::Type* type, const Shape& shape);
    llvm::Value* in_lane(llvm::Value* value, llvm::Value* lane);

    llvm::FixedVectorType* wide(llvm::Type* leaf) const { return llvm::FixedVectorType::get(leaf, geometry.lanes); }
    unsigned base_count(const Shape& shape) const { return shape.per_row ? geometry.rows() : 1; }
    /// 0, `step`, 2 * `step` and so on along each row.
    llvm::Constant* ramp(llvm::Type* type, uint64_t step = 1) const;
    llvm::Value* row_of(llvm::Value* vector, unsigned row);
    /// One scalar for each row, or one for all.
    llvm::Value* spread_rows(llvm::ArrayRef<llvm::Value*> scalars);
    llvm::Value* join_rows(llvm::ArrayRef<llvm::Value*> rows);
    /// The same bits in each lane, as leaves of another type. One count of leaves divides the other.
    Parts regroup(const Parts& from, llvm::Type* type);

    llvm::Value* bits_of(llvm::Value* lanes);
    llvm::Value* any(llvm::Value* lanes) { return CreateIsNotNull(bits_of(lanes)); }
    llvm::Value* all(llvm::Value* lanes) { return CreateIsNull(CreateNot(bits_of(lanes))); }
    llvm::Value* both(llvm::Value* a, llvm::Value* b);
    llvm::Value* first_lane();
    bool mask_is_full() const;

    /// Branches on a condition that is expected to hold, and merges what the two sides give.
    Parts either(llvm::Value* condition, llvm::function_ref<Parts()> usual, llvm::function_ref<Parts()> otherwise);
    /// Runs an instruction as it is, for one active lane after another. Returns vectors.
    Parts each_lane(llvm::Instruction& instruction);
    /// A copy with other operands, without the promises that only hold in active lanes.
    llvm::Instruction* copy_of(llvm::Instruction& instruction, llvm::function_ref<llvm::Value*(llvm::Value*)> operand);

    /// Runs `step` with the number of one active lane after another.
    void over_lanes(llvm::function_ref<void(llvm::Value* lane)> step);
    /// Room for one `type` in each lane, which any instruction may use for its own length.
    llvm::Value* scratch(unsigned slot, llvm::Type* type);
    llvm::AllocaInst* variable(llvm::Type* type, llvm::Align alignment = llvm::Align(64));
    llvm::BasicBlock* new_block(const llvm::Twine& name) {
        return llvm::BasicBlock::Create(getContext(), name, &function);
    }

private:
    Parts leaves_of(llvm::Value* scalar);
    llvm::Value* assemble(llvm::Type* type, llvm::ArrayRef<llvm::Value*>& leaves);
    llvm::Value* sloped_vector(llvm::Value* value, const Shape& shape);

    llvm::DenseMap<const llvm::Value*, Parts> parts_;
    std::map<std::pair<unsigned, llvm::Type*>, llvm::AllocaInst*> scratch_;
};

// Each of these writes one kind of instruction, and returns its parts.
Parts emit_operation(Lanes& lanes, llvm::Instruction& instruction);
Parts emit_access(Lanes& lanes, llvm::Instruction& load_or_store);
Parts emit_atomic(Lanes& lanes, llvm::Instruction& update);
Parts emit_primitive(Lanes& lanes, llvm::CallInst& call);

/// Writes the whole function.
void emit_steps(Lanes& lanes, llvm::Function& kernel, const Schedule& schedule, bool whole_groups);

}  // namespace zluda::cpu
