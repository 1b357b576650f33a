// The back end computes wrongly with integers of odd widths, and gives up on those over 64 bits. Each becomes one
// 64-bit word, or two, with zeros above its own bits.
#include <llvm/ADT/PostOrderIterator.h>

#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;

bool is_odd(const Type* type) {
    return type->isIntegerTy() && !is_contained({1U, 8U, 16U, 32U, 64U}, type->getIntegerBitWidth());
}

struct Pair {
    Value *low, *high;
};

class Widener : IRBuilder<> {
public:
    explicit Widener(Function& function) : IRBuilder(function.getContext()), function_(function) {}

    void run() {
        SmallVector<Instruction*> replaced;
        for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function_)) {
            for (Instruction& instruction : make_early_inc_range(*block)) {
                if (!is_odd(instruction.getType()) &&
                    none_of(instruction.operands(), [](Value* operand) { return is_odd(operand->getType()); }))
                    continue;
                SetInsertPoint(&instruction);
                rewrite(instruction);
                replaced.push_back(&instruction);
            }
        }
        for (Instruction* instruction : replaced) {
            if (auto* phi = dyn_cast<PHINode>(instruction)) complete(*phi);
        }
        for (Instruction* instruction : replaced) instruction->dropAllReferences();
        for (Instruction* instruction : replaced) instruction->eraseFromParent();
    }

private:
    [[noreturn]] static void refuse(const Value& value) {
        std::string text;
        raw_string_ostream(text) << value;
        fail(Status::not_supported, "Intel GPUs cannot compute `{}`", StringRef(text).trim().str());
    }

    static unsigned width_of(const Value* value) { return value->getType()->getPrimitiveSizeInBits(); }

    Pair of(Value* value) {
        if (const auto found = pairs_.find(value); found != pairs_.end()) return found->second;
        if (width_of(value) > 128) refuse(*value);
        if (isa<UndefValue>(value)) return {getInt64(0), getInt64(0)};
        if (const auto* constant = dyn_cast<ConstantInt>(value)) {
            const APInt bits = constant->getValue().zext(128);
            return {getInt(bits.trunc(64)), getInt(bits.lshr(64).trunc(64))};
        }
        if (is_odd(value->getType())) refuse(*value);
        return {CreateZExt(CreateBitCast(value, getIntNTy(width_of(value))), getInt64Ty()), getInt64(0)};
    }

    Pair cut(Pair value, unsigned width) {
        if (width <= 64) return {CreateAnd(value.low, maskTrailingOnes<uint64_t>(width)), getInt64(0)};
        return {value.low, CreateAnd(value.high, maskTrailingOnes<uint64_t>(width - 64))};
    }

    Pair with_sign(Value* value) {
        const Pair pair = of(value);
        const unsigned width = width_of(value), spare = -width % 64;
        Value* top = CreateAShr(CreateShl(width > 64 ? pair.high : pair.low, spare), spare);
        return width > 64 ? Pair{pair.low, top} : Pair{top, CreateAShr(top, 63)};
    }

    Pair choose(Value* condition, Pair a, Pair b) {
        if (const auto* known = dyn_cast<ConstantInt>(condition)) return known->isOne() ? a : b;
        return {CreateSelect(condition, a.low, b.low), CreateSelect(condition, a.high, b.high)};
    }

    Pair shift(Instruction::BinaryOps opcode, Pair value, Value* count) {
        Value *within = CreateAnd(count, 63), *rest = CreateXor(within, 63),
              *is_far = CreateICmpUGE(count, getInt64(64));
        if (opcode == Instruction::Shl) {
            Value* low = CreateShl(value.low, within);
            return choose(is_far, {getInt64(0), low},
                          {low, CreateOr(CreateShl(value.high, within), CreateLShr(CreateLShr(value.low, 1), rest))});
        }
        Value* high = CreateBinOp(opcode, value.high, within);
        return choose(is_far, {high, opcode == Instruction::AShr ? CreateAShr(value.high, 63) : getInt64(0)},
                      {CreateOr(CreateLShr(value.low, within), CreateShl(CreateShl(value.high, 1), rest)), high});
    }

    Pair binary(BinaryOperator& operation) {
        const auto opcode = operation.getOpcode();
        const bool is_signed =
            opcode == Instruction::AShr || opcode == Instruction::SDiv || opcode == Instruction::SRem;
        const auto operand = [&](unsigned index) {
            return is_signed ? with_sign(operation.getOperand(index)) : of(operation.getOperand(index));
        };
        const Pair a = operand(0), b = operation.isShift() ? of(operation.getOperand(1)) : operand(1);
        if (width_of(&operation) <= 64) return {CreateBinOp(opcode, a.low, b.low), getInt64(0)};
        if (operation.isShift()) return shift(opcode, a, b.low);
        if (operation.isIntDivRem()) refuse(operation);
        Value* low = CreateBinOp(opcode, a.low, b.low);
        if (opcode == Instruction::Mul) {
            Value* high = call_pure_builtin(*this, "_Z20__spirv_ocl_u_mul_himm", getInt64Ty(), {a.low, b.low});
            high = CreateAdd(high, CreateMul(a.low, b.high));
            return {low, CreateAdd(high, CreateMul(a.high, b.low))};
        }
        Value* high = CreateBinOp(opcode, a.high, b.high);
        if (operation.isBitwiseLogicOp()) return {low, high};
        Value* carries = opcode == Instruction::Add ? CreateICmpULT(low, a.low) : CreateICmpULT(a.low, b.low);
        return {low, CreateBinOp(opcode, high, CreateZExt(carries, getInt64Ty()))};
    }

    Value* compare(ICmpInst& comparison) {
        const auto operand = [&](unsigned index) {
            return comparison.isSigned() ? with_sign(comparison.getOperand(index)) : of(comparison.getOperand(index));
        };
        const Pair a = operand(0), b = operand(1);
        Value* by_low = CreateICmp(comparison.getUnsignedPredicate(), a.low, b.low);
        Value* by_high = CreateICmp(comparison.getPredicate(), a.high, b.high);
        return CreateSelect(CreateICmpEQ(a.high, b.high), by_low, by_high);
    }

    Pair packed(Value* vector) {
        Pair whole{getInt64(0), getInt64(0)};
        const unsigned each = vector->getType()->getScalarSizeInBits();
        for (unsigned start = 0; start < width_of(vector); start += each) {
            Value*& word = start < 64 ? whole.low : whole.high;
            word = CreateOr(CreateShl(of(CreateExtractElement(vector, start / each)).low, start % 64), word);
        }
        return whole;
    }

    Value* unpacked(Pair whole, Type* type) {
        const unsigned each = type->getScalarSizeInBits();
        const auto element = [&](unsigned start) {
            return CreateBitCast(
                CreateTrunc(CreateLShr(start < 64 ? whole.low : whole.high, start % 64), getIntNTy(each)),
                type->getScalarType());
        };
        if (!type->isVectorTy()) return element(0);
        Value* vector = PoisonValue::get(type);
        for (unsigned start = 0; start < type->getPrimitiveSizeInBits(); start += each)
            vector = CreateInsertElement(vector, element(start), start / each);
        return vector;
    }

    /// Memory is moved as one vector of words if it is 16 bytes, else byte by byte.
    Pair move(Instruction& access) {
        const bool is_store = isa<StoreInst>(access);
        const unsigned bytes = access.getDataLayout().getTypeStoreSize(getLoadStoreType(&access));
        if (access.isAtomic() || bytes > 16) refuse(access);
        Value* address = getLoadStorePointerOperand(&access);
        Pair whole = is_store ? of(access.getOperand(0)) : Pair{getInt64(0), getInt64(0)};
        if (bytes == 16) {
            Type* words = FixedVectorType::get(getInt64Ty(), 2);
            if (!is_store)
                return packed(CreateAlignedLoad(words, address, getLoadStoreAlignment(&access), access.isVolatile()));
            CreateAlignedStore(unpacked(whole, words), address, getLoadStoreAlignment(&access), access.isVolatile());
            return whole;
        }
        for (unsigned byte = 0; byte < bytes; ++byte) {
            Value*& word = byte < 8 ? whole.low : whole.high;
            Value* place = CreatePtrAdd(address, getInt64(byte));
            if (is_store)
                CreateStore(CreateTrunc(CreateLShr(word, byte % 8 * 8), getInt8Ty()), place, access.isVolatile());
            if (!is_store)
                word = CreateOr(CreateShl(of(CreateLoad(getInt8Ty(), place, access.isVolatile())).low, byte % 8 * 8),
                                word);
        }
        return whole;
    }

    Pair compute(Instruction& instruction) {
        if (auto* operation = dyn_cast<BinaryOperator>(&instruction)) return binary(*operation);
        Value* first = instruction.getOperand(0);
        switch (instruction.getOpcode()) {
        case Instruction::PHI: return {CreatePHI(getInt64Ty(), 2), CreatePHI(getInt64Ty(), 2)};
        case Instruction::Select: return choose(first, of(instruction.getOperand(1)), of(instruction.getOperand(2)));
        case Instruction::Trunc:
        case Instruction::ZExt: return of(first);
        case Instruction::SExt: return with_sign(first);
        case Instruction::BitCast: return first->getType()->isVectorTy() ? packed(first) : of(first);
        case Instruction::Load:
        case Instruction::Store: return move(instruction);
        default: refuse(instruction);
        }
    }

    void rewrite(Instruction& instruction) {
        Type* type = instruction.getType();
        const bool converts = isa<UIToFPInst, SIToFPInst>(instruction) && width_of(instruction.getOperand(0)) < 64;
        if (auto* comparison = dyn_cast<ICmpInst>(&instruction)) {
            instruction.replaceAllUsesWith(compare(*comparison));
        } else if (converts) {
            Value* number = instruction.getOperand(0);
            instruction.replaceAllUsesWith(
                CreateSIToFP(isa<SIToFPInst>(instruction) ? with_sign(number).low : of(number).low, type));
        } else if (const Pair result = compute(instruction); is_odd(type)) {
            if (width_of(&instruction) > 128) refuse(instruction);
            pairs_[&instruction] = isa<PHINode>(instruction) ? result : cut(result, width_of(&instruction));
        } else if (!type->isVoidTy()) {
            instruction.replaceAllUsesWith(unpacked(result, type));
        }
    }

    void complete(PHINode& phi) {
        const Pair own = pairs_.at(&phi);
        for (const Use& incoming : phi.incoming_values()) {
            const Pair value = of(incoming);
            cast<PHINode>(own.low)->addIncoming(value.low, phi.getIncomingBlock(incoming));
            cast<PHINode>(own.high)->addIncoming(value.high, phi.getIncomingBlock(incoming));
        }
    }

    Function& function_;
    DenseMap<Value*, Pair> pairs_;
};

}  // namespace

void legalise_integers(Module& module) {
    for (Function& function : module) {
        if (!function.isDeclaration()) Widener(function).run();
    }
}

}  // namespace zluda::ze
