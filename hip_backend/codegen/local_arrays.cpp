// PTX's local arrays are bytes, reached through moving pointers, which LLVM leaves in scratch memory. Small ones become
// vectors of words here, and so registers, as they would in HIP.
#include <llvm/ADT/SetVector.h>

#include <bit>

#include "hip_backend/codegen/job.h"

namespace zluda::hip {
namespace {

using namespace llvm;

/// For all of a kernel's arrays together. It is also as far as registers can be indexed.
constexpr uint64_t most_words = 32;

class LocalArray {
public:
    explicit LocalArray(AllocaInst& array) : array_(array), layout_(array.getDataLayout()), builder_(&array) {}

    /// Whether all that is done with the array is to load and store whole words.
    bool is_plain() {
        pointers_.insert(&array_);
        for (size_t next = 0; next < pointers_.size(); ++next) {
            Instruction* pointer = pointers_[next];
            for (Use& use : pointer->uses()) {
                auto* user = cast<Instruction>(use.getUser());
                const auto* step = dyn_cast<GetElementPtrInst>(user);
                if (isa<PHINode>(user) || (step && step->getSourceElementType()->isIntegerTy(8))) {
                    pointers_.insert(user);
                } else if (moves_words(*user, use)) {
                    accesses_.push_back(user);
                } else {
                    return false;
                }
            }
        }
        return all_of(pointers_, [&](Instruction* pointer) {
            return !isa<PHINode>(pointer) || all_of(pointer->operand_values(), [&](Value* value) {
                return isa<Instruction>(value) && pointers_.contains(cast<Instruction>(value));
            });
        });
    }

    void rewrite(uint64_t words) {
        Type* whole = FixedVectorType::get(builder_.getInt32Ty(), words);
        array_.setAllocatedType(whole);
        for (Instruction* access : accesses_) {
            Value* offset = offset_of(getLoadStorePointerOperand(access));
            builder_.SetInsertPoint(access);
            Value* first = builder_.CreateLShr(offset, 2, "", true);
            Type* type = getLoadStoreType(access);
            auto* parts = FixedVectorType::get(builder_.getInt32Ty(), layout_.getTypeStoreSize(type) / 4);
            Value* value =
                isa<StoreInst>(access) ? builder_.CreateBitCast(access->getOperand(0), parts) : PoisonValue::get(parts);
            Value* all = builder_.CreateAlignedLoad(whole, &array_, array_.getAlign());
            for (unsigned part = 0; part < parts->getNumElements(); ++part) {
                Value* index = builder_.CreateAdd(first, builder_.getInt32(part));
                if (isa<StoreInst>(access)) {
                    all = builder_.CreateInsertElement(all, builder_.CreateExtractElement(value, part), index);
                } else {
                    value = builder_.CreateInsertElement(value, builder_.CreateExtractElement(all, index), part);
                }
            }
            if (isa<StoreInst>(access)) builder_.CreateAlignedStore(all, &array_, array_.getAlign());
            if (isa<LoadInst>(access)) access->replaceAllUsesWith(builder_.CreateBitCast(value, type));
            access->eraseFromParent();
        }
    }

private:
    bool moves_words(const Instruction& user, const Use& use) const {
        if (!isa<LoadInst, StoreInst>(user) || user.isVolatile() || user.isAtomic() ||
            use.getOperandNo() != isa<StoreInst>(user))
            return false;
        Type* type = getLoadStoreType(&user);
        return getLoadStoreAlignment(&user) >= 4 && (type->isIntOrIntVectorTy() || type->isFPOrFPVectorTy()) &&
               layout_.getTypeSizeInBits(type) % 32 == 0;
    }

    Value* offset_of(Value* pointer) {
        if (pointer == &array_) return builder_.getInt32(0);
        if (Value* known = offsets_.lookup(pointer)) return known;
        if (auto* phi = dyn_cast<PHINode>(pointer)) {
            PHINode* offset = PHINode::Create(builder_.getInt32Ty(), 0, "", phi->getIterator());
            offsets_[pointer] = offset;
            for (BasicBlock* from : phi->blocks())
                offset->addIncoming(offset_of(phi->getIncomingValueForBlock(from)), from);
            return offset;
        }
        auto* step = cast<GetElementPtrInst>(pointer);
        Value* base = offset_of(step->getPointerOperand());
        builder_.SetInsertPoint(step);
        Value* offset =
            builder_.CreateAdd(base, builder_.CreateSExtOrTrunc(step->getOperand(1), builder_.getInt32Ty()));
        return offsets_[pointer] = offset;
    }

    AllocaInst& array_;
    const DataLayout& layout_;
    IRBuilder<> builder_;
    SetVector<Instruction*> pointers_;
    std::vector<Instruction*> accesses_;
    DenseMap<Value*, Value*> offsets_;
};

}  // namespace

void index_local_arrays(Job& job) {
    uint64_t room = most_words;
    for (Instruction* instruction : job.find([](const Instruction& each) { return isa<AllocaInst>(each); })) {
        auto& variable = *cast<AllocaInst>(instruction);
        if (variable.getFunction() != job.kernel || !variable.isStaticAlloca() || variable.isArrayAllocation())
            continue;
        const uint64_t words =
            std::bit_ceil(divideCeil(variable.getAllocationSize(job.module.getDataLayout())->getFixedValue(), 4));
        LocalArray array(variable);
        if (words > room || !array.is_plain()) continue;
        array.rewrite(words);
        room -= words;
    }
}

}  // namespace zluda::hip
