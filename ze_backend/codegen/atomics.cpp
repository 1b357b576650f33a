// The back end turns atomic loads into plain ones, forgets which memory a fence is for, and lacks several updates.
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;

class Atomics : IRBuilder<> {
public:
    Atomics(Instruction& instruction, bool has_float_atomics)
        : IRBuilder(&instruction), instruction_(instruction), has_float_atomics_(has_float_atomics) {}

    void lower() {
        auto* update = dyn_cast<AtomicRMWInst>(&instruction_);
        auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction_);
        if (const auto* fence = dyn_cast<FenceInst>(&instruction_)) {
            order(fence->getOrdering() == AtomicOrdering::SequentiallyConsistent ? sequential : acquire | release);
            return finish(nullptr);
        }
        address_ = instruction_.getOperand(isa<StoreInst>(instruction_) ? 1 : 0);
        if (space() == storage::function) return make_plain();
        type_ = update ? update->getType()
                : swap ? swap->getNewValOperand()->getType()
                       : getLoadStoreType(&instruction_);
        bits_ = instruction_.getDataLayout().getTypeSizeInBits(type_);
        // A GPU's first cache is not coherent, and only atomic accesses and fences go past it. Intel's CPU compiler
        // also gives up on sub-groups at a volatile access.
        if (!instruction_.isAtomic() &&
            ((bits_ != 32 && bits_ != 64) || getLoadStoreAlignment(&instruction_) < bits_ / 8)) {
            order(acquire | release);
            SetInsertPoint(instruction_.getNextNode());
            order(acquire | release);
            return make_plain();
        }
        const AtomicOrdering ordering = update                        ? update->getOrdering()
                                        : swap                        ? swap->getMergedOrdering()
                                        : isa<LoadInst>(instruction_) ? cast<LoadInst>(instruction_).getOrdering()
                                                                      : cast<StoreInst>(instruction_).getOrdering();
        if (isReleaseOrStronger(ordering)) order(release);
        Value* result = update ? lower(*update) : swap ? lower(*swap) : lower_access();
        if (isAcquireOrStronger(ordering)) order(acquire);
        finish(result);
    }

private:
    void finish(Value* result) {
        if (!instruction_.use_empty()) instruction_.replaceAllUsesWith(result);
        instruction_.eraseFromParent();
    }

    unsigned space() const { return address_->getType()->getPointerAddressSpace(); }

    Value* scope() {
        const auto id = getAtomicSyncScopeID(&instruction_).value_or(SyncScope::System);
        const bool is_in_block =
            (address_ && space() == storage::workgroup) || id == getContext().getOrInsertSyncScopeID("workgroup");
        return getInt32(static_cast<uint32_t>(is_in_block ? Scope::workgroup : Scope::device));
    }

    void order(uint32_t semantics) {
        constexpr uint32_t acquire_and_release = 0x8;
        if (semantics == (acquire | release)) semantics = acquire_and_release;
        call_builtin(*this, "_Z21__spirv_MemoryBarrierii", getVoidTy(), {scope(), getInt32(semantics | all_memory)});
    }

    void make_plain() {
        if (auto* update = dyn_cast<AtomicRMWInst>(&instruction_)) {
            lowerAtomicRMWInst(update);
        } else if (auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction_)) {
            lowerAtomicCmpXchgInst(swap);
        } else if (auto* load = dyn_cast<LoadInst>(&instruction_)) {
            load->setAtomic(AtomicOrdering::NotAtomic);
            load->setVolatile(false);
        } else {
            cast<StoreInst>(instruction_).setAtomic(AtomicOrdering::NotAtomic);
            cast<StoreInst>(instruction_).setVolatile(false);
        }
    }

    /// A relaxed SPIR-V instruction on a word of `type`.
    Value* atomic(StringRef operation, Type* type, Value* address, ArrayRef<Value*> operands,
                  unsigned semantics_count = 1) {
        const char letter = type->isFloatTy() ? 'f' : type->isIntegerTy(64) ? 'm' : 'j';
        const std::string name = "__spirv_Atomic" + operation.str();
        SmallVector<Value*> arguments{address, scope()};
        arguments.append(semantics_count, getInt32(0));
        arguments.append(operands.begin(), operands.end());
        return call_builtin(*this,
                            format("_Z{}{}PU3AS{}{}{}{}", name.size(), name, space(), letter,
                                   std::string(semantics_count + 1, 'i'), std::string(operands.size(), letter)),
                            operation == "Store" ? getVoidTy() : type, arguments);
    }

    Value* as_number(Value* value) { return CreateBitOrPointerCast(value, getIntNTy(bits_)); }
    Value* as_value(Value* number) { return CreateBitOrPointerCast(number, type_); }

    /// The aligned word that holds the value, and where in it that is.
    struct Word {
        Type* type;
        Value *address, *shift;
    };
    Word word() {
        if (bits_ >= 32) return {getIntNTy(bits_), address_, ConstantInt::get(getIntNTy(bits_), 0)};
        Value* offset = CreateAnd(CreatePtrToInt(address_, getInt64Ty()), 3);
        return {getInt32Ty(), CreatePtrAdd(address_, CreateNeg(offset)),
                CreateShl(CreateTrunc(offset, getInt32Ty()), 3)};
    }
    Value* part_of(const Word& word, Value* contents) {
        return as_value(bits_ >= 32 ? contents : CreateTrunc(CreateLShr(contents, word.shift), getIntNTy(bits_)));
    }

    /// Returns the value that was replaced.
    Value* replace_with(function_ref<Value*(Value*)> change) {
        const Word place = word();
        Value* first = atomic("Load", place.type, place.address, {});
        BasicBlock* before = GetInsertBlock();
        BasicBlock* after = before->splitBasicBlock(&instruction_);
        BasicBlock* loop = BasicBlock::Create(getContext(), "retry", before->getParent(), after);
        before->getTerminator()->setSuccessor(0, loop);
        SetInsertPoint(loop);
        PHINode* expected = CreatePHI(place.type, 2);
        Value* old = part_of(place, expected);
        Value* wanted = as_number(change(old));
        if (bits_ < 32)
            wanted =
                CreateXor(expected, CreateShl(CreateZExt(CreateXor(wanted, as_number(old)), place.type), place.shift));
        Value* found = atomic("CompareExchange", place.type, place.address, {wanted, expected}, 2);
        expected->addIncoming(first, before);
        expected->addIncoming(found, loop);
        CreateCondBr(CreateICmpEQ(found, expected), after, loop);
        SetInsertPoint(&instruction_);
        return old;
    }

    Value* lower_access() {
        if (isa<LoadInst>(instruction_)) {
            const Word place = word();
            return part_of(place, atomic("Load", place.type, place.address, {}));
        }
        Value* value = instruction_.getOperand(0);
        return bits_ < 32 ? replace_with([&](Value*) { return value; })
                          : atomic("Store", getIntNTy(bits_), address_, as_number(value));
    }

    Value* lower(AtomicCmpXchgInst& swap) {
        Value *expected = as_number(swap.getCompareOperand()), *wanted = as_number(swap.getNewValOperand());
        Value* found =
            bits_ >= 32
                ? atomic("CompareExchange", wanted->getType(), address_, {wanted, expected}, 2)
                : replace_with([&](Value* old) { return CreateSelect(CreateICmpEQ(old, expected), wanted, old); });
        Value* pair = CreateInsertValue(PoisonValue::get(swap.getType()), as_value(found), 0);
        return CreateInsertValue(pair, CreateICmpEQ(found, expected), 1);
    }

    Value* lower(AtomicRMWInst& update) {
        using Update = AtomicRMWInst;
        constexpr std::pair<Update::BinOp, const char*> native[] = {
            {Update::Xchg, "Exchange"}, {Update::Add, "IAdd"}, {Update::Sub, "ISub"}, {Update::And, "And"},
            {Update::Or, "Or"},         {Update::Xor, "Xor"},  {Update::Max, "SMax"}, {Update::Min, "SMin"},
            {Update::UMax, "UMax"},     {Update::UMin, "UMin"}};
        Value* operand = update.getValOperand();
        for (const auto& [operation, name] : native) {
            if (operation == update.getOperation() && bits_ >= 32)
                return as_value(atomic(name, getIntNTy(bits_), address_, as_number(operand)));
        }
        if (update.getOperation() == Update::FAdd && type_->isFloatTy() && has_float_atomics_)
            return atomic("FAddEXT", type_, address_, operand);
        return replace_with(
            [&](Value* old) { return buildAtomicRMWValue(update.getOperation(), *this, old, operand); });
    }

    Instruction& instruction_;
    const bool has_float_atomics_;
    Value* address_ = nullptr;
    Type* type_ = nullptr;
    unsigned bits_ = 0;
};

/// Those are refused later, by name.
bool is_too_wide(const Instruction& instruction) {
    const auto is_wide = [](const Value* value) { return value->getType()->getPrimitiveSizeInBits() > 64; };
    return is_wide(&instruction) || any_of(instruction.operands(), is_wide);
}

}  // namespace

void lower_atomics(Module& module, bool has_float_atomics) {
    SmallVector<Instruction*> found;
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) {
            if (instruction.isAtomic() ? !is_too_wide(instruction) : instruction.isVolatile())
                found.push_back(&instruction);
        }
    }
    for (Instruction* instruction : found) Atomics(*instruction, has_float_atomics).lower();
}

}  // namespace zluda::ze
