#include "cpu_backend/codegen/vector/remarks.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Instructions.h>

#include <map>
#include <set>

#include "support/format.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// A row whose accesses are further apart than this touches a cache line for each lane.
constexpr int64_t wide_stride = 64;
constexpr size_t max_lines_named = 12;

/// Null if there is nothing to say.
const char* remark_on(const Instruction& instruction, const Step& step, const LoopInfo& loops, const Shapes& shapes) {
    if (const auto* call = dyn_cast<CallInst>(&instruction); call && !call->getCalledFunction()->isDeclaration())
        return "calls that are made for one thread at a time";
    if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction) && !shapes[instruction.getOperand(0)].is_uniform())
        return "atomics that are made for one thread at a time";
    if (const Value* address = getLoadStorePointerOperand(&instruction)) {
        const Shape& shape = shapes[address];
        if (shape.is_varying())
            return "gathers and scatters, unless neighbouring threads turn out to use neighbouring elements";
        return std::abs(shape.offset(1)) >= wide_stride
                   ? "gathers and scatters, since neighbouring threads are far apart"
                   : nullptr;
    }
    if (!instruction.isTerminator() || !step.is_divergent) return nullptr;
    const Loop* loop = loops.getLoopFor(step.block);
    return loop && loop->isLoopExiting(step.block) ? "divergent loops, in which a warp waits for its last thread"
                                                   : "divergent branches, of which a warp may run both sides";
}

}  // namespace

std::string place_of(const Instruction& instruction) {
    const DILocation* place = instruction.getDebugLoc();
    return place && place->getLine() ? format(" ({}:{})", place->getFilename().str(), place->getLine()) : "";
}

std::vector<std::string> remarks_on(const Schedule& schedule, const LoopInfo& loops, const Shapes& shapes) {
    std::map<std::pair<std::string_view, StringRef>, std::set<unsigned>> lines;
    for (const Step& step : schedule.steps()) {
        if (!step.block) continue;
        for (const Instruction& instruction : *step.block) {
            const DILocation* place = instruction.getDebugLoc();
            const char* remark = remark_on(instruction, step, loops, shapes);
            if (remark && place && place->getLine()) lines[{remark, place->getFilename()}].insert(place->getLine());
        }
    }
    std::vector<std::string> remarks;
    for (const auto& [subject, numbers] : lines) {
        std::string list;
        for (const auto& [index, number] : enumerate(numbers)) {
            if (index < max_lines_named) list += format("{}{}", index ? "," : "", number);
        }
        if (numbers.size() > max_lines_named) list += format(" and {} more", numbers.size() - max_lines_named);
        remarks.push_back(format("{} ({}:{})", subject.first, subject.second.str(), list));
    }
    return remarks;
}

}  // namespace zluda::cpu
