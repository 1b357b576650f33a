#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include <cstddef>

#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/primitives.h"
#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/meetings.h"
#include "ptx/passes/waits.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
using ptx::Primitive;

bool is_in_kernel(const Instruction& instruction) { return instruction.getFunction()->getName() == ptx::kernel_symbol; }

void yield_before(Instruction& place) {
    IRBuilder<>(&place).CreateCall(ptx::declare_primitive(*place.getModule(), Primitive::yield));
}

void check_stack(Instruction& place, Value* wanted_bytes, unsigned lanes) {
    IRBuilder<> builder(&place);
    Type* number = builder.getInt64Ty();
    const auto field = [&](size_t offset) { return load_unchanging(builder, number, block_field(builder, offset)); };
    Value* group =
        builder.CreateZExt(builder.CreateUDiv(thread_of(*place.getFunction()), builder.getInt32(lanes)), number);
    Value* limit = builder.CreateAdd(field(offsetof(Block, stack_limit)),
                                     builder.CreateMul(group, field(offsetof(Block, stack_stride))));
    Value* room = builder.CreateSub(builder.CreatePtrToInt(builder.CreateStackSave(), number), limit);
    Value* overflows = builder.CreateOr(builder.CreateIsNeg(room),
                                        builder.CreateICmpULT(room, builder.CreateZExtOrTrunc(wanted_bytes, number)));
    MDNode* rarely = MDBuilder(place.getContext()).createUnlikelyBranchWeights();
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(overflows, &place, true, rarely));
    call_service(builder, service::stack_overflow, builder.getVoidTy())->setDoesNotReturn();
}

}  // namespace

bool needs_scheduler(const Instruction& instruction) {
    const auto primitive = ptx::primitive_of(&instruction);
    if (!primitive) return false;
    if (primitive == Primitive::exit) return !is_in_kernel(instruction);
    return cast<CallInst>(instruction).getCalledFunction()->isConvergent();
}

void turn_exits_into_returns(Function& kernel) {
    for (BasicBlock& block : kernel) {
        const auto exit =
            find_if(block, [](Instruction& call) { return ptx::primitive_of(&call) == ptx::Primitive::exit; });
        if (exit == block.end()) continue;
        changeToUnreachable(&*exit);
        block.getTerminator()->eraseFromParent();
        IRBuilder<>(&block).CreateRetVoid();
    }
    kernel.removeFnAttr(Attribute::NoReturn);
}

bool insert_yields(Module& module) {
    bool waits = false;
    for (Function& function : module) {
        // Every loop that polls gets one, in case it waits in a way that is not recognised.
        for (const ptx::PollingLoop& loop : ptx::find_polling_loops(function)) {
            ptx::insert_yield(loop);
            waits |= loop.waits;
        }
    }
    return waits;
}

void imitate_lockstep(Module& module) {
    for (Function& function : module) {
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            const auto* store = dyn_cast<StoreInst>(&instruction);
            if (!store || !store->isVolatile() || store->getPointerAddressSpace() != ptx::space::shared) continue;
            yield_before(instruction);
            yield_before(*instruction.getNextNode());
        }
    }
}

void lower_to_services(Module& module, bool leaves_barriers) {
    uint32_t places = 0;
    for (Function& function : module) {
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            const auto primitive = ptx::primitive_of(&instruction);
            if (!primitive || (leaves_barriers && ptx::is_barrier(instruction))) continue;
            auto& call = cast<CallInst>(instruction);
            IRBuilder<> builder(&call);
            SmallVector<Value*> numbers(call.args());
            const char* name = nullptr;
            switch (*primitive) {
            case Primitive::barrier: numbers.push_back(builder.getInt32(0)); [[fallthrough]];
            case Primitive::barrier_count: name = service::barrier; break;
            case Primitive::barrier_arrive: name = service::barrier_arrive; break;
            case Primitive::warp_sync: numbers.push_back(builder.getInt32(0)); [[fallthrough]];
            case Primitive::ballot: name = service::ballot; break;
            case Primitive::shuffle: name = service::shuffle; break;
            case Primitive::active_lanes:
                numbers.push_back(builder.getInt32(places++));
                name = service::active_lanes;
                break;
            case Primitive::yield: name = service::yield; break;
            case Primitive::exit: name = service::exit; break;
            default: name = service::abort; break;
            }
            Value* result = call_service(builder, name, builder.getInt32Ty(), numbers);
            if (!call.use_empty()) call.replaceAllUsesWith(result);
            call.eraseFromParent();
        }
    }
}

bool guard_stacks(Module& module, unsigned lanes) {
    const ptx::FunctionSet recursive = ptx::recursive_functions(module);
    SmallVector<std::pair<Instruction*, Value*>> checks;
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) {
            const auto* call = dyn_cast<CallInst>(&instruction);
            auto* variable = dyn_cast<AllocaInst>(&instruction);
            IRBuilder<> builder(&instruction);
            if (call && recursive.contains(&function) && recursive.contains(call->getCalledFunction())) {
                checks.emplace_back(&instruction, builder.getInt64(0));
            } else if (variable && !variable->isStaticAlloca()) {
                Value* count = builder.CreateZExt(variable->getArraySize(), builder.getInt64Ty());
                const uint64_t each = module.getDataLayout().getTypeAllocSize(variable->getAllocatedType());
                checks.emplace_back(variable, builder.CreateMul(count, builder.getInt64(each)));
            }
        }
    }
    for (const auto& [place, bytes] : checks) check_stack(*place, bytes, lanes);
    return !checks.empty();
}

void relax_block_atomics(Module& module) {
    const auto is_ours = [](unsigned space) { return space == ptx::space::shared || space == ptx::space::local; };
    const SyncScope::ID block_scope = module.getContext().getOrInsertSyncScopeID("workgroup");
    for (Function& function : module) {
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            if (auto* update = dyn_cast<AtomicRMWInst>(&instruction);
                update && is_ours(update->getPointerAddressSpace())) {
                lowerAtomicRMWInst(update);
            } else if (auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction);
                       swap && is_ours(swap->getPointerAddressSpace())) {
                lowerAtomicCmpXchgInst(swap);
            } else if (auto* load = dyn_cast<LoadInst>(&instruction); load && is_ours(load->getPointerAddressSpace())) {
                load->setAtomic(AtomicOrdering::NotAtomic);
                load->setVolatile(false);
            } else if (auto* store = dyn_cast<StoreInst>(&instruction);
                       store && is_ours(store->getPointerAddressSpace())) {
                store->setAtomic(AtomicOrdering::NotAtomic);
                store->setVolatile(false);
            } else if (auto* fence = dyn_cast<FenceInst>(&instruction);
                       fence && fence->getSyncScopeID() == block_scope) {
                fence->setSyncScopeID(SyncScope::SingleThread);
            } else if (instruction.isAtomic()) {
                setAtomicSyncScopeID(&instruction, SyncScope::System);
            }
        }
    }
}

}  // namespace zluda::cpu
