#include "ptx/passes/cooperation.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/meetings.h"
#include "ptx/passes/toolchain.h"
#include "ptx/passes/waits.h"

namespace zluda::ptx {
namespace {

using namespace llvm;
using Blocks = SmallPtrSet<const BasicBlock*, 16>;

bool cooperates(const Instruction& instruction) {
    return is_barrier(instruction) || is_warp_meeting(instruction) || is_programs_poll(instruction);
}

bool differs_by_thread(const Instruction& instruction) {
    if (const auto primitive = primitive_of(&instruction)) {
        using enum Primitive;
        return is_contained({thread_id, thread_index, clock, time, shuffle, ballot, active_lanes}, *primitive);
    }
    if (const auto* load = dyn_cast<LoadInst>(&instruction)) {
        return !load->isUnordered() || load->getPointerAddressSpace() == space::generic;
    }
    return isa<AllocaInst, AtomicRMWInst, AtomicCmpXchgInst>(instruction) ||
           (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction));
}

/// Finds the branches on which a block's threads may part, and what they run until they are together again.
class Divergence {
public:
    explicit Divergence(Function& kernel) : post_dominators_(kernel) {
        for (const Instruction& instruction : instructions(kernel)) {
            if (differs_by_thread(instruction)) mark(&instruction);
        }
        while (!pending_.empty()) {
            const Instruction* instruction = pending_.pop_back_val();
            for (const User* user : instruction->users()) mark(cast<Instruction>(user));
            if (instruction->isTerminator() && instruction->getNumSuccessors() > 1) part_at(*instruction->getParent());
        }
    }

    Blocks apart;
    bool meets_across_branches = false;

private:
    void mark(const Instruction* instruction) {
        if (divergent_.insert(instruction).second) pending_.push_back(instruction);
    }

    static Blocks reached(const BasicBlock* start, const BasicBlock* join, const BasicBlock* fork) {
        Blocks blocks;
        for (SmallVector<const BasicBlock*> pending{start}; !pending.empty();) {
            const BasicBlock* block = pending.pop_back_val();
            if (block != join && blocks.insert(block).second && block != fork) append_range(pending, successors(block));
        }
        return blocks;
    }

    void part_at(const BasicBlock& fork) {
        const auto* node = post_dominators_.getNode(&fork);
        const BasicBlock* join = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
        SmallVector<Blocks, 2> sides;
        Blocks region;
        for (const BasicBlock* next : successors(&fork))
            region.insert_range(sides.emplace_back(reached(next, join, &fork)));
        apart.insert_range(region);
        if (join) {
            for (const PHINode& phi : join->phis()) mark(&phi);
        }
        for (const BasicBlock* block : region) {
            const auto sides_here = count_if(sides, [&](const Blocks& side) { return side.contains(block); });
            for (const Instruction& instruction : *block) {
                if (isa<PHINode>(instruction) && sides_here > 1) mark(&instruction);
                // Threads leave a loop with the values of different turns.
                for (const User* user : instruction.users()) {
                    const BasicBlock* place = cast<Instruction>(user)->getParent();
                    const auto is_on_other_side = [&](const Blocks& side) {
                        return side.contains(place) && !side.contains(block);
                    };
                    if (!region.contains(place) || any_of(sides, is_on_other_side)) mark(cast<Instruction>(user));
                }
            }
        }
        for (size_t a = 0; a < sides.size(); ++a) {
            for (size_t b = 0; b < a; ++b) meets_across_branches |= meet(sides[a], sides[b]);
        }
    }

    static SmallVector<const Instruction*> meetings_only_in(const Blocks& side, const Blocks& other) {
        SmallVector<const Instruction*> meetings;
        for (const BasicBlock* block : side) {
            if (other.contains(block)) continue;
            for (const Instruction& instruction : *block) {
                if (is_barrier(instruction) || is_warp_meeting(instruction)) meetings.push_back(&instruction);
            }
        }
        return meetings;
    }

    static bool meet(const Blocks& a, const Blocks& b) {
        const auto others = meetings_only_in(b, a);
        return any_of(meetings_only_in(a, b), [&](const Instruction* one) {
            return any_of(others, [&](const Instruction* other) { return may_pair(*one, *other); });
        });
    }

    PostDominatorTree post_dominators_;
    SmallPtrSet<const Instruction*, 32> divergent_;
    SmallVector<const Instruction*> pending_;
};

}  // namespace

void gather_into_kernel(Module& module, const Toolchain& toolchain) {
    const FunctionSet recursive = recursive_functions(module);
    const FunctionSet gathered = functions_reaching(module, [&](const Instruction& instruction) {
        const auto primitive = primitive_of(&instruction);
        const auto* call = dyn_cast<CallInst>(&instruction);
        const auto* variable = dyn_cast<AllocaInst>(&instruction);
        return cooperates(instruction) || primitive == Primitive::exit || primitive == Primitive::abort ||
               (call && recursive.contains(call->getCalledFunction())) || (variable && !variable->isStaticAlloca());
    });
    for (Function& function : module) {
        if (!gathered.contains(&function) || function.getName() == kernel_symbol) continue;
        const bool stays = recursive.contains(&function);
        function.removeFnAttr(stays ? Attribute::AlwaysInline : Attribute::NoInline);
        function.addFnAttr(stays ? Attribute::NoInline : Attribute::AlwaysInline);
    }
    toolchain.optimise(module, "always-inline,globaldce,function(sroa,early-cse,simplifycfg)");
}

bool cooperates_recursively(Module& module) {
    const FunctionSet cooperative = functions_reaching(module, cooperates);
    return any_of(recursive_functions(module),
                  [&](const Function* function) { return cooperative.contains(function); });
}

Cooperation find_cooperation(Function& kernel) {
    Cooperation found;
    if (none_of(instructions(kernel), cooperates)) return found;
    const Divergence divergence(kernel);
    found.meets_across_branches = divergence.meets_across_branches;
    for (const Instruction& instruction : instructions(kernel)) {
        if (!is_barrier(instruction)) continue;
        const auto* threads = dyn_cast<Constant>(instruction.getOperand(1));
        found.named_barriers |= !threads || !threads->isNullValue();
        const auto* number = dyn_cast<Constant>(instruction.getOperand(0));
        found.may_deadlock |= !number || !number->isNullValue();
        found.divergent_barriers |= divergence.apart.contains(instruction.getParent());
    }
    for (const PollingLoop& loop : find_polling_loops(kernel)) {
        found.waits |= loop.waits;
        found.waits_in_warp |= loop.waits && !loop.gathers_warp;
    }
    return found;
}

}  // namespace zluda::ptx
