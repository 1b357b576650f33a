// Chooses the barriers that library/named_barriers.cpp runs, and tells it where the other threads stop.
#include <llvm/ADT/SmallPtrSet.h>

#include "hip_backend/codegen/meetings.h"
#include "hip_backend/codegen/stages.h"
#include "ptx/passes/meetings.h"
#include "ptx/passes/waits.h"

namespace zluda::hip {
namespace {

using namespace llvm;
using ptx::Primitive;

bool is_programs(const Instruction& instruction) { return !instruction.getFunction()->getName().starts_with("zluda_"); }

bool is_for_part_of_block(const Instruction* barrier) {
    const auto* threads = dyn_cast<Constant>(barrier->getOperand(1));
    return !threads || !threads->isNullValue() || ptx::primitive_of(barrier) == Primitive::barrier_arrive;
}

const char* name_in_library(const Instruction* barrier) {
    const auto primitive = ptx::primitive_of(barrier);
    return primitive == Primitive::barrier         ? "named_barrier"
           : primitive == Primitive::barrier_count ? "named_count"
                                                   : "named_arrive";
}

}  // namespace

void lower_named_barriers(Job& job) {
    const std::vector<Instruction*> barriers =
        job.find([](const Instruction& each) { return ptx::is_barrier(each) && is_programs(each); });
    SmallPtrSet<const Value*, 16> named;
    for (const Instruction* barrier : barriers) {
        if (is_for_part_of_block(barrier)) named.insert(barrier->getOperand(0));
        if (ptx::primitive_of(barrier) == Primitive::barrier_count) job.flags |= uses_barrier_state;
    }
    if (named.empty()) return;
    job.flags |= uses_barrier_state;
    job.may_deadlock = true;
    // The program's own waits may be for a block that has ended in a deadlock, so they must look out for faults.
    job.facts.uses_messages |=
        !job.find([](const Instruction& each) { return ptx::is_poll(each) && is_programs(each); }).empty();

    // Warps may meet at one barrier, some with a count and some without.
    const bool is_mixed = any_of(barriers, [&](const Instruction* barrier) {
        const Value* number = barrier->getOperand(0);
        return !is_for_part_of_block(barrier) &&
               (named.contains(number) || !isa<Constant>(number) || !all_of(named, IsaPred<Constant>));
    });
    const auto call_before = [&](Instruction* place, StringRef name) {
        IRBuilder<>(place).CreateCall(library_function(job, name));
    };
    for (Instruction* barrier : barriers) {
        if (is_mixed || is_for_part_of_block(barrier)) {
            if (is_barrier(request_of(*barrier))) call_before(barrier, "mark_barrier");
            cast<CallInst>(barrier)->setCalledFunction(library_function(job, name_in_library(barrier)));
        } else {
            call_before(barrier, "enter_block_barrier");
            call_before(barrier->getNextNode(), "leave_block_barrier");
        }
    }
    separate_returns(*job.kernel);
    for (BasicBlock& block : *job.kernel) {
        if (isa<ReturnInst>(block.getTerminator())) call_before(block.getTerminator(), "count_exit");
    }
    call_before(&*job.kernel->getEntryBlock().getFirstNonPHIOrDbgOrAlloca(), "clear_named_barriers");
}

}  // namespace zluda::hip
