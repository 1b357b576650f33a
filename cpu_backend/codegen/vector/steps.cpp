// Control flow. The mask and the phis of a block are variables, written along its edges and taken when it runs.
#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>

#include <cstddef>

#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/vector/guesses.h"
#include "cpu_backend/codegen/vector/matrix.h"
#include "cpu_backend/codegen/vector/shortcuts.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

class StepWriter {
public:
    StepWriter(Lanes& lanes, const Schedule& schedule)
        : lanes_(lanes),
          schedule_(schedule),
          no_lanes_(Constant::getNullValue(lanes.wide(lanes.getInt1Ty()))),
          masks_(schedule.end()),
          mask_variables_(schedule.end()) {}

    void write(Value* all_lanes) {
        all_lanes_ = all_lanes;
        for (const Step& step : schedule_.steps()) {
            const Position position = starts_.size();
            starts_.push_back(lanes_.new_block(step.block ? step.block->getName() : "loop_end"));
            if (!step.block || step.pending.empty() || step.same_lanes) continue;
            mask_variables_[position] = lanes_.variable(no_lanes_->getType());
            lanes_.CreateStore(no_lanes_, mask_variables_[position]);
        }
        starts_.push_back(lanes_.new_block("end"));
        lanes_.CreateBr(starts_[0]);
        for (Position position = 0; position < schedule_.end(); ++position) {
            lanes_.SetInsertPoint(starts_[position]);
            if (schedule_.steps()[position].block) {
                write_block(position);
            } else {
                write_loop_end(schedule_.steps()[position]);
            }
        }
        lanes_.SetInsertPoint(starts_.back());
        lanes_.CreateRetVoid();
    }

private:
    const SmallVector<AllocaInst*, 2>& variables_of(PHINode& phi) {
        const auto [entry, is_new] = phi_variables_.try_emplace(&phi);
        if (is_new) {
            for (Type* type : lanes_.part_types(phi.getType(), lanes_.shapes[&phi]))
                entry->second.push_back(lanes_.variable(type));
        }
        return entry->second;
    }

    /// Emptying the variable keeps its value from living on around an outer loop.
    Value* take(AllocaInst* variable, Constant* empty) {
        Value* value = lanes_.CreateLoad(variable->getAllocatedType(), variable);
        lanes_.CreateStore(empty, variable);
        return value;
    }

    void write_loop_end(const Step& step) {
        const Position header = schedule_.position_of(step.loop->getHeader());
        if (!step.may_be_empty) {
            lanes_.CreateBr(starts_[header]);
            return;
        }
        Value* staying = lanes_.CreateLoad(no_lanes_->getType(), mask_variables_[header]);
        BasicBlock* left = lanes_.new_block("loop_left");
        lanes_.CreateCondBr(lanes_.any(staying), starts_[header], left);
        lanes_.SetInsertPoint(left);
        lanes_.CreateStore(no_lanes_, mask_variables_[header]);
        lanes_.CreateBr(starts_[step.pending.front()]);
    }

    void write_block(Position position) {
        const Step& step = schedule_.steps()[position];
        AllocaInst* mask_variable = mask_variables_[position];
        lanes_.mask = masks_[position] = mask_variable          ? take(mask_variable, no_lanes_)
                                         : step.pending.empty() ? all_lanes_
                                                                : masks_[*step.same_lanes];
        for (PHINode& phi : step.block->phis()) {
            Parts parts;
            for (AllocaInst* variable : variables_of(phi))
                parts.push_back(take(variable, PoisonValue::get(variable->getAllocatedType())));
            lanes_.define(&phi, std::move(parts));
        }
        if (step.may_be_empty) {
            BasicBlock* body = lanes_.new_block("active");
            lanes_.CreateCondBr(lanes_.any(lanes_.mask), body, starts_[step.pending.front()]);
            lanes_.SetInsertPoint(body);
        }
        Instruction& terminator = *step.block->getTerminator();
        for (Instruction& instruction : make_range(step.block->getFirstNonPHIIt(), terminator.getIterator())) {
            lanes_.define(&instruction, write_instruction(instruction));
        }
        if (step.targets.empty()) {
            lanes_.CreateUnreachable();
        } else if (isa<ReturnInst>(terminator)) {
            lanes_.CreateBr(starts_[Schedule::next(step, schedule_.end())]);
        } else if (step.is_divergent) {
            write_divergent_branch(step, terminator);
        } else {
            write_uniform_branch(step, terminator);
        }
    }

    Parts write_instruction(Instruction& instruction) {
        if (isa<LoadInst, StoreInst>(instruction)) return emit_access(lanes_, instruction);
        if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) return emit_atomic(lanes_, instruction);
        if (ptx::primitive_of(&instruction)) return emit_primitive(lanes_, cast<CallInst>(instruction));
        if (is_matrix_product(instruction)) return emit_matrix_product(lanes_, cast<CallInst>(instruction));
        if (is_guess(instruction)) return emit_guess(lanes_, cast<CallInst>(instruction));
        if (is_shortcut(instruction)) return emit_shortcut(lanes_, cast<CallInst>(instruction));
        return emit_operation(lanes_, instruction);
    }

    /// Sends these lanes along an edge.
    void send(const Step& step, BasicBlock* to, Value* sent) {
        const bool others_wait = is_contained(step.pending, schedule_.target_of(step.block, to));
        const auto write = [&](AllocaInst* variable, Value* value) {
            if (others_wait) value = lanes_.CreateSelect(sent, value, lanes_.CreateLoad(value->getType(), variable));
            lanes_.CreateStore(value, variable);
        };
        if (AllocaInst* mask = mask_variables_[schedule_.position_of(to)]) {
            lanes_.CreateStore(others_wait ? lanes_.CreateOr(lanes_.CreateLoad(sent->getType(), mask), sent) : sent,
                               mask);
        }
        for (PHINode& phi : to->phis()) {
            const Parts parts = lanes_.parts_as(phi.getIncomingValueForBlock(step.block), lanes_.shapes[&phi]);
            for (const auto& [variable, part] : zip_equal(variables_of(phi), parts)) write(variable, part);
        }
    }

    void write_uniform_branch(const Step& step, Instruction& terminator) {
        SmallDenseMap<Value*, BasicBlock*> edges;
        BasicBlock* here = lanes_.GetInsertBlock();
        for (BasicBlock* to : successors(&terminator)) {
            if (edges.contains(to)) continue;
            lanes_.SetInsertPoint(edges[to] = lanes_.new_block("edge"));
            send(step, to, lanes_.mask);
            lanes_.CreateBr(starts_[Schedule::next(step, schedule_.target_of(step.block, to))]);
        }
        lanes_.SetInsertPoint(here);
        if (edges.size() == 1) {
            lanes_.CreateBr(edges.begin()->second);
        } else {
            lanes_.copy_of(terminator, [&](Value* operand) {
                return isa<BasicBlock>(operand) ? edges[operand] : lanes_.base(operand);
            });
        }
    }

    void write_divergent_branch(const Step& step, Instruction& terminator) {
        // Inactive lanes may hold poison, which `select` keeps out of the masks.
        Value* condition = lanes_.vector(terminator.getOperand(0));
        SmallMapVector<BasicBlock*, Value*, 2> sent;
        Value* rest = lanes_.mask;
        const auto divert = [&](BasicBlock* to, Value* taking) {
            Value*& lanes = sent[to];
            lanes = lanes ? lanes_.CreateOr(lanes, taking) : taking;
            rest = lanes_.CreateXor(rest, taking);
        };
        if (auto* choice = dyn_cast<SwitchInst>(&terminator)) {
            for (const auto& option : choice->cases()) {
                Value* matches = lanes_.CreateICmpEQ(condition, lanes_.vector(option.getCaseValue()));
                divert(option.getCaseSuccessor(), lanes_.CreateLogicalAnd(lanes_.mask, matches));
            }
            divert(choice->getDefaultDest(), rest);
        } else {
            divert(terminator.getSuccessor(0), lanes_.CreateLogicalAnd(lanes_.mask, condition));
            divert(terminator.getSuccessor(1), lanes_.CreateLogicalAnd(lanes_.mask, lanes_.CreateNot(condition)));
        }
        for (const auto& [to, lanes] : sent) send(step, to, lanes);
        lanes_.CreateBr(starts_[Schedule::next(step, step.targets.front())]);
    }

    Lanes& lanes_;
    const Schedule& schedule_;
    Constant* no_lanes_;
    Value* all_lanes_ = nullptr;
    std::vector<BasicBlock*> starts_;
    std::vector<Value*> masks_;
    std::vector<AllocaInst*> mask_variables_;
    std::unordered_map<const PHINode*, SmallVector<AllocaInst*, 2>> phi_variables_;
};

Value* lanes_with_threads(Lanes& lanes, Value* thread) {
    Value* count = lanes.getInt32(1);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
        Value* field = block_field(lanes, offsetof(Block, hidden.block) + 4 * dimension);
        count = lanes.CreateMul(count, load_unchanging(lanes, lanes.getInt32Ty(), field));
    }
    return lanes.CreateICmpSLT(lanes.vector(thread), lanes.CreateVectorSplat(lanes.geometry.lanes, count));
}

}  // namespace

void emit_steps(Lanes& lanes, Function& kernel, const Schedule& schedule, bool whole_groups) {
    lanes.SetInsertPoint(lanes.new_block("start"));
    lanes.define(block_of(kernel), {block_of(lanes.function)});
    Parts row_starts;
    for (unsigned row = 0; row < lanes.geometry.rows(); ++row) {
        row_starts.push_back(lanes.CreateAdd(thread_of(lanes.function), lanes.getInt32(row * lanes.geometry.row)));
    }
    lanes.define(thread_of(kernel), row_starts);
    Value* every_lane = Constant::getAllOnesValue(lanes.wide(lanes.getInt1Ty()));
    StepWriter(lanes, schedule).write(whole_groups ? every_lane : lanes_with_threads(lanes, thread_of(kernel)));
}

}  // namespace zluda::cpu
