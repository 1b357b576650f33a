#include "cpu_backend/codegen/checks/instrument.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "cpu_backend/checks/abi.h"
#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/checks/origins.h"
#include "ptx/lower/primitives.h"
#include "support/format.h"

namespace zluda::cpu::checks {
namespace {

using namespace llvm;
using ptx::Primitive;

constexpr const char* program_marker = "zluda.program";
constexpr StringRef allocator = "zluda_aligned_malloc", deallocator = "zluda_free";

bool is_block_barrier(const Instruction& instruction) {
    const auto primitive = ptx::primitive_of(&instruction);
    return primitive == Primitive::barrier || primitive == Primitive::barrier_count ||
           primitive == Primitive::barrier_arrive;
}

/// Whether it is only read and written, at fixed places inside it. If so, `accesses` gets those instructions.
bool is_plainly_safe(AllocaInst& variable, DenseSet<const Value*>& accesses) {
    const DataLayout& layout = variable.getDataLayout();
    const auto size = variable.getAllocationSize(layout);
    if (!size) return false;
    SmallVector<const Value*> found;
    for (SmallVector<std::pair<Value*, uint64_t>> pending{{&variable, 0}}; !pending.empty();) {
        const auto [pointer, offset] = pending.pop_back_val();
        for (User* user : pointer->users()) {
            APInt step(64, 0);
            auto* move = dyn_cast<GetElementPtrInst>(user);
            auto* store = dyn_cast<StoreInst>(user);
            if (isa<AddrSpaceCastInst>(user) || (move && move->accumulateConstantOffset(layout, step))) {
                pending.emplace_back(user, offset + step.getSExtValue());
            } else if ((isa<LoadInst>(user) || (store && store->getValueOperand() != pointer)) && offset < *size &&
                       offset + layout.getTypeStoreSize(getLoadStoreType(user)) <= *size) {
                found.push_back(user);
            } else {
                return false;
            }
        }
    }
    accesses.insert_range(found);
    return true;
}

struct Access {
    Value *pointer = nullptr, *stored = nullptr;
    Type* type = nullptr;
    Align alignment;
    uint32_t flags = 0;
};

Access access_of(Instruction& instruction) {
    const auto ordered = [&](AtomicOrdering ordering) -> uint32_t {
        return (instruction.isAtomic() || instruction.isVolatile() ? Site::strong : 0U) |
               (isReleaseOrStronger(ordering) ? Site::releases : 0U);
    };
    if (auto* load = dyn_cast<LoadInst>(&instruction)) {
        return {load->getPointerOperand(), nullptr, load->getType(), load->getAlign(),
                Site::reads | ordered(AtomicOrdering::NotAtomic)};
    }
    if (auto* store = dyn_cast<StoreInst>(&instruction)) {
        return {store->getPointerOperand(), store->getValueOperand(), store->getValueOperand()->getType(),
                store->getAlign(), Site::writes | ordered(store->getOrdering())};
    }
    // Locks are made of exchanges, and in shared memory they work without a fence.
    if (auto* update = dyn_cast<AtomicRMWInst>(&instruction)) {
        const bool exchanges = update->getOperation() == AtomicRMWInst::Xchg;
        return {update->getPointerOperand(), update->getValOperand(), update->getType(), update->getAlign(),
                Site::writes | ordered(update->getOrdering()) | (exchanges ? Site::releases : Site::reads)};
    }
    if (auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
        return {swap->getPointerOperand(), swap->getNewValOperand(), swap->getNewValOperand()->getType(),
                swap->getAlign(), Site::reads | Site::writes | ordered(AtomicOrdering::Release)};
    }
    return {};
}

/// What the functions of a module share.
struct Tables {
    StringMap<Constant*> places;
    uint32_t numbered_blocks = 0;
};

class Instrumenter : IRBuilder<> {
public:
    Instrumenter(Function& function, Tables& tables)
        : IRBuilder(function.getContext()),
          function_(function),
          tables_(tables),
          post_dominators_(function),
          loops_(DominatorTree(function)),
          first_number_(tables.numbered_blocks) {
        post_dominators_.updateDFSNumbers();
        tables.numbered_blocks += post_dominators_.getRootNode()->getDFSNumOut() + 1;
    }

    void run(bool follows_values) {
        const SmallVector<Instruction*> all(make_pointer_range(instructions(function_)));
        SmallVector<AllocaInst*> watched;
        for (Instruction* instruction : all) {
            auto* variable = dyn_cast<AllocaInst>(instruction);
            if (variable && !is_plainly_safe(*variable, safe_)) watched.push_back(variable);
            const Loop* loop = is_block_barrier(*instruction) ? loops_.getLoopFor(instruction->getParent()) : nullptr;
            if (loop) loops_with_barriers_.insert(loop->getOutermostLoop());
        }
        for (Instruction* instruction : all) watch(*instruction);
        for (AllocaInst* variable : watched) watch_variable(*variable);
        if (follows_values) follow_values(all);
    }

private:
    Constant* place_of(const Instruction& instruction) {
        std::string text;
        for (const DILocation* at = instruction.getDebugLoc(); at; at = at->getInlinedAt())
            text +=
                zluda::format("{}{}:{}", text.empty() ? "" : ", inlined at ", at->getFilename().str(), at->getLine());
        Constant*& place = tables_.places[text];
        if (!place) place = CreateGlobalString(text.empty() ? "an unknown line" : text);
        return place;
    }

    Constant* site_of(const Instruction& instruction, uint32_t flags = 0, const Access& access = {}) {
        const DomTreeNode* node = post_dominators_.getNode(instruction.getParent());
        const Loop* loop = loops_.getLoopFor(instruction.getParent());
        const bool has_range = node && !(loop && loops_with_barriers_.contains(loop->getOutermostLoop()));
        const uint32_t first = first_number_ + (node ? node->getDFSNumIn() : 0);
        const uint32_t numbers[] = {
            flags | access.flags,
            access.type ? static_cast<uint32_t>(function_.getDataLayout().getTypeStoreSize(access.type)) : 0,
            static_cast<uint32_t>(access.alignment.value()),
            access.pointer ? access.pointer->getType()->getPointerAddressSpace() : 0,
            first,
            has_range ? first_number_ + node->getDFSNumOut() : first};
        static_assert(sizeof(Site) == sizeof(void*) + sizeof numbers);
        Constant* site = ConstantStruct::getAnon({place_of(instruction), ConstantDataArray::get(Context, numbers)});
        return new GlobalVariable(*function_.getParent(), site->getType(), true, GlobalValue::PrivateLinkage, site,
                                  "site", nullptr, GlobalValue::NotThreadLocal, 0);
    }

    CallInst* call(const char* name, Value* site, ArrayRef<Value*> numbers = {}) {
        SmallVector<Value*> arguments{block_of(function_), thread_of(function_), site};
        for (Value* number : numbers) {
            arguments.push_back(number->getType()->isPointerTy() ? CreatePtrToInt(number, getInt64Ty())
                                                                 : CreateZExt(number, getInt64Ty()));
        }
        const auto types = map_to_vector(arguments, [](Value* argument) { return argument->getType(); });
        FunctionCallee callee =
            function_.getParent()->getOrInsertFunction(name, FunctionType::get(getInt64Ty(), types, false));
        cast<Function>(callee.getCallee())->addFnAttr(Attribute::NonLazyBind);
        cast<Function>(callee.getCallee())->setDoesNotThrow();
        return CreateCall(callee, arguments);
    }

    void watch(Instruction& instruction) {
        SetInsertPoint(&instruction);
        if (const Access access = access_of(instruction); access.pointer) return watch_access(instruction, access);
        if (isa<FenceInst>(instruction)) call(service::fence, site_of(instruction));
        auto* called = dyn_cast<CallInst>(&instruction);
        if (!called) return;
        const auto primitive = ptx::primitive_of(called);
        const StringRef name = called->getCalledOperand()->getName();
        if (is_block_barrier(*called)) {
            call(service::barrier, site_of(*called, called->hasMetadata(ptx::aligned_marker) ? Site::aligned : 0U),
                 {called->getArgOperand(0), called->getArgOperand(1)});
        } else if (primitive == Primitive::warp_sync || primitive == Primitive::shuffle ||
                   primitive == Primitive::ballot) {
            call(service::meeting, site_of(*called), {called->getArgOperand(0)});
        } else if (name == deallocator) {
            call(service::free, site_of(*called), {called->getArgOperand(0)});
        } else if (name == allocator) {
            SetInsertPoint(called->getNextNode());
            call(service::heap, site_of(*called), {called, called->getArgOperand(0)});
        }
    }

    void watch_access(Instruction& instruction, const Access& access) {
        const DataLayout& layout = function_.getDataLayout();
        const unsigned space = access.pointer->getType()->getPointerAddressSpace();
        APInt offset(layout.getIndexSizeInBits(space), 0);
        const Value* base = access.pointer->stripAndAccumulateConstantOffsets(layout, offset, true);
        bool may_be_null = false, may_be_freed = false;
        const uint64_t known = base->getPointerDereferenceableBytes(layout, may_be_null, may_be_freed);
        const bool is_parameter = space == ptx::space::arguments && offset.ult(known);
        if (is_parameter || safe_.contains(&instruction) || is_in_block(access.pointer)) return;
        const uint64_t bits = layout.getTypeSizeInBits(access.type);
        const bool has_value = isa<StoreInst>(instruction) && bits <= 64 && !access.type->isPtrOrPtrVectorTy();
        CallInst* check = call(
            service::access, site_of(instruction, has_value ? Site::has_value : 0U, access),
            {access.pointer, has_value ? CreateBitCast(access.stored, getIntNTy(bits)) : getInt64(0), getInt64(0)});
        checks_[&instruction] = check;
        if (isa<LoadInst>(instruction) && space != ptx::space::global && space != ptx::space::arguments)
            loaded_[&instruction] = check;
    }

    bool is_in_block(const Value* pointer) const {
        while (isa<GetElementPtrInst, AddrSpaceCastInst>(pointer)) pointer = cast<User>(pointer)->getOperand(0);
        return pointer == block_of(function_);
    }

    void watch_variable(AllocaInst& variable) {
        const DataLayout& layout = function_.getDataLayout();
        SetInsertPoint(variable.getNextNode());
        Value* bytes = CreateMul(CreateZExt(variable.getArraySize(), getInt64Ty()),
                                 getInt64(layout.getTypeAllocSize(variable.getAllocatedType())));
        call(service::local, site_of(variable, variable.hasMetadata(program_marker) ? 0U : Site::is_written),
             {&variable, bytes});
        // A gap after it, so that an overrun does not land in the next one.
        if (const auto size = variable.getAllocationSize(layout)) {
            variable.setAllocatedType(ArrayType::get(getInt8Ty(), *size + std::clamp<uint64_t>(*size, 64, 1024)));
            variable.setOperand(0, getInt32(1));
        }
    }

    void follow_values(ArrayRef<Instruction*> all) {
        const Origins origins(function_, std::move(loaded_));
        SmallVector<std::tuple<Instruction*, Constant*, Value*>> uses;
        for (Instruction* instruction : all) {
            SetInsertPoint(instruction);
            Value* deciding = nullptr;
            if (CallInst* check = checks_.lookup(instruction)) {
                const Access access = access_of(*instruction);
                deciding = access.pointer;
                // A vector may be defined in part, which memory that is still to be read cannot record.
                const bool is_whole = !access.type->isVectorTy() ||
                                      access.pointer->getType()->getPointerAddressSpace() == ptx::space::global;
                if (Value* origin = origins.of(access.stored); origin && is_whole) check->setArgOperand(5, origin);
                instruction = check;
            } else if (instruction->isTerminator() && instruction->getNumSuccessors() > 1 &&
                       instruction->hasMetadata(program_marker)) {
                deciding = instruction->getOperand(0);
            }
            if (Value* origin = origins.of(deciding)) uses.emplace_back(instruction, site_of(*instruction), origin);
        }
        for (const auto& [instruction, site, origin] : uses) {
            SetInsertPoint(instruction);
            SetInsertPoint(SplitBlockAndInsertIfThen(CreateIsNotNull(origin), instruction, false));
            call(service::use, site, {origin});
        }
    }

    Function& function_;
    Tables& tables_;
    PostDominatorTree post_dominators_;
    const LoopInfo loops_;
    const uint32_t first_number_;
    DenseSet<const Loop*> loops_with_barriers_;
    DenseSet<const Value*> safe_;
    DenseMap<Instruction*, CallInst*> checks_;
    DenseMap<Value*, Value*> loaded_;
};

}  // namespace

void mark_program(Module& module) {
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) {
            if (function.getSubprogram() && (instruction.isTerminator() || isa<AllocaInst>(instruction)))
                instruction.setMetadata(program_marker, MDNode::get(module.getContext(), {}));
        }
    }
}

void instrument(Module& module, bool follows_values) {
    Tables tables;
    for (Function& function : module) {
        // The heap's own records lie between its allocations.
        if (function.isDeclaration() || function.getName() == allocator || function.getName() == deallocator) continue;
        Instrumenter(function, tables).run(follows_values);
    }
}

}  // namespace zluda::cpu::checks
