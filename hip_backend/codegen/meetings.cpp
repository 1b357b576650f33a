#include "hip_backend/codegen/meetings.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/CycleInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ptx/lower/lower.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/cooperation.h"
#include "ptx/passes/recursion.h"
#include "ptx/passes/waits.h"

namespace zluda::hip {
namespace {

using namespace llvm;
using ptx::Primitive;

constexpr const char* tidy_pipeline =
    "always-inline,globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";
/// For recursive functions that meet or wait, which must become part of the kernel.
constexpr uint32_t explicit_stack_bytes = 8192;

constexpr StringLiteral barrier_mark = "zluda_hip_mark_barrier";

/// These stay calls until scheduling is over. A matrix product counts as one meeting, and a trap polls for nothing.
bool is_opaque(const Function& function) {
    return function.getName().starts_with("zluda_mma_") || ptx::reports_fault(function) ||
           function.getName() == barrier_mark;
}

void set_inlined(Function& function, bool inlined) {
    function.removeFnAttr(inlined ? Attribute::NoInline : Attribute::AlwaysInline);
    function.addFnAttr(inlined ? Attribute::AlwaysInline : Attribute::NoInline);
}

bool is_yield(const Instruction& instruction) { return ptx::primitive_of(&instruction) == Primitive::yield; }

ptx::FunctionSet functions_with(const Job& job, function_ref<bool(const Instruction&)> matches) {
    return ptx::functions_reaching(job.module, [&](const Instruction& instruction) {
        return matches(instruction) && !ptx::is_library_routine(*instruction.getFunction());
    });
}

bool holds(const Cycle& cycle, function_ref<bool(const Instruction&)> matches) {
    return any_of(cycle.blocks(), [&](const BasicBlock* block) { return any_of(*block, matches); });
}

struct Waits {
    SmallSetVector<std::pair<BasicBlock*, BasicBlock*>, 4> edges;  ///< that need a yield
    bool among_lanes = false;
};

Waits find_waits(Function& function, const ptx::FunctionSet& polling, unsigned wave_size) {
    const DominatorTree dominators(function);
    const LoopInfo loops(dominators);
    CycleInfo cycles;
    cycles.compute(function);
    const auto calls_poll = [&](const Instruction& instruction) {
        return isa<CallInst>(instruction) && polling.contains(cast<CallInst>(instruction).getCalledFunction());
    };
    Waits waits;
    for (SmallVector<const Cycle*> pending(cycles.toplevel_cycles()); !pending.empty();) {
        const Cycle& cycle = *pending.pop_back_val();
        append_range(pending, cycle.children());
        const auto is_own_yield = [&](const Instruction& each) {
            return is_yield(each) && cycles.getCycle(each.getParent()) == &cycle;
        };
        const bool yields = holds(cycle, is_own_yield);
        const bool polls = cycle.isReducible() ? ptx::waits_for_memory(*loops.getLoopFor(cycle.getHeader()))
                                               : holds(cycle, ptx::is_poll);
        if (!yields && !polls && !holds(cycle, calls_poll)) continue;
        for (BasicBlock* entry : cycle.entries()) {
            for (BasicBlock* latch : predecessors(entry)) {
                if (!cycle.contains(latch)) continue;
                const auto on_every_turn = [&](function_ref<bool(const Instruction&)> matches) {
                    return holds(cycle, [&](const Instruction& each) {
                        return matches(each) && dominators.dominates(each.getParent(), latch);
                    });
                };
                if (!on_every_turn(is_yield)) waits.edges.insert({latch, entry});
                // If the whole wave goes round together, none of its lanes is left behind.
                waits.among_lanes |= !on_every_turn([&](const Instruction& each) {
                    return is_barrier(request_of(each)) || (wave_size == ptx::warp_size && takes_whole_warp(each));
                });
            }
        }
    }
    return waits;
}

}  // namespace

Request request_of(const Instruction& instruction) {
    const auto primitive = ptx::primitive_of(&instruction);
    if (!primitive) return Request::none;
    switch (*primitive) {
    case Primitive::yield: return Request::turn;
    case Primitive::shuffle: return Request::shuffle;
    case Primitive::ballot: return Request::ballot;
    case Primitive::warp_sync: return Request::warp_sync;
    case Primitive::barrier: return Request::barrier;
    case Primitive::barrier_count: return Request::barrier_count;
    default: return Request::none;
    }
}

bool takes_whole_warp(const Instruction& meeting) {
    const Request request = request_of(meeting);
    if (request <= Request::turn) return false;
    const auto* members = dyn_cast<Constant>(meeting.getOperand(0));
    return is_barrier(request) || (members && members->isAllOnesValue());
}

bool begins_barrier(const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    return is_barrier(request_of(instruction)) || (call && call->getCalledOperand()->getName() == barrier_mark);
}

bool is_matrix_call(const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    return call && call->getCalledOperand()->getName().starts_with("zluda_mma_");
}

void keep_joined(const Job& job, IRBuilder<>& builder) {
    builder.CreateCall(library_function(job, "warp_sync"), builder.getInt32(~0U));
}

void join_before_next_turns(const Job& job) {
    const DominatorTree dominators(*job.kernel);
    const LoopInfo loops(dominators);
    const auto meets = [](const Instruction& each) {
        return request_of(each) > Request::turn || is_matrix_call(each) ||
               ptx::primitive_of(&each) == Primitive::active_lanes;
    };
    SmallVector<std::pair<BasicBlock*, SmallVector<BasicBlock*>>> turns;
    for (const Loop* loop : loops.getLoopsInPreorder()) {
        // A latch that also decides whether to leave cannot be folded into its predecessors.
        if (const BasicBlock* latch = loop->getLoopLatch(); latch && !latch->getSingleSuccessor()) continue;
        if (any_of(loop->blocks(), [&](const BasicBlock* block) { return any_of(*block, meets); }))
            loop->getLoopLatches(turns.emplace_back(loop->getHeader(), SmallVector<BasicBlock*>()).second);
    }
    for (const auto& [header, latches] : turns) {
        const SmallSetVector<BasicBlock*, 4> distinct(latches.begin(), latches.end());
        IRBuilder<> builder(SplitBlockPredecessors(header, distinct.getArrayRef(), "")->getTerminator());
        builder.CreateIntrinsic(Intrinsic::amdgcn_wave_barrier, {});
    }
}

void set_opaque_inlined(Job& job, bool inlined) {
    for (Function& function : job.module) {
        if (is_opaque(function)) set_inlined(function, inlined);
    }
}

void inline_meetings(Job& job) {
    set_opaque_inlined(job, false);
    const auto meets = [](const Instruction& each) {
        return request_of(each) != Request::none || is_matrix_call(each);
    };
    const ptx::FunctionSet meeting = functions_with(job, meets), polling = functions_with(job, ptx::is_poll);
    const ptx::FunctionSet recursive = ptx::recursive_functions(job.module);
    for (Function& function : job.module) {
        const bool cooperates = meeting.contains(&function) || polling.contains(&function);
        if (cooperates && &function != job.kernel && !recursive.contains(&function)) set_inlined(function, true);
    }
    job.target.toolchain.optimise(job.module, tidy_pipeline);
    if (!ptx::cooperates_recursively(job.module)) return;
    ptx::gather_into_kernel(job.module, job.target.toolchain);
    ptx::make_stack_explicit(job.module, explicit_stack_bytes);
    ptx::link_device_library(job.module);
    lower_aborts(job);
    set_opaque_inlined(job, false);
    job.facts.uses_messages = true;
    job.target.toolchain.optimise(job.module, tidy_pipeline);
}

Instruction* place_on_edge(BasicBlock* from, BasicBlock* to) {
    if (from->getUniqueSuccessor()) return from->getTerminator();
    return SplitBlockPredecessors(to, {from}, "")->getTerminator();
}

bool insert_yields(Job& job) {
    const ptx::FunctionSet polling = functions_with(job, ptx::is_poll);
    bool among_lanes = false;
    for (Function& function : job.module) {
        if (!polling.contains(&function) || function.getName().starts_with("zluda_hip_")) continue;
        const Waits waits = find_waits(function, polling, job.target.wave_size());
        among_lanes |= waits.among_lanes && &function == job.kernel;
        for (const auto& [latch, entry] : waits.edges) {
            IRBuilder<> builder(place_on_edge(latch, entry));
            call_primitive(builder, Primitive::yield);
        }
    }
    return among_lanes;
}

}  // namespace zluda::hip
