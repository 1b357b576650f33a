#include "cpu_backend/codegen/vector/vectorise.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "cpu_backend/codegen/barriers/loops.h"
#include "cpu_backend/codegen/primitives.h"
#include "cpu_backend/codegen/vector/cost.h"
#include "cpu_backend/codegen/vector/guesses.h"
#include "cpu_backend/codegen/vector/hazards.h"
#include "cpu_backend/codegen/vector/interleave.h"
#include "cpu_backend/codegen/vector/matrix.h"
#include "cpu_backend/codegen/vector/merging.h"
#include "cpu_backend/codegen/vector/parking.h"
#include "cpu_backend/codegen/vector/remarks.h"
#include "cpu_backend/codegen/vector/shortcuts.h"
#include "cpu_backend/codegen/vector/width.h"
#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/last_writes.h"
#include "ptx/passes/meetings.h"
#include "ptx/passes/reducible.h"
#include "ptx/passes/waits.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
using ptx::Primitive;

// In instructions, after inlining. Vector code takes several times as long to compile as scalar code.
constexpr uint64_t medium_kernel = 1000, large_kernel = 2500, largest_kernel = 30000;
/// The scalar path switches stacks thousands of times for each matrix product, so there a long compilation pays.
constexpr uint64_t largest_matrix_kernel = 400000;
/// For each thread. Beyond it, a group's copies no longer fit the cache where one thread's would.
constexpr uint64_t max_local_bytes = 32 << 10;
constexpr unsigned max_parkings = 8;
constexpr const char* loop_form_pipeline = "function(unreachableblockelim,mergereturn,loop-simplify,lcssa)";

/// Whether it means something else when each lane runs a whole call on its own.
bool involves_other_lanes(const Instruction& instruction) {
    return needs_scheduler(instruction) && ptx::primitive_of(&instruction) != Primitive::yield;
}

const Function* callee_of(const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    return call && !call->getCalledFunction()->isDeclaration() ? call->getCalledFunction() : nullptr;
}

bool is_free(const Instruction& instruction) {
    return isa<ExtractValueInst, ExtractElementInst, InsertValueInst, InsertElementInst, GetElementPtrInst, BitCastInst,
               ReturnInst>(instruction) ||
           ptx::primitive_of(&instruction) == Primitive::warp_sync;
}

uint64_t inlined_size(const Function& function, DenseMap<const Function*, uint64_t>& sizes) {
    if (const auto known = sizes.find(&function); known != sizes.end()) return known->second;
    uint64_t size = 0;
    for (const Instruction& instruction : instructions(function)) {
        const Function* callee = callee_of(instruction);
        size += callee && callee->hasFnAttribute(Attribute::AlwaysInline) ? inlined_size(*callee, sizes)
                                                                          : !is_free(instruction);
    }
    return sizes[&function] = std::min(size, largest_matrix_kernel + 1);
}

/// Returns false if the result would be too large.
bool inline_calls(Module& module, const Host& host) {
    const ptx::FunctionSet recursive = ptx::recursive_functions(module);
    const ptx::FunctionSet cooperative = ptx::functions_reaching(module, involves_other_lanes);
    for (Function& function : module) {
        if (function.isDeclaration() || function.getName() == ptx::kernel_symbol) continue;
        const bool is_rare = ptx::is_library_routine(function) && !cooperative.contains(&function);
        const bool stays = is_rare || recursive.contains(&function);
        function.removeFnAttr(stays ? Attribute::AlwaysInline : Attribute::NoInline);
        function.addFnAttr(stays ? Attribute::NoInline : Attribute::AlwaysInline);
    }
    DenseMap<const Function*, uint64_t> sizes;
    const uint64_t limit =
        ptx::functions_reaching(module, is_matrix_product).empty() ? largest_kernel : largest_matrix_kernel;
    if (inlined_size(*module.getFunction(ptx::kernel_symbol), sizes) > limit) return false;
    host.toolchain().optimise(module,
                              "always-inline,globaldce,function(sroa,infer-address-spaces,early-cse,"
                              "instcombine<no-verify-fixpoint>,simplifycfg)");
    return true;
}

/// Empty if there is none.
std::string find_obstacle(const Function& kernel) {
    const Module& module = *kernel.getParent();
    const ptx::FunctionSet cooperative = ptx::functions_reaching(module, involves_other_lanes);
    const ptx::FunctionSet polling = ptx::functions_reaching(module, ptx::is_programs_poll);
    uint64_t local_bytes = 0;
    for (const Instruction& instruction : instructions(kernel)) {
        if (const Function* callee = callee_of(instruction); cooperative.contains(callee) || polling.contains(callee)) {
            return "a recursive function works together with other threads" + place_of(instruction);
        }
        const auto* variable = dyn_cast<AllocaInst>(&instruction);
        const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
        if ((variable && !variable->isStaticAlloca()) ||
            (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::stacksave)) {
            return "it allocates on the stack as it runs" + place_of(instruction);
        }
        if (variable) local_bytes += lane_stride(*variable);
    }
    return local_bytes > max_local_bytes ? "its threads have too much local memory" : "";
}

bool is_lockstep_idiom(const Instruction& instruction) {
    return isa<StoreInst>(instruction) && instruction.isVolatile();
}

bool is_independent(const Function& kernel) {
    return none_of(instructions(kernel), is_lockstep_idiom) && none_of(instructions(kernel), needs_scheduler);
}

Geometry geometry_for(unsigned lanes, const Layout& layout) {
    return {lanes, layout.row && !layout.flat ? std::min<unsigned>(layout.row, lanes) : lanes};
}

/// Of a kernel whose loops are in simplified form.
struct Analysis {
    const DominatorTree dominators;
    const LoopInfo loops;
    Schedule schedule;
    const Shapes shapes;

    Analysis(Function& kernel, Geometry geometry, const GroupVariables& group_variables)
        : dominators(kernel),
          loops(dominators),
          schedule(kernel, dominators, loops,
                   [](const BasicBlock& block) { return any_of(block, involves_other_lanes); }),
          shapes(kernel, geometry, group_variables, schedule) {}
};

/// Each warp counts its own barriers, so two can be one group only if they come to each barrier together.
bool allows_two_warps(Function& kernel, const Layout& layout) {
    if (layout.whole_warps < 2 || (!layout.flat && layout.row < 16)) return false;
    if (none_of(instructions(kernel), ptx::is_barrier)) return true;
    const Analysis analysis(kernel, geometry_for(2 * ptx::warp_size, layout), {});
    return none_of(analysis.schedule.steps(), [](const Step& step) {
        return step.block && !step.pending.empty() && any_of(*step.block, ptx::is_barrier);
    });
}

unsigned choose_lanes(Function& kernel, const Abilities& abilities, const Layout& layout) {
    const bool loops_over_barriers = has_only_plain_barriers(kernel) &&
                                     none_of(instructions(kernel), is_lockstep_idiom) &&
                                     ptx::recursive_functions(*kernel.getParent()).empty();
    if (!is_independent(kernel) && !loops_over_barriers) return ptx::warp_size;
    const unsigned least = std::max(abilities.register_lanes, 8U);
    // A long kernel has enough to do, and its compilation would take twice as long.
    if (kernel.getInstructionCount() > medium_kernel) return least;
    const Analysis analysis(kernel, geometry_for(least, layout), {});
    const unsigned lanes =
        abilities.register_lanes * registers_per_value(kernel, analysis.loops, analysis.shapes, abilities);
    const bool takes_two_warps = lanes > ptx::warp_size && allows_two_warps(kernel, layout);
    return std::clamp(lanes, least, ptx::warp_size * (takes_two_warps ? 2 : 1));
}

Abilities abilities_of(const Host& host) {
    const bool has_avx512 = host.has_avx512();
    return {.mask_registers = has_avx512,
            .masked_words = host.has("avx"),
            .gathers = has_avx512 || (host.has("avx2") && host.has("fast-gather")),
            .permutes = host.has("avx2"),
            .dot_products = host.has(has_avx512 ? "avx512vnni" : "avxvnni"),
            .register_lanes = host.register_lanes(),
            .register_count = has_avx512 || !host.is_x86() ? 32U : 16U,
            .gather_cycles = has_avx512 && !host.is_amd() ? 1.0 : 2.0};
}

Vectorised refused(std::string_view reason, std::vector<std::string> details = {}) {
    details.insert(details.begin(), format("runs on the scalar path, because {}", reason));
    return {.remarks = std::move(details)};
}

}  // namespace

Vectorised vectorise(Module& module, const Host& host, const Layout& layout) {
    mark_matrix_products(module);
    mark_shortcuts(module);
    if (!inline_calls(module, host)) return refused("it is too large");
    Function& kernel = *module.getFunction(ptx::kernel_symbol);
    unmark_shortcuts_outside(kernel);
    turn_exits_into_returns(kernel);
    if (const std::string obstacle = find_obstacle(kernel); !obstacle.empty()) return refused(obstacle);

    Descriptor descriptor{.polls = insert_yields(module)};

    const Abilities abilities = abilities_of(host);
    ptx::make_reducible(module, host.toolchain());
    ptx::nest_loops_around_meetings(kernel);
    host.toolchain().optimise(module, loop_form_pipeline);
    descriptor.lanes = choose_lanes(kernel, abilities, layout);
    const Geometry geometry = geometry_for(descriptor.lanes, layout);
    const GroupVariables group_variables = interleave_locals(kernel, geometry.lanes);
    std::optional<Analysis> analysis(std::in_place, kernel, geometry, group_variables);
    const auto analyse_again = [&] {
        analysis.reset();
        ptx::make_reducible(module, host.toolchain());
        host.toolchain().optimise(module, loop_form_pipeline);
        analysis.emplace(kernel, geometry, group_variables);
    };
    const auto is_divergent = [&](const BasicBlock* block) { return analysis->schedule.step_of(block).is_divergent; };
    if (!find_meeting_across_branches(analysis->schedule)) {
        const auto joins = ptx::order_last_writes(kernel, {is_divergent, ptx::is_barrier, involves_other_lanes});
        if (!joins) return refused("its threads may exit past a barrier in too many places");
        if (!joins->empty()) analyse_again();
    }
    for (unsigned count = 0; const Loop* loop = find_blocking_wait(analysis->schedule, analysis->loops); ++count) {
        if (count == max_parkings || !park_waiting_lanes(*loop, analysis->dominators, analysis->loops))
            return refused("a thread may wait in a loop for another of its warp" +
                           place_of(*loop->getLoopLatch()->getTerminator()));
        analyse_again();
    }
    if (merge_accesses(kernel, analysis->shapes)) analysis.emplace(kernel, geometry, group_variables);
    Guesses guesses = guess_addresses(kernel, geometry, analysis->schedule, analysis->shapes);
    if (!guesses.empty()) analysis.emplace(kernel, geometry, group_variables);
    const auto& [dominators, loops, schedule, shapes] = *analysis;
    if (const Instruction* meeting = find_meeting_across_branches(schedule))
        return refused("threads of one warp may meet from different branches" + place_of(*meeting));
    if (!host.wants_vector() && is_independent(kernel) &&
        estimate_gain(kernel, dominators, loops, schedule, shapes, abilities) < 1) {
        return refused("its threads follow their own data through memory, so lanes would be slower",
                       remarks_on(schedule, loops, shapes));
    }

    Function* group = Function::Create(kernel.getFunctionType(), GlobalValue::InternalLinkage, "zluda.group", module);
    Lanes lanes(*group, shapes, geometry, abilities, kernel.getInstructionCount() > large_kernel);
    lanes.loops = &loops;
    lanes.dominators = &dominators;
    lanes.polls = descriptor.polls;
    lanes.guesses = std::move(guesses);
    lanes.schedule = &schedule;
    lanes.access_count = count_if(instructions(kernel), [&](const Instruction& instruction) {
        const Value* address = getLoadStorePointerOperand(&instruction);
        return address && !shapes[address].is_uniform();
    });
    emit_steps(lanes, kernel, schedule, layout.whole_warps);
    Vectorised result{group, descriptor, remarks_on(schedule, loops, shapes)};
    kernel.eraseFromParent();
    result.descriptor.suspends = !ptx::functions_reaching(module, needs_scheduler).empty();
    return result;
}

}  // namespace zluda::cpu
