#include "cpu_backend/codegen/vector/width.h"

#include <llvm/Analysis/LoopInfo.h>

#include "cpu_backend/codegen/vector/runs.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// In instructions. Beyond it, four copies of each take too long to compile.
constexpr unsigned short_kernel = 300;

unsigned words_of(const Value* value, const Shapes& shapes) {
    if (!isa<Instruction>(value) || !shapes[value].is_varying()) return 0;
    unsigned words = 0;
    for (Type* leaf : leaf_types(value->getType()))
        words += divideCeil(cast<Instruction>(value)->getDataLayout().getTypeSizeInBits(leaf) - 1, 32);
    return words;
}

/// The most words of each lane that the block has made and still needs, at any one point.
unsigned peak_of(const BasicBlock& block, const Shapes& shapes) {
    SmallPtrSet<const Value*, 32> live;
    unsigned words = 0, peak = 0;
    for (const Instruction& instruction : reverse(block)) {
        if (live.erase(&instruction)) words -= words_of(&instruction, shapes);
        if (isa<PHINode>(instruction)) continue;
        for (const Value* operand : instruction.operands()) {
            const auto* source = dyn_cast<Instruction>(operand);
            if (source && source->getParent() == &block && !isa<PHINode>(source) && live.insert(source).second)
                words += words_of(source, shapes);
        }
        peak = std::max(peak, words);
    }
    return peak;
}

/// Such an access has a cache line for each lane, and more lanes only push each other's lines out.
bool is_scattered(const Instruction& instruction, const Shapes& shapes) {
    const Value* address = getLoadStorePointerOperand(&instruction);
    return address && getLoadStoreAddressSpace(&instruction) <= ptx::space::global &&
           likely_step(address, shapes) >= 64;
}

}  // namespace

unsigned registers_per_value(const Function& kernel, const LoopInfo& loops, const Shapes& shapes,
                             const Abilities& abilities) {
    // The innermost of the deepest loops decide.
    unsigned depth = 0, pressure = 0;
    for (const BasicBlock& block : kernel) depth = std::max(depth, loops.getLoopDepth(&block));
    bool has_chain = false, is_wide = false, scatters = false;
    for (const BasicBlock& block : kernel) {
        if (loops.getLoopDepth(&block) < depth) continue;
        unsigned carried = 0;
        if (const Loop* loop = loops.getLoopFor(&block)) {
            for (const PHINode& phi : loop->getHeader()->phis()) {
                carried += words_of(&phi, shapes);
                is_wide |= words_of(&phi, shapes) > 1;
            }
        }
        has_chain |= carried > 0;
        scatters |= any_of(block, [&](const Instruction& each) { return is_scattered(each, shapes); });
        pressure = std::max(pressure, carried + peak_of(block, shapes));
    }
    const unsigned registers = abilities.register_count;
    if (scatters && depth > 0) return 1;
    // Numbers of 64 bits take twice the registers as it is.
    if (has_chain && !is_wide && 4 * pressure <= registers && kernel.getInstructionCount() <= short_kernel) return 4;
    return 2 * pressure <= registers + registers / 4 ? 2 : 1;
}

}  // namespace zluda::cpu
