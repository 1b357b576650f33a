// PTX computes addresses as integers. This finds out which operand of each sum is the base and where it points, and
// builds the same sums as getelementptr, so that alias analysis, SROA and the targets' addressing modes can work.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "ptx/lower/cleanup.h"
#include "ptx/lower/primitives.h"

namespace zluda::ptx {
namespace {

using llvm::Instruction;
using llvm::Value;

/// What an integer is, in rising order of its claim to be the base of a sum.
enum class Role : uint8_t {
    unseen,
    offset,
    unknown,
    parameter,  ///< an offset or a global address: the host has no other kind to pass
    // Certain to be generic addresses.
    mixed,
    global,
    shared,
    local,
    arguments,
};

bool is_address(Role role) { return role >= Role::mixed; }

Role either(Role a, Role b) {
    if (a == Role::unseen || a == b) return b;
    if (b == Role::unseen) return a;
    if (is_address(a) && is_address(b)) return Role::mixed;
    const auto [low, high] = std::minmax(a, b);
    return low == Role::parameter && high == Role::global ? Role::parameter : Role::unknown;
}

Role sum_of(Role a, Role b) {
    const auto [low, high] = std::minmax(a, b);
    if (low == Role::unseen) return Role::unseen;
    return is_address(low) || (low == Role::unknown && high == Role::parameter) ? Role::unknown : high;
}

unsigned space_of(Role role) {
    switch (role) {
    case Role::parameter:
    case Role::global: return space::global;
    case Role::shared: return space::shared;
    case Role::local: return space::local;
    case Role::arguments: return space::arguments;
    default: return space::generic;
    }
}

bool is_marker(const Value* value, const char* name) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(value);
    return call && call->getCalledOperand()->getName() == name;
}

Value* before_cast(Value* pointer) {
    auto* cast = llvm::dyn_cast<llvm::AddrSpaceCastInst>(pointer);
    return cast ? cast->getPointerOperand() : pointer;
}

bool is_parameter_load(const Value* value) {
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
    return load && load->getPointerAddressSpace() == space::arguments && load->getType()->isIntegerTy(64);
}

class Recovery {
public:
    explicit Recovery(llvm::Function& function) : function_(function), builder_(function.getContext()) {}

    void run() {
        find_short_addresses();
        find_roles();
        std::vector<Instruction*> casts, markers;
        for (Instruction& instruction : llvm::instructions(function_)) {
            if (llvm::isa<llvm::IntToPtrInst>(instruction)) casts.push_back(&instruction);
            if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
                call && call->getCalledOperand()->getName().starts_with("ptx.")) {
                markers.push_back(&instruction);
            }
        }

        // Nothing is replaced until all is built, because the roles are known only for the original values.
        std::vector<std::pair<Instruction*, llvm::WeakTrackingVH>> replacements;
        replacements.reserve(casts.size() + markers.size());
        for (Instruction* cast : casts) replacements.emplace_back(cast, pointer_for(*cast));
        for (Instruction* marker : markers) replacements.emplace_back(marker, expand(*marker));
        while (!unfinished_.empty()) {
            const Unfinished next = unfinished_.back();
            unfinished_.pop_back();
            next.user->setOperand(next.operand, rebuild(next.source, next.space));
        }
        for (auto [integer, pointer] : loop_variables_) {
            builder_.SetInsertPoint(integer->getParent()->getFirstInsertionPt());
            integer->replaceAllUsesWith(builder_.CreatePtrToInt(pointer, integer->getType()));
        }
        for (auto& [old, replacement] : replacements) {
            if (old->getType() == replacement->getType()) {
                old->replaceAllUsesWith(replacement);
            } else {
                narrow_users(*old, replacement);
            }
            old->eraseFromParent();
        }
    }

private:
    /// An operand that is still to be rebuilt. Chains of sums can be too long for recursion.
    struct Unfinished {
        Instruction* user;
        unsigned operand;
        Value* source;
        unsigned space;
    };

    void find_short_addresses() {
        for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function_))) {
            if (!is_marker(&instruction, marker::any_address)) continue;
            Value* address = instruction.getOperand(0);
            if (auto* extended = llvm::dyn_cast<llvm::ZExtInst>(address);
                extended && extended->getSrcTy()->isIntegerTy(32)) {
                builder_.SetInsertPoint(&instruction);
                llvm::Type* whole = address->getType();
                address = builder_.CreateCall(function_.getParent()->getOrInsertFunction(marker::short_address, whole,
                                                                                         builder_.getInt32Ty(), whole),
                                              {extended->getOperand(0), instruction.getOperand(1)});
            }
            instruction.replaceAllUsesWith(address);
            instruction.eraseFromParent();
        }
    }

    Role role_of(const Value* value) const {
        if (llvm::isa<llvm::UndefValue>(value)) return Role::unseen;
        if (llvm::isa<llvm::Constant>(value)) return Role::offset;
        return llvm::isa<Instruction>(value) ? roles_.lookup(value) : Role::unknown;
    }

    Role derive_role(Instruction& instruction) const {
        const auto operand = [&](unsigned index) { return role_of(instruction.getOperand(index)); };
        switch (instruction.getOpcode()) {
        case Instruction::PtrToInt:
            switch (before_cast(instruction.getOperand(0))->getType()->getPointerAddressSpace()) {
            case space::global: return Role::global;
            case space::local: return Role::local;
            case space::arguments: return Role::arguments;
            default: return Role::mixed;
            }
        case Instruction::Add: return sum_of(operand(0), operand(1));
        case Instruction::Sub:
            if (operand(0) == Role::unseen || operand(1) == Role::unseen) return Role::unseen;
            if (is_address(operand(1))) return is_address(operand(0)) ? Role::offset : Role::unknown;
            // What is taken from an address may be an address too, unless it is known to be small.
            return operand(1) == Role::offset ? operand(0) : Role::unknown;
        case Instruction::And:
        case Instruction::Or:
        case Instruction::Xor:
            if (keeps_object(instruction)) return operand(0);
            if (instruction.getOpcode() == Instruction::And && llvm::isa<llvm::Constant>(instruction.getOperand(1))) {
                return Role::offset;
            }
            return sum_of(operand(0), operand(1)) <= Role::offset && !joins_halves(instruction)
                       ? sum_of(operand(0), operand(1))
                       : Role::unknown;
        case Instruction::PHI: {
            Role role = Role::unseen;
            for (const Value* incoming : instruction.operand_values()) role = either(role, role_of(incoming));
            return role;
        }
        case Instruction::Select: return either(operand(1), operand(2));
        case Instruction::Trunc:
            return is_address(operand(0)) || operand(0) == Role::unseen ? operand(0) : Role::offset;
        case Instruction::Mul:
        case Instruction::Shl:
        case Instruction::LShr:
        case Instruction::AShr:
        case Instruction::UDiv:
        case Instruction::SDiv:
            return is_address(operand(0)) || is_shifted_address(instruction) ? Role::unknown : Role::offset;
        case Instruction::URem:
        case Instruction::SRem:
        case Instruction::ZExt:
        case Instruction::SExt: return Role::offset;
        default: break;
        }
        if (is_marker(&instruction, marker::global_address)) return Role::global;
        if (is_marker(&instruction, marker::shared_to_generic)) return Role::shared;
        if (is_marker(&instruction, marker::short_address))
            return is_address(operand(0)) || operand(0) == Role::unseen ? operand(0) : Role::unknown;
        if (instruction.getType()->getIntegerBitWidth() < 64) return Role::offset;
        return is_parameter_load(&instruction) ? Role::parameter : Role::unknown;
    }

    /// (address / n) * n, which aligns it.
    bool is_shifted_address(const Instruction& instruction) const {
        const auto* inner = llvm::dyn_cast<llvm::BinaryOperator>(instruction.getOperand(0));
        return inner && (inner->isShift() || inner->isIntDivRem()) && inner->getOpcode() != Instruction::Shl &&
               role_of(inner->getOperand(0)) != Role::offset && role_of(inner->getOperand(0)) != Role::parameter;
    }

    /// An address that went through a shuffle comes back as two halves.
    static bool joins_halves(const Instruction& instruction) {
        const auto* high = llvm::dyn_cast<llvm::ShlOperator>(instruction.getOperand(1));
        const auto* distance = high ? llvm::dyn_cast<llvm::ConstantInt>(high->getOperand(1)) : nullptr;
        return distance && distance->uge(32);
    }

    /// Whether a bitwise operation changes only low bits, as when it aligns an address or adds to an aligned one.
    static bool keeps_object(const Instruction& instruction) {
        constexpr unsigned low_bits = 16;
        const auto* mask = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(1));
        if (!mask) return false;
        return (instruction.getOpcode() == Instruction::And ? ~mask->getValue() : mask->getValue()).isIntN(low_bits);
    }

    void find_roles() {
        const llvm::ReversePostOrderTraversal<llvm::Function*> order(&function_);
        for (bool changed = true; changed;) {
            changed = false;
            for (llvm::BasicBlock* block : order) {
                for (Instruction& instruction : *block) {
                    if (!instruction.getType()->isIntegerTy(64) && !instruction.getType()->isIntegerTy(32)) continue;
                    const Role derived = derive_role(instruction);
                    Role& role = roles_[&instruction];
                    changed |= role != either(role, derived);
                    role = either(role, derived);
                }
            }
        }
    }

    /// A generic cast may get a pointer of a narrower space.
    Value* pointer_for(Instruction& cast) {
        Value* address = cast.getOperand(0);
        unsigned space = cast.getType()->getPointerAddressSpace();
        if (space == space::generic) space = space_of(role_of(address));
        Value* rebuilt = rebuild(address, space);
        builder_.SetInsertPoint(&cast);
        return space == space::shared ? shared_pointer(rebuilt) : rebuilt;
    }

    void narrow_users(Instruction& old, Value* pointer) {
        for (llvm::Use& use : llvm::make_early_inc_range(old.uses())) {
            auto* user = llvm::cast<Instruction>(use.getUser());
            builder_.SetInsertPoint(user);
            if (auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(user)) {
                narrow_users(*step, builder_.CreatePtrAdd(pointer, step->getOperand(1)));
                step->eraseFromParent();
            } else if (llvm::isa<llvm::LoadInst, llvm::StoreInst, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(user)) {
                use = pointer;
            } else {
                use = builder_.CreateAddrSpaceCast(pointer, old.getType());
            }
        }
    }

    Value* expand(Instruction& marker) {
        Value* operand = marker.getOperand(0);
        if (is_marker(&marker, marker::global_address)) return operand;
        if (is_marker(&marker, marker::generic_to_shared)) return rebuild(operand, space::shared);
        if (is_marker(&marker, marker::short_address)) return lengthen(marker);
        builder_.SetInsertPoint(&marker);
        return generic_address(shared_pointer(operand));
    }

    Value* lengthen(Instruction& marker) {
        Value* near = marker.getOperand(1);
        if (near == builder_.getInt64(0)) {
            builder_.SetInsertPointPastAllocas(&function_);
            near = generic_address(builder_.CreateAlloca(builder_.getInt32Ty(), space::local));
        }
        builder_.SetInsertPoint(&marker);
        Value* distance = builder_.CreateSub(marker.getOperand(0), builder_.CreateTrunc(near, builder_.getInt32Ty()));
        return builder_.CreateAdd(near, builder_.CreateSExt(distance, near->getType()));
    }

    Value* shared_base() {
        return builder_.CreateCall(declare_primitive(*function_.getParent(), Primitive::shared_base));
    }
    Value* shared_pointer(Value* offset) { return builder_.CreatePtrAdd(shared_base(), offset); }
    Value* generic_address(Value* pointer) {
        return builder_.CreatePtrToInt(builder_.CreateAddrSpaceCast(pointer, builder_.getPtrTy()),
                                       builder_.getInt64Ty());
    }

    /// An address in the shared space is rebuilt as its offset, and any other as a pointer.
    llvm::Type* type_in(unsigned space) {
        return space == space::shared ? static_cast<llvm::Type*>(builder_.getInt32Ty()) : builder_.getPtrTy(space);
    }

    void insert_after(Value* value) {
        if (auto* instruction = llvm::dyn_cast<Instruction>(value)) {
            builder_.SetInsertPoint(*instruction->getInsertionPointAfterDef());
        } else {
            builder_.SetInsertPoint(function_.getEntryBlock().getTerminator());
        }
    }

    Value* rebuild(Value* address, unsigned space) {
        if (llvm::isa<llvm::UndefValue>(address)) return llvm::UndefValue::get(type_in(space));
        if (Value* known = rebuilt_.lookup({address, space})) return known;
        Value* result = build(address, space);
        rebuilt_[{address, space}] = result;
        return result;
    }

    Value* build(Value* address, unsigned space) {
        if (const unsigned narrower = space_of(role_of(address)); space == space::generic && narrower != space) {
            Value* pointer = rebuild(address, narrower);
            insert_after(pointer);
            if (narrower == space::shared) pointer = shared_pointer(pointer);
            return builder_.CreateAddrSpaceCast(pointer, type_in(space));
        }
        insert_after(address);
        if (auto* instruction = llvm::dyn_cast<Instruction>(address)) {
            if (Value* result = build_like(*instruction, space)) return result;
        }
        Value* whole = builder_.CreateZExt(address, builder_.getInt64Ty());
        if (space == space::shared) {
            return builder_.CreateTrunc(builder_.CreateSub(whole, generic_address(shared_base())), type_in(space));
        }
        if (space == space::global) return builder_.CreateIntToPtr(whole, type_in(space));
        return builder_.CreateAddrSpaceCast(builder_.CreateIntToPtr(whole, builder_.getPtrTy()), type_in(space));
    }

    /// Null if the instruction is not understood.
    Value* build_like(Instruction& instruction, unsigned space) {
        const auto operand = [&](unsigned index) { return instruction.getOperand(index); };
        const bool is_short = !instruction.getType()->isIntegerTy(64);
        if (is_short && !is_address(role_of(&instruction))) return nullptr;
        switch (instruction.getOpcode()) {
        case Instruction::PtrToInt:
            return space == space::shared ? nullptr
                                          : builder_.CreateAddrSpaceCast(before_cast(operand(0)), type_in(space));
        case Instruction::Add: {
            const unsigned base = role_of(operand(1)) > role_of(operand(0));
            if (role_of(operand(base)) <= Role::offset) return nullptr;
            return step(operand(base), operand(1 - base), space);
        }
        case Instruction::Sub:
            if (role_of(operand(0)) <= Role::offset || is_address(role_of(operand(1)))) return nullptr;
            return step(operand(0), builder_.CreateNeg(operand(1)), space);
        case Instruction::And:
        case Instruction::Or:
        case Instruction::Xor:
            if (!keeps_object(instruction) || role_of(operand(0)) <= Role::offset) return nullptr;
            return step(operand(0),
                        adds_to_aligned(instruction) ? operand(1) : builder_.CreateSub(&instruction, operand(0)),
                        space);
        case Instruction::PHI: return build_phi(llvm::cast<llvm::PHINode>(instruction), space);
        case Instruction::Select: {
            Value* later = llvm::PoisonValue::get(type_in(space));
            Instruction* choice = builder_.Insert(llvm::SelectInst::Create(operand(0), later, later));
            for (const unsigned index : {1, 2}) unfinished_.push_back({choice, index, operand(index), space});
            return choice;
        }
        case Instruction::Trunc: return step(operand(0), builder_.getInt64(0), space);
        default: break;
        }
        if (is_marker(&instruction, marker::shared_to_generic)) return space == space::shared ? operand(0) : nullptr;
        if (space == space::shared) return nullptr;
        if (is_marker(&instruction, marker::global_address) ||
            (is_marker(&instruction, marker::short_address) && is_address(role_of(&instruction)))) {
            return rebuild(operand(0), space);
        }
        if (is_parameter_load(&instruction) && space == space::global) {
            auto& load = llvm::cast<llvm::LoadInst>(instruction);
            llvm::LoadInst* pointer =
                builder_.CreateAlignedLoad(type_in(space), load.getPointerOperand(), load.getAlign());
            pointer->copyMetadata(load);
            return pointer;
        }
        return nullptr;
    }

    Value* step(Value* base, Value* distance, unsigned space) {
        Value* later = llvm::PoisonValue::get(type_in(space));
        Instruction* sum = nullptr;
        if (space == space::shared) {
            sum = llvm::BinaryOperator::CreateAdd(later, builder_.CreateTrunc(distance, type_in(space)));
        } else {
            sum = llvm::GetElementPtrInst::Create(builder_.getInt8Ty(), later, distance);
        }
        unfinished_.push_back({builder_.Insert(sum), 0, base, space});
        return sum;
    }

    Value* build_phi(llvm::PHINode& integer, unsigned space) {
        builder_.SetInsertPoint(&integer);
        llvm::PHINode* phi = builder_.CreatePHI(type_in(space), integer.getNumIncomingValues());
        for (unsigned index = 0; index < integer.getNumIncomingValues(); ++index) {
            phi->addIncoming(llvm::PoisonValue::get(phi->getType()), integer.getIncomingBlock(index));
            unfinished_.push_back({phi, index, integer.getIncomingValue(index), space});
        }
        // A loop that also compares the address should not carry it twice.
        if (space == space::global && integer.getType()->isIntegerTy(64)) loop_variables_.emplace_back(&integer, phi);
        return phi;
    }

    /// Compilers write `frame | 4` for `frame + 4` where they know the frame's alignment.
    static bool adds_to_aligned(const Instruction& instruction) {
        if (instruction.getOpcode() != Instruction::Or) return false;
        const Value* base = instruction.getOperand(0);
        uint64_t offset = 0;
        while (const auto* sum = llvm::dyn_cast<llvm::AddOperator>(base)) {
            const auto* distance = llvm::dyn_cast<llvm::ConstantInt>(sum->getOperand(1));
            if (!distance) return false;
            offset += distance->getZExtValue();
            base = sum->getOperand(0);
        }
        const auto* cast = llvm::dyn_cast<llvm::PtrToIntInst>(base);
        const auto* frame = cast ? llvm::dyn_cast<llvm::AllocaInst>(before_cast(cast->getOperand(0))) : nullptr;
        const uint64_t bits = llvm::cast<llvm::ConstantInt>(instruction.getOperand(1))->getZExtValue();
        return frame && bits < frame->getAlign().value() && (offset & bits) == 0;
    }

    llvm::Function& function_;
    llvm::IRBuilder<> builder_;
    llvm::DenseMap<const Value*, Role> roles_;
    llvm::DenseMap<std::pair<Value*, unsigned>, Value*> rebuilt_;
    std::vector<Unfinished> unfinished_;
    std::vector<std::pair<llvm::PHINode*, llvm::PHINode*>> loop_variables_;
};

}  // namespace

void recover_pointers(llvm::Function& function) { Recovery(function).run(); }

}  // namespace zluda::ptx
