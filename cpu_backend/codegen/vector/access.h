// One load or store: whole vectors where the lanes' addresses are close together, else gathers and scatters.
#pragma once

#include "cpu_backend/codegen/vector/lanes.h"

namespace zluda::cpu {

/// Where a row's lanes find their elements, in units from the lowest.
struct Span {
    std::vector<int> places;    ///< of each lane's first
    int64_t start = 0;          ///< in bytes from the row's base
    unsigned unit, length = 0;  ///< a unit is an element, or for a load two bytes of one
    bool has_gaps = false, has_overlaps = false;
};

/// A varying address as a uniform base and one scaled index.
struct Indexed {
    llvm::Value* base;
    llvm::Value* index;  ///< a vector, before any widening
    bool is_signed;
    int64_t scale;

    llvm::Value* address(llvm::IRBuilderBase& builder, llvm::Value* one_index) const {
        llvm::Value* wide = builder.CreateIntCast(one_index, builder.getInt64Ty(), is_signed);
        return builder.CreatePtrAdd(base, builder.CreateMul(wide, builder.getInt64(scale)));
    }
};

class Access {
public:
    Access(Lanes& lanes, llvm::Instruction& instruction);
    Parts emit();

private:
    // access.cpp chooses the way.
    bool has_guess() const;
    /// Other host threads cannot see it, so volatile and atomic mean nothing there.
    bool is_private() const;
    bool fits_vectors() const;
    bool can_mask() const;
    /// One scalar access for the group, or for each row.
    Parts emit_level();
    /// 0 if there would be too many runs.
    unsigned useful_run_length() const;
    llvm::Value* has_not_wrapped();
    /// A kernel with few accesses can afford it anywhere.
    bool is_worth_unrolling() const;
    /// `regular_` is the address if `holds`.
    Parts emit_regular(llvm::Value* holds);
    Parts emit_varying_runs(unsigned length, const std::optional<Indexed>& indexed);
    /// Addresses often turn out to be consecutive or equal, which costs little to check.
    Parts emit_varying();

    // spans.cpp: addresses at constant distances.
    std::optional<Span> span_of(llvm::ArrayRef<int64_t> offsets) const;
    Span contiguous_span() const;
    /// One row. `mask` is null if all of its lanes are active.
    Parts move_span(const Span& span, llvm::Value* base, unsigned row, llvm::Value* mask);
    /// One row, all active, element by element at constant distances. That beats a gather, and a scatter by far.
    Parts move_elements(llvm::Value* base, unsigned row);
    /// The elements of all lanes, in the order of memory where the lanes are neighbours.
    llvm::Value* interleaved();
    Parts separated(llvm::Value* elements);
    /// All lanes are active, and each `length` of them have neighbouring elements.
    Parts move_runs(unsigned length, llvm::function_ref<llvm::Value*(unsigned lane)> address_of);
    Parts by_rows(llvm::function_ref<Parts(unsigned)> move_row);
    /// Moves spans if `applies`, in the best way that the mask allows.
    Parts emit_spans(const Span& span, llvm::ArrayRef<llvm::Value*> bases, llvm::Value* applies,
                     llvm::function_ref<Parts()> otherwise);

    // gathers.cpp: an address for each lane.
    /// One lane after another, each with one instruction for its whole vector.
    Parts move_vectors();
    std::optional<Indexed> as_indexed();
    llvm::Value* addresses(const std::optional<Indexed>& indexed);
    bool is_quad() const;
    Parts emit_quads(llvm::function_ref<llvm::Value*(unsigned lane)> regular_address, llvm::Value* is_regular);
    llvm::Value* gather(llvm::Type* element, llvm::Value* addresses);
    /// There are no gathers of less than a word, but the rest of an aligned word is on the same page.
    Parts gather_from_words(unsigned bytes);
    /// Inactive lanes repeat an active one's load. The spill is volatile, because reading a number back is cheaper than
    /// the extraction that LLVM would make of it.
    llvm::Value* gather_by_inserting(const std::optional<Indexed>& indexed);
    /// `is_rare` asks for little code.
    Parts scatter_or_gather(const std::optional<Indexed>& indexed, bool is_rare = false);

    Lanes& lanes_;
    llvm::Instruction& instruction_;
    llvm::Value *address_, *regular_;
    const Shape& shape_;
    const bool is_store_;
    llvm::Type *type_, *element_;
    const unsigned bytes_, count_;  ///< of the elements that one lane moves
    const llvm::Align alignment_;
    const unsigned row_;
    Parts values_;
};

}  // namespace zluda::cpu
