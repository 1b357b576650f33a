#include "cpu_backend/codegen/vector/masks.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

namespace zluda::cpu {
namespace {

using namespace llvm;
using Pieces = SmallVector<Value*, 4>;

class Widener : IRBuilder<> {
public:
    Widener(Function& function, unsigned width)
        : IRBuilder(function.getContext()), width_(width), wide_(FixedVectorType::get(getInt32Ty(), width)) {}

    /// The old instructions stay for the users that are not rewritten, and are otherwise dead.
    void rewrite(Function& function) {
        SmallVector<Instruction*> instructions;
        for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function))
            append_range(instructions, make_pointer_range(*block));
        for (Instruction* instruction : instructions) {
            SetInsertPoint(instruction);
            if (count_of(instruction)) {
                Pieces pieces = define(*instruction);
                pieces_[instruction] = std::move(pieces);
            } else if (Value* replacement = use(*instruction)) {
                instruction->replaceAllUsesWith(replacement);
                instruction->eraseFromParent();
            }
        }
        for (PHINode* phi : phis_) {
            for (const auto& [value, from] : zip(phi->incoming_values(), phi->blocks())) {
                for (const auto& [piece, incoming] : zip(pieces_.at(phi), pieces_of(value)))
                    cast<PHINode>(piece)->addIncoming(incoming, from);
            }
        }
        for (PHINode* phi : phis_) {
            SetInsertPoint(phi->getParent()->getFirstInsertionPt());
            phi->replaceAllUsesWith(joined(phi, [](unsigned, Value* truths) { return truths; }));
        }
    }

private:
    /// Of the pieces of a mask; 0 for any other value.
    unsigned count_of(const Value* value) const {
        const auto* type = dyn_cast<FixedVectorType>(value->getType());
        const bool is_mask = type && type->getElementType()->isIntegerTy(1) && type->getNumElements() % width_ == 0;
        return is_mask ? type->getNumElements() / width_ : 0;
    }

    Value* piece_of(Value* vector, unsigned index) {
        return CreateShuffleVector(vector, createSequentialMask(index * width_, width_, 0));
    }

    Pieces each_piece(const Value* mask, function_ref<Value*(unsigned index)> make) {
        Pieces pieces;
        for (unsigned index = 0; index < count_of(mask); ++index) pieces.push_back(make(index));
        return pieces;
    }

    Pieces split(Value* mask) {
        return each_piece(mask, [&](unsigned index) { return CreateSExt(piece_of(mask, index), wide_); });
    }

    Pieces pieces_of(Value* mask) {
        const auto found = pieces_.find(mask);
        if (found != pieces_.end()) return found->second;
        return isa<Constant>(mask) ? split(mask) : Pieces(count_of(mask), PoisonValue::get(wide_));
    }

    Value* joined(Value* mask, function_ref<Value*(unsigned index, Value* truths)> make) {
        const Pieces pieces = pieces_of(mask);
        const Pieces results =
            each_piece(mask, [&](unsigned index) { return make(index, CreateIsNeg(pieces[index])); });
        return results.size() == 1 || results[0]->getType()->isVoidTy() ? results[0]
                                                                        : concatenateVectors(*this, results);
    }

    Pieces define(Instruction& mask) {
        const auto operand = [&](unsigned number, unsigned index) { return pieces_of(mask.getOperand(number))[index]; };
        if (auto* phi = dyn_cast<PHINode>(&mask)) {
            phis_.push_back(phi);
            return each_piece(phi, [&](unsigned) { return CreatePHI(wide_, phi->getNumIncomingValues()); });
        }
        if (auto* comparison = dyn_cast<CmpInst>(&mask); comparison && !count_of(mask.getOperand(0))) {
            return each_piece(&mask, [&](unsigned index) {
                Value* left = piece_of(mask.getOperand(0), index);
                return CreateSExt(CreateCmp(comparison->getPredicate(), left, piece_of(mask.getOperand(1), index)),
                                  wide_);
            });
        }
        if (mask.isBitwiseLogicOp()) {
            return each_piece(&mask, [&](unsigned index) {
                return CreateBinOp(cast<BinaryOperator>(mask).getOpcode(), operand(0, index), operand(1, index));
            });
        }
        if (isa<FreezeInst>(mask))
            return each_piece(&mask, [&](unsigned index) { return CreateFreeze(operand(0, index)); });
        if (isa<SelectInst>(mask)) {
            Value* condition = mask.getOperand(0);
            return each_piece(&mask, [&](unsigned index) {
                if (!count_of(condition)) return CreateSelect(condition, operand(1, index), operand(2, index));
                Value *chooses = operand(0, index), *taken = CreateAnd(chooses, CreateFreeze(operand(1, index)));
                return CreateOr(taken, CreateAnd(CreateNot(chooses), CreateFreeze(operand(2, index))));
            });
        }
        if (auto* shuffle = dyn_cast<ShuffleVectorInst>(&mask); shuffle && count_of(mask.getOperand(0))) {
            Pieces both = pieces_of(mask.getOperand(0));
            both.append(pieces_of(mask.getOperand(1)));
            Value* sources = concatenateVectors(*this, both);
            return each_piece(&mask, [&](unsigned index) {
                return CreateShuffleVector(sources, shuffle->getShuffleMask().slice(size_t{index} * width_, width_));
            });
        }
        SetInsertPoint(*mask.getInsertionPointAfterDef());
        return split(&mask);
    }

    /// Null if the instruction stays.
    Value* use(Instruction& user) {
        using namespace PatternMatch;
        Value* mask = nullptr;
        const auto is_mask = [&] { return count_of(mask) > 0; };
        if (match(&user, m_Select(m_Value(mask), m_Value(), m_Value())) && is_mask()) {
            return joined(mask, [&](unsigned index, Value* truths) {
                Value* chosen = piece_of(user.getOperand(1), index);
                return CreateSelect(truths, chosen, piece_of(user.getOperand(2), index));
            });
        }
        if (match(&user, m_BitCast(m_Value(mask))) && is_mask() && user.getType()->isIntegerTy()) {
            Value* bits = Constant::getNullValue(user.getType());
            for (const auto& [index, piece] : enumerate(pieces_of(mask))) {
                Value* own = CreateZExt(CreateBitCast(CreateIsNeg(piece), getIntNTy(width_)), user.getType());
                bits = CreateOr(CreateShl(own, index * width_), bits);
            }
            return bits;
        }
        return use_in_access(user);
    }

    Value* use_in_access(Instruction& user) {
        auto* call = dyn_cast<IntrinsicInst>(&user);
        const bool stores = call && call->getIntrinsicID() == Intrinsic::masked_store;
        if (!stores && !(call && call->getIntrinsicID() == Intrinsic::masked_load)) return nullptr;
        Value *address = call->getArgOperand(stores), *mask = call->getArgOperand(stores + 1),
              *data = call->getArgOperand(stores ? 0 : 2);
        if (!count_of(mask)) return nullptr;
        Type* element = data->getType()->getScalarType();
        return joined(mask, [&](unsigned index, Value* truths) {
            Value *place = CreateConstGEP1_32(element, address, index * width_), *piece = piece_of(data, index);
            return stores ? CreateMaskedStore(piece, place, Align(1), truths)
                          : CreateMaskedLoad(piece->getType(), place, Align(1), truths, piece);
        });
    }

    const unsigned width_;
    Type* const wide_;
    DenseMap<const Value*, Pieces> pieces_;
    SmallVector<PHINode*> phis_;
};

}  // namespace

void widen_masks(Function& function, unsigned register_lanes) { Widener(function, register_lanes).rewrite(function); }

}  // namespace zluda::cpu
