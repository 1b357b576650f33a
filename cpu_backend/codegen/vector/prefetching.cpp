#include "cpu_backend/codegen/vector/prefetching.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

#include <cstddef>

#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/vector/runs.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

bool reads_field(const Value* value, size_t offset) {
    const auto* load = dyn_cast<LoadInst>(value);
    int64_t found = 0;
    return load &&
           isa<Argument>(GetPointerBaseWithConstantOffset(load->getPointerOperand(), found, load->getDataLayout())) &&
           std::cmp_equal(found, offset);
}

/// Works out how much a value grows from one block to the next, as far as sums and products tell.
class Growth {
public:
    Growth(Lanes& lanes, const Instruction& place) : lanes_(lanes), place_(place) {}

    /// Null for none.
    Value* of(Value* value) {
        auto* instruction = dyn_cast<Instruction>(value);
        if (!instruction || budget_ == 0 || !is_available(*instruction)) return nullptr;
        --budget_;
        if (reads_field(value, offsetof(Block, id))) return lanes_.getInt64(1);
        const auto operand = [&](unsigned index) { return instruction->getOperand(index); };
        switch (instruction->getOpcode()) {
        case Instruction::Add:
        case Instruction::Or: {
            Value* first = of(operand(0));
            return sum(first, of(operand(1)));
        }
        case Instruction::Mul: {
            Value* first = times(of(operand(0)), operand(1));
            return first ? first : times(of(operand(1)), operand(0));
        }
        case Instruction::Shl: {
            const auto* bits = dyn_cast<ConstantInt>(operand(1));
            return bits && bits->getValue().ult(32)
                       ? times(of(operand(0)), lanes_.getInt64(1ULL << bits->getZExtValue()))
                       : nullptr;
        }
        case Instruction::GetElementPtr: return of_address(cast<GetElementPtrInst>(*instruction));
        case Instruction::PHI:
        case Instruction::Select:
        case Instruction::Call:
            for (Value* source : instruction->operand_values()) {
                if (Value* growth = of(source)) return growth;
            }
            return nullptr;
        default:
            return isa<CastInst, FreezeInst>(value) || instruction->getOpcode() == Instruction::Sub ? of(operand(0))
                                                                                                    : nullptr;
        }
    }

private:
    /// A loop's last turn may have skipped a block that the lanes here passed in an earlier one.
    bool is_available(const Instruction& instruction) const {
        const Loop* loop = lanes_.loops->getLoopFor(instruction.getParent());
        return lanes_.dominators->dominates(&instruction, &place_) && (!loop || loop->contains(&place_));
    }

    Value* sum(Value* a, Value* b) { return a && b ? lanes_.CreateAdd(a, b) : a ? a : b; }

    Value* times(Value* growth, Value* factor) {
        if (!growth || !lanes_.shapes[factor].is_uniform() || !factor->getType()->isIntegerTy()) return nullptr;
        return lanes_.CreateMul(growth, lanes_.CreateSExtOrTrunc(lanes_.base(factor), lanes_.getInt64Ty()));
    }

    Value* of_address(GetElementPtrInst& address) {
        SmallMapVector<Value*, APInt, 4> indices;
        APInt constant(64, 0);
        if (!address.collectOffset(address.getDataLayout(), 64, indices, constant)) return nullptr;
        Value* growth = of(address.getPointerOperand());
        for (const auto& [index, scale] : indices) growth = sum(growth, times(of(index), lanes_.getInt(scale)));
        return growth;
    }

    Lanes& lanes_;
    const Instruction& place_;
    unsigned budget_ = 64;
};

/// Whether the loop around the access moves its address by an amount that is unknown or large.
bool leaps(const Loop* loop, const Value* address) {
    SmallPtrSet<const Value*, 8> seen;
    for (SmallVector<const Value*> pending{address}; loop && !pending.empty();) {
        const auto* source = dyn_cast<Instruction>(pending.pop_back_val());
        if (!source || !loop->contains(source) || !seen.insert(source).second) continue;
        if (!isa<PHINode>(source)) {
            if (!isa<LoadInst>(source)) append_range(pending, source->operands());
            continue;
        }
        if (source->getParent() != loop->getHeader()) return false;
        const auto* next = dyn_cast<Instruction>(cast<PHINode>(source)->getIncomingValueForBlock(loop->getLoopLatch()));
        const auto* step = next && next->getNumOperands() == 2 ? dyn_cast<ConstantInt>(next->getOperand(1)) : nullptr;
        return !step || step->getValue().abs().uge(source->getType()->isPointerTy() ? 16384 : 4096);
    }
    return false;
}

/// Guesses that the address will go on moving as it did in the last turn.
Value* distance_to_later_turn(Lanes& lanes, Value* base) {
    constexpr uint64_t turns_ahead = 2;
    Type* number = lanes.getInt64Ty();
    AllocaInst* last = lanes.variable(number, Align(8));
    new StoreInst(lanes.getInt64(0), last, std::next(last->getIterator()));
    Value* here = lanes.CreatePtrToInt(base, number);
    Value* step = lanes.CreateSub(here, lanes.CreateLoad(number, last));
    lanes.CreateStore(here, last);
    return lanes.CreateMul(step, lanes.getInt64(turns_ahead));
}

/// A worker runs a range of neighbouring blocks. Null if the address is the same in all.
Value* distance_to_later_block(Lanes& lanes, Instruction& access, Value* address) {
    Value* growth = Growth(lanes, access).of(address);
    if (!growth) return nullptr;
    // Blocks that may wait for each other are given out one at a time.
    if (lanes.polls) {
        Value* workers =
            load_unchanging(lanes, lanes.getInt32Ty(), block_field(lanes, offsetof(Block, hidden.multiprocessors)));
        growth = lanes.CreateMul(growth, lanes.CreateZExt(workers, lanes.getInt64Ty()));
    }
    // Far enough to hide the latency of memory, and not so far that the lines leave the cache before their use.
    constexpr uint64_t least = 2048, blocks_ahead = 4, most = 128 << 10;
    const auto is_below = [&](uint64_t bytes) { return lanes.CreateICmpULT(growth, lanes.getInt64(bytes)); };
    return lanes.CreateSelect(is_below(least), lanes.CreateMul(growth, lanes.getInt64(blocks_ahead)),
                              lanes.CreateSelect(is_below(most), growth, lanes.getInt64(0)));
}

constexpr uint64_t line_bytes = 64;

void prefetch(Lanes& lanes, Value* line) {
    constexpr unsigned to_read = 0, into_all_caches = 3, as_data = 1;
    lanes.CreateIntrinsic(Intrinsic::prefetch, line->getType(),
                          {line, lanes.getInt32(to_read), lanes.getInt32(into_all_caches), lanes.getInt32(as_data)});
}

}  // namespace

void prefetch_ahead(Lanes& lanes, Instruction& access) {
    Value* address = getLoadStorePointerOperand(&access);
    if (getLoadStoreAddressSpace(&access) != ptx::space::global || lanes.is_large) return;
    const uint64_t step = likely_step(address, lanes.shapes);
    Value* distance = step > 0 && step <= 8 ? distance_to_later_block(lanes, access, address) : nullptr;
    for (unsigned lane = 0; distance && lane < lanes.geometry.lanes; lane += step <= 4 ? 16 : 8)
        prefetch(lanes, lanes.CreatePtrAdd(lanes.in_lane(address, lanes.getInt32(lane)), distance));
}

void prefetch_ahead(Lanes& lanes, Instruction& access, Value* address, int64_t start, uint64_t bytes) {
    if (getLoadStoreAddressSpace(&access) != ptx::space::global) return;
    Value* distance = leaps(lanes.loops->getLoopFor(access.getParent()), address)
                          ? distance_to_later_turn(lanes, lanes.base(address))
                          : distance_to_later_block(lanes, access, address);
    for (unsigned row = 0; distance && row < lanes.base_count(lanes.shapes[address]); ++row) {
        Value* ahead = lanes.CreatePtrAdd(lanes.base(address, row), distance);
        for (uint64_t offset = 0; offset < bytes; offset += line_bytes)
            prefetch(lanes, lanes.CreatePtrAdd(ahead, lanes.getInt64(start + offset)));
    }
}

}  // namespace zluda::cpu
