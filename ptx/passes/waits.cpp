#include "ptx/passes/waits.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ptx/passes/meetings.h"

namespace zluda::ptx {
namespace {

using namespace llvm;

/// Whether `value`, or something that it is computed from inside the loop, is such an instruction.
bool derives_from(const Value* value, const Loop& loop, function_ref<bool(const Instruction&)> matches) {
    SmallPtrSet<const Value*, 16> seen{value};
    for (SmallVector<const Value*> pending{value}; !pending.empty();) {
        const auto* instruction = dyn_cast<Instruction>(pending.pop_back_val());
        if (!instruction || !loop.contains(instruction)) continue;
        if (matches(*instruction)) return true;
        for (const Value* operand : instruction->operands()) {
            if (seen.insert(operand).second) pending.push_back(operand);
        }
    }
    return false;
}

/// Whether the address moves on every turn: it follows a counter, or the previous poll, and no choice can hold it.
bool advances(const Value* address, const Loop& loop) {
    return derives_from(address, loop, [&](const Instruction& source) {
        if (!isa<PHINode>(source) || source.getParent() != loop.getHeader()) return false;
        const auto& phi = cast<PHINode>(source);
        for (unsigned index = 0; index < phi.getNumIncomingValues(); ++index) {
            if (!loop.contains(phi.getIncomingBlock(index))) continue;
            const auto may_hold = [&](const Instruction& step) {
                return &step != &phi && isa<PHINode, SelectInst>(step) && is_contained(step.operands(), &phi);
            };
            const Value* next = phi.getIncomingValue(index);
            if (next == &phi || derives_from(next, loop, may_hold)) return false;
        }
        return true;
    });
}

bool reaches_branch(const Instruction& poll, const Loop& loop) {
    SmallPtrSet<const Value*, 16> seen{&poll};
    for (SmallVector<const Value*> pending{&poll}; !pending.empty();) {
        for (const User* user : pending.pop_back_val()->users()) {
            const auto* instruction = cast<Instruction>(user);
            if (!loop.contains(instruction)) continue;
            if (instruction->isTerminator()) return true;
            // Unoptimised code passes values through local memory.
            const auto* store = dyn_cast<StoreInst>(instruction);
            const unsigned place = store ? store->getPointerAddressSpace() : space::global;
            if (place == space::local || place == space::generic) return true;
            if (seen.insert(instruction).second) pending.push_back(instruction);
        }
    }
    return false;
}

bool retries_swap(const Instruction& instruction, const Loop& loop) {
    const auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction);
    if (!swap) return false;
    // It expects what it last saw. An expected value that is chosen from constants belongs to a lock.
    return derives_from(swap->getCompareOperand(), loop, [&](const Instruction& source) {
        return &source == swap || getLoadStorePointerOperand(&source) == swap->getPointerOperand();
    });
}

bool takes_ticket(const Instruction& instruction) {
    const auto* update = dyn_cast<AtomicRMWInst>(&instruction);
    if (!update) return false;
    const auto* amount = dyn_cast<Constant>(update->getValOperand());
    const auto operation = update->getOperation();
    const bool counts = operation == AtomicRMWInst::Add || operation == AtomicRMWInst::UIncWrap;
    return counts && !(amount && (amount->isNullValue() || amount->isAllOnesValue()));
}

const Value* address_of(const Instruction& poll) { return poll.getOperand(0); }

/// The blocks on the cycles that this back edge closes.
SmallPtrSet<const BasicBlock*, 16> cycle_of(const BasicBlock* latch, const BasicBlock* header) {
    SmallPtrSet<const BasicBlock*, 16> blocks{header};
    for (SmallVector<const BasicBlock*> pending{latch}; !pending.empty();) {
        const BasicBlock* block = pending.pop_back_val();
        if (blocks.insert(block).second) append_range(pending, predecessors(block));
    }
    return blocks;
}

}  // namespace

bool is_library_routine(const Function& function) {
    return function.getName().starts_with("zluda_") && function.hasFnAttribute(Attribute::NoInline);
}

bool is_programs_poll(const Instruction& instruction) {
    return is_poll(instruction) && !is_library_routine(*instruction.getFunction());
}

bool is_poll(const Instruction& instruction) {
    if (primitive_of(&instruction) == Primitive::yield) return true;
    if (instruction.use_empty()) return false;
    if (const auto* load = dyn_cast<LoadInst>(&instruction)) return !load->isUnordered();
    return isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction);
}

bool waits_for_memory(const Loop& loop) {
    SmallVector<const Instruction*> polls;
    SmallPtrSet<const Value*, 4> retried;
    for (const BasicBlock* block : loop.blocks()) {
        for (const Instruction& instruction : *block) {
            if (!is_poll(instruction) || isa<CallInst>(instruction)) continue;
            if (retries_swap(instruction, loop)) retried.insert(address_of(instruction));
            polls.push_back(&instruction);
        }
    }
    return any_of(polls, [&](const Instruction* poll) {
        const auto is_inner = [&](const Loop* inner) { return inner->contains(poll); };
        // An inner loop that moves through memory comes back to the same places, but so do most loop nests.
        if (const auto inner = find_if(loop, is_inner); inner != loop.end()) {
            if (advances(address_of(*poll), **inner)) return false;
        }
        return !retried.contains(address_of(*poll)) && !takes_ticket(*poll) && !advances(address_of(*poll), loop) &&
               reaches_branch(*poll, loop);
    });
}

std::vector<PollingLoop> find_polling_loops(Function& function) {
    const FunctionSet polling = functions_reaching(*function.getParent(), is_programs_poll);
    if (!polling.contains(&function)) return {};
    const auto calls_poll = [&](const Instruction& instruction) {
        const auto* call = dyn_cast<CallInst>(&instruction);
        return call && polling.contains(call->getCalledFunction());
    };
    using Edge = std::pair<const BasicBlock*, const BasicBlock*>;
    SmallVector<Edge> back_edges;
    FindFunctionBackedges(function, back_edges);
    const DominatorTree dominators(function);
    const LoopInfo loops(dominators);
    std::vector<PollingLoop> found;
    for (const auto& [latch, header] : SmallSetVector<Edge, 4>(back_edges.begin(), back_edges.end())) {
        const auto cycle = cycle_of(latch, header);
        const auto holds = [&](auto matches) {
            return any_of(cycle, [&](const BasicBlock* block) { return any_of(*block, matches); });
        };
        if (!holds(calls_poll) && !holds(is_poll)) continue;
        const bool is_natural = dominators.dominates(header, latch);
        found.push_back({const_cast<BasicBlock*>(latch), const_cast<BasicBlock*>(header),
                         holds(calls_poll) || !is_natural || waits_for_memory(*loops.getLoopFor(header)),
                         is_natural && holds(gathers_warp)});
    }
    return found;
}

void insert_yield(const PollingLoop& loop) {
    BasicBlock* edge = SplitCriticalEdge(loop.latch->getTerminator(), GetSuccessorNumber(loop.latch, loop.header),
                                         CriticalEdgeSplittingOptions().setMergeIdenticalEdges());
    IRBuilder<>((edge ? edge : loop.latch)->getTerminator())
        .CreateCall(declare_primitive(*loop.latch->getModule(), Primitive::yield));
}

}  // namespace zluda::ptx
