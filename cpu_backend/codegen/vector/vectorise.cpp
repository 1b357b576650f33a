#include "cpu_backend/codegen/vector/vectorise.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "cpu_backend/codegen/primitives.h"
#include "cpu_backend/codegen/vector/hazards.h"
#include "cpu_backend/codegen/vector/interleave.h"
#include "cpu_backend/codegen/vector/matrix.h"
#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/reducible.h"
#include "ptx/passes/waits.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
using ptx::Primitive;

// In instructions, after inlining. Vector code takes several times as long to compile as scalar code.
constexpr uint64_t large_kernel = 2500, largest_kernel = 30000;
/// For each thread. Beyond it, a group's copies no longer fit the cache where one thread's would.
constexpr uint64_t max_local_bytes = 32 << 10;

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
    return sizes[&function] = std::min(size, largest_kernel + 1);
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
    if (inlined_size(*module.getFunction(ptx::kernel_symbol), sizes) > largest_kernel) return false;
    host.toolchain().optimise(module,
                              "always-inline,globaldce,function(sroa,infer-address-spaces,early-cse,"
                              "instcombine<no-verify-fixpoint>,simplifycfg)");
    return true;
}

const char* find_obstacle(const Function& kernel) {
    const Module& module = *kernel.getParent();
    const ptx::FunctionSet cooperative = ptx::functions_reaching(module, involves_other_lanes);
    const ptx::FunctionSet polling = ptx::functions_reaching(module, ptx::is_programs_poll);
    uint64_t local_bytes = 0;
    for (const Instruction& instruction : instructions(kernel)) {
        if (const Function* callee = callee_of(instruction); cooperative.contains(callee) || polling.contains(callee)) {
            return "a recursive function works together with other threads";
        }
        const auto* variable = dyn_cast<AllocaInst>(&instruction);
        const auto* intrinsic = dyn_cast<IntrinsicInst>(&instruction);
        if ((variable && !variable->isStaticAlloca()) ||
            (intrinsic && intrinsic->getIntrinsicID() == Intrinsic::stacksave)) {
            return "it allocates on the stack as it runs";
        }
        if (variable) local_bytes += lane_stride(*variable);
    }
    return local_bytes > max_local_bytes ? "its threads have too much local memory" : nullptr;
}

bool depends_on_warps(const Instruction& instruction) {
    const bool is_lockstep_idiom = isa<StoreInst>(instruction) && instruction.isVolatile();
    return is_lockstep_idiom || needs_scheduler(instruction);
}

Abilities abilities_of(const Host& host) {
    const bool has_avx512 = host.has("avx512bw") && host.has("avx512vl");
    return {.mask_registers = has_avx512,
            .masked_words = host.has("avx"),
            .gathers = has_avx512 || (host.has("avx2") && host.has("fast-gather")),
            .permutes = host.has("avx2")};
}

std::vector<std::string> remarks_on(const Function& kernel, const Shapes& shapes) {
    unsigned scattered = 0, calls = 0;
    for (const Instruction& instruction : instructions(kernel)) {
        const Value* address = getLoadStorePointerOperand(&instruction);
        scattered += address && shapes[address].is_varying();
        calls += callee_of(instruction) != nullptr;
    }
    std::vector<std::string> remarks;
    if (scattered)
        remarks.push_back(format("accesses with no pattern across threads, which may need gathers: {}", scattered));
    if (calls) remarks.push_back(format("calls that are made for one thread at a time: {}", calls));
    return remarks;
}

Vectorised refused(const char* reason) { return {.remarks = {format("runs on the scalar path, because {}", reason)}}; }

}  // namespace

Vectorised vectorise(Module& module, const Host& host, const Layout& layout) {
    mark_matrix_products(module);
    if (!inline_calls(module, host)) return refused("it is too large");
    Function& kernel = *module.getFunction(ptx::kernel_symbol);
    turn_exits_into_returns(kernel);
    if (const char* obstacle = find_obstacle(kernel)) return refused(obstacle);

    Descriptor descriptor{.polls = insert_yields(module)};

    const Abilities abilities = abilities_of(host);
    const bool needs_warps = any_of(instructions(kernel), depends_on_warps);
    descriptor.lanes = needs_warps || abilities.mask_registers ? ptx::warp_size : 16;
    const Geometry geometry{descriptor.lanes,
                            layout.row ? std::min<unsigned>(layout.row, descriptor.lanes) : descriptor.lanes};

    ptx::make_reducible(module, host.toolchain());
    ptx::nest_loops_around_meetings(kernel);
    host.toolchain().optimise(module, "function(unreachableblockelim,loop-simplify,lcssa)");
    const GroupVariables group_variables = interleave_locals(kernel, geometry.lanes);
    const DominatorTree dominators(kernel);
    const LoopInfo loops(dominators);
    Schedule schedule(kernel, dominators, loops,
                      [](const BasicBlock& block) { return any_of(block, involves_other_lanes); });
    const Shapes shapes(kernel, geometry, group_variables, schedule);
    if (const char* hazard = find_lockstep_hazard(schedule, loops)) return refused(hazard);

    Function* group = Function::Create(kernel.getFunctionType(), GlobalValue::InternalLinkage, "zluda.group", module);
    Lanes lanes(*group, shapes, geometry, abilities, kernel.getInstructionCount() > large_kernel);
    lanes.loops = &loops;
    emit_steps(lanes, kernel, schedule, layout.whole_warps);
    Vectorised result{group, descriptor, remarks_on(kernel, shapes)};
    kernel.eraseFromParent();
    result.descriptor.suspends = !ptx::functions_reaching(module, needs_scheduler).empty();
    return result;
}

}  // namespace zluda::cpu
