#include "cpu_backend/codegen/barriers/carrying.h"

#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

namespace zluda::cpu {

using namespace llvm;

Frames::Array Frames::add_array(uint64_t bytes, Align alignment) {
    const uint64_t stride = alignTo(std::max<uint64_t>(bytes, 1), alignment);
    // An odd number of cache lines, so that the arrays do not share cache sets.
    const uint64_t total = stride * max_groups_ < 512 ? stride * max_groups_ : alignTo(stride * max_groups_, 64) | 64;
    AllocaInst* memory = add_variable(ArrayType::get(Type::getInt8Ty(setup_.getContext()), total));
    memory->setAlignment(alignment);
    return {memory, stride};
}

Value* Frames::own(IRBuilderBase& builder, const Array& array) const {
    return builder.CreateInBoundsGEP(ArrayType::get(builder.getInt8Ty(), array.stride), array.memory,
                                     builder.CreateZExt(index(builder), builder.getInt64Ty()));
}

AllocaInst* Frames::add_variable(Type* type) { return new AllocaInst(type, 0, "", setup_.begin()); }

namespace {

/// Making a value again from the thread's index, in this many operations, is no dearer than keeping it.
constexpr unsigned max_remade = 6;

/// A phi uses a value at the end of the block that brings it.
Instruction* place_of(const Use& use) {
    auto* phi = dyn_cast<PHINode>(use.getUser());
    return phi ? phi->getIncomingBlock(use)->getTerminator() : cast<Instruction>(use.getUser());
}

class Carrier : IRBuilder<> {
public:
    Carrier(const Phases& phases, Frames& frames, Value& thread, ArrayRef<BasicBlock*> preludes)
        : IRBuilder(thread.getContext()),
          phases_(phases),
          frames_(frames),
          thread_(thread),
          preludes_(preludes),
          dominators_(*phases.all()[0].head->getParent()) {
        cycles_.compute(*phases.all()[0].head->getParent());
    }

    void carry(unsigned lanes) {
        for (Instruction& instruction : make_early_inc_range(instructions(phases_.all()[0].head->getParent()))) {
            if (isa<AllocaInst>(instruction) && !instruction.getParent()->isEntryBlock())
                variables_.push_back(cast<AllocaInst>(&instruction));
            if (instruction.isLifetimeStartOrEnd()) instruction.eraseFromParent();
        }
        for (Instruction* value : crossing_values()) remake_if_cheap(*value);
        const std::vector<Instruction*> values = crossing_values();
        for (Instruction* value : values) {
            if (is_head_phi(*value)) share_slot_with_next_value(cast<PHINode>(*value));
        }
        for (Instruction* value : values) {
            if (!slots_.contains(value)) slots_[value] = new_slot(*value);
        }
        // On an edge, all of a head's phis are read before any is written.
        for (Instruction* value : values) restore_at_uses(*value);
        for (Instruction* value : values) save(*value);
        for (Instruction* value : values) {
            if (is_head_phi(*value)) value->eraseFromParent();
        }
        give_groups_their_own(lanes);
    }

private:
    /// A common value is read before a phase starts, so that the first group does not change it for the others.
    struct Slot {
        Frames::Array array{};
        AllocaInst* common = nullptr;
    };

    bool is_common(const Value* value) const { return phases_.is_common(value) && !remade_values_.contains(value); }
    unsigned phase_of(const Instruction& instruction) const { return phases_.of(instruction.getParent()); }
    bool is_in_phase(const Value* value) const {
        return isa<Instruction>(value) && !isa<AllocaInst>(value) &&
               !cast<Instruction>(value)->getParent()->isEntryBlock();
    }
    bool is_head_phi(const Instruction& value) const {
        return isa<PHINode>(value) && phases_.is_head(value.getParent());
    }
    bool crosses(const Use& use) const { return phase_of(*place_of(use)) != phase_of(*cast<Instruction>(use)); }

    std::vector<Instruction*> crossing_values() const {
        std::vector<Instruction*> values;
        for (const Phase& phase : phases_.all()) {
            for (BasicBlock* block : phase.blocks) {
                for (Instruction& value : *block) {
                    const auto leaves = [&](const Use& use) { return crosses(use); };
                    if (is_in_phase(&value) && (is_head_phi(value) || any_of(value.uses(), leaves)))
                        values.push_back(&value);
                }
            }
        }
        return values;
    }

    bool is_at_hand(const Value* value) const {
        return !is_in_phase(value) || (is_common(value) && !preludes_.empty());
    }

    bool can_remake(const Value* value, unsigned& budget) const {
        if (is_at_hand(value)) return true;
        const auto* instruction = cast<Instruction>(value);
        const bool is_light = instruction->hasMetadata(LLVMContext::MD_invariant_load) ||
                              (isa<BinaryOperator, CastInst, ICmpInst, SelectInst, GetElementPtrInst, InsertElementInst,
                                   ShuffleVectorInst>(instruction) &&
                               !instruction->isIntDivRem());
        // Groups may leave a loop in different turns, so what was common in it is not afterwards.
        if (!is_light || budget == 0 || is_in_inner_loop(*instruction)) return false;
        --budget;
        return all_of(instruction->operands(), [&](const Value* operand) { return can_remake(operand, budget); });
    }

    Value* remade(Value* value, unsigned phase) {
        if (is_at_hand(value)) return value;
        if (Value* known = remade_.lookup({value, phase})) return known;
        Instruction* copy = cast<Instruction>(value)->clone();
        for (Use& operand : copy->operands()) operand.set(remade(operand, phase));
        Instruction*& last = last_remade_[phase];
        copy->insertBefore(last ? std::next(last->getIterator()) : phases_.all()[phase].head->getFirstInsertionPt());
        remade_values_.insert(copy);
        return remade_[{value, phase}] = last = copy;
    }

    void remake_if_cheap(Instruction& value) {
        unsigned budget = max_remade;
        if (is_at_hand(&value) || !can_remake(&value, budget)) return;
        for (Use& use : make_early_inc_range(value.uses())) {
            if (crosses(use)) use.set(remade(&value, phase_of(*place_of(use))));
        }
    }

    Slot new_slot(const Instruction& value) {
        if (is_at_hand(&value)) return {.common = frames_.add_variable(value.getType())};
        return {frames_.add_array(value.getDataLayout().getTypeAllocSize(value.getType()), alignment_of(value))};
    }

    static Align alignment_of(const Instruction& value) {
        return std::min(value.getDataLayout().getPrefTypeAlign(value.getType()), Align(64));
    }

    /// The blocks that can follow this one without passing `stop`.
    const DenseSet<const BasicBlock*>& blocks_after(const BasicBlock* block, const BasicBlock* stop) {
        const auto [entry, is_new] = blocks_after_.try_emplace({block, stop});
        for (SmallVector<const BasicBlock*> pending(is_new, block); !pending.empty();) {
            for (const BasicBlock* next : successors(pending.pop_back_val())) {
                if (next != stop && entry->second.insert(next).second) pending.push_back(next);
            }
        }
        return entry->second;
    }

    /// A sum that a loop carries then stays in one place.
    void share_slot_with_next_value(PHINode& phi) {
        if (is_at_hand(&phi)) return;
        for (Value* incoming : phi.incoming_values()) {
            auto* next = dyn_cast<Instruction>(incoming);
            if (!next || is_at_hand(next) || is_head_phi(*next) || slots_.contains(next) ||
                !dominators_.dominates(phi.getParent(), next->getParent()))
                continue;
            const auto& later = blocks_after(next->getParent(), phi.getParent());
            const auto needs_old_value = [&](const Use& use) {
                const Instruction* place = place_of(use);
                return later.contains(place->getParent()) ||
                       (place->getParent() == next->getParent() && next->comesBefore(place));
            };
            if (any_of(phi.uses(), needs_old_value)) continue;
            const Slot slot = new_slot(phi);
            slots_[&phi] = slot;
            slots_[next] = slot;
            return;
        }
    }

    bool is_in_inner_loop(const Instruction& value) const {
        const Cycle* cycle = cycles_.getCycle(value.getParent());
        return cycle && !cycle->contains(phases_.all()[phase_of(value)].head);
    }

    void restore_at_uses(Instruction& value) {
        const Slot slot = slots_.at(&value);
        SmallDenseMap<const void*, Value*> restored;
        for (Use& use : make_early_inc_range(value.uses())) {
            if (!crosses(use) && !is_head_phi(value)) continue;
            Instruction* place = place_of(use);
            if (const auto* phi = dyn_cast<PHINode>(use.getUser());
                phi && is_head_phi(*phi) && !slot.common && slots_.at(phi).array.memory == slot.array.memory) {
                use.set(PoisonValue::get(value.getType()));
                continue;
            }
            if (slot.common) place = preludes_[phase_of(*place)]->getTerminator();
            Value*& copy = restored[place];
            SetInsertPoint(place);
            if (!copy && slot.common) copy = CreateLoad(value.getType(), slot.common);
            if (!copy) copy = CreateAlignedLoad(value.getType(), frames_.own(*this, slot.array), alignment_of(value));
            use.set(copy);
        }
    }

    void save(Instruction& value) {
        const Slot slot = slots_.at(&value);
        const auto store = [&](Value* saved, BasicBlock::iterator place) {
            if (isa<PoisonValue>(saved)) return;
            SetInsertPoint(place);
            if (slot.common) {
                CreateStore(saved, slot.common);
            } else {
                CreateAlignedStore(saved, frames_.own(*this, slot.array), alignment_of(value));
            }
        };
        if (is_head_phi(value)) {
            const auto& phi = cast<PHINode>(value);
            for (const Use& incoming : phi.incoming_values()) store(incoming, place_of(incoming)->getIterator());
        } else if (!is_in_inner_loop(value)) {
            store(&value, *value.getInsertionPointAfterDef());
        } else {
            for (BasicBlock* block : phases_.all()[phase_of(value)].blocks) {
                // On the way to an earlier head the value is dead, and its slot may be a phi's.
                const BasicBlock* next = block->getSingleSuccessor();
                if (next && phases_.is_head(next) && dominators_.dominates(value.getParent(), next))
                    store(&value, block->getTerminator()->getIterator());
            }
        }
    }

    void give_groups_their_own(unsigned lanes) {
        const auto replace = [&](Value& value, function_ref<Value*()> make) {
            SmallDenseMap<unsigned, Value*> made;
            for (Use& use : make_early_inc_range(value.uses())) {
                const unsigned phase = phase_of(*place_of(use));
                SetInsertPoint(phases_.all()[phase].head->begin());
                if (!made.contains(phase)) made[phase] = make();
                use.set(made[phase]);
            }
        };
        replace(thread_, [&] { return CreateNUWMul(frames_.index(*this), getInt32(lanes)); });
        for (AllocaInst* variable : variables_) {
            const Frames::Array array =
                frames_.add_array(*variable->getAllocationSize(variable->getDataLayout()), variable->getAlign());
            replace(*variable, [&] { return frames_.own(*this, array); });
            variable->eraseFromParent();
        }
    }

    const Phases& phases_;
    Frames& frames_;
    Value& thread_;
    const ArrayRef<BasicBlock*> preludes_;
    const DominatorTree dominators_;
    CycleInfo cycles_;
    DenseMap<std::pair<const Value*, unsigned>, Value*> remade_;
    DenseMap<unsigned, Instruction*> last_remade_;
    DenseSet<const Value*> remade_values_;
    DenseMap<std::pair<const BasicBlock*, const BasicBlock*>, DenseSet<const BasicBlock*>> blocks_after_;
    DenseMap<const Value*, Slot> slots_;
    SmallVector<AllocaInst*> variables_;
};

}  // namespace

void carry_values(const Phases& phases, Frames& frames, Value& thread, unsigned lanes, ArrayRef<BasicBlock*> preludes) {
    Carrier(phases, frames, thread, preludes).carry(lanes);
}

}  // namespace zluda::cpu
