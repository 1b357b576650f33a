// Intel's pipeline: neutral IR to a SPIR-V module for OpenCL or Level Zero.
#include "ze_backend/codegen/generate.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "ptx/passes/recursion.h"
#include "ptx/passes/reducible.h"
#include "ptx/passes/rounds.h"
#include "ptx/passes/toolchain.h"
#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;
using ptx::Primitive;

/// Version 1.3 has the sub-group operations, and nothing that older drivers refuse.
constexpr const char* triple = "spirv64v1.3-unknown-unknown";

/// The driver's compiler optimises again, so this only tidies. Loop passes would bring integers of odd widths.
constexpr const char* tidy_pipeline =
    "always-inline,cgscc(inline,function(sroa,infer-address-spaces,sroa,early-cse,instcombine<no-verify-fixpoint>,"
    "simplifycfg)),"
    "deadargelim,globaldce,function(infer-address-spaces,early-cse<memssa>,adce)";

/// The back end takes its extensions only from the command line.
void allow_extensions() {
    [[maybe_unused]] static const bool done =
        cl::getRegisteredOptions()["spirv-ext"]->addOccurrence(0, "spirv-ext", "+SPV_EXT_shader_atomic_float_add");
}

bool calls(const Function& kernel, Primitive primitive) {
    return any_of(instructions(kernel), [&](const Instruction& call) { return ptx::primitive_of(&call) == primitive; });
}

/// The threads that were added to fill a warp leave at once.
void dismiss_added_threads(Function& kernel) {
    Module& module = *kernel.getParent();
    IRBuilder<> builder(kernel.getContext());
    BasicBlock& entry = kernel.getEntryBlock();
    for (Instruction& instruction : make_early_inc_range(entry)) {
        if (isa<AllocaInst>(instruction) && &instruction != &entry.front()) instruction.moveBefore(entry.begin());
    }
    builder.SetInsertPointPastAllocas(&kernel);
    Value* threads = builder.getInt32(1);
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
        threads = builder.CreateMul(threads, builder.CreateCall(ptx::declare_primitive(module, Primitive::block_size),
                                                                builder.getInt32(dimension)));
    }
    Value* is_added =
        builder.CreateICmpUGE(builder.CreateCall(ptx::declare_primitive(module, Primitive::thread_index)), threads);
    builder.SetInsertPoint(SplitBlockAndInsertIfThen(is_added, builder.GetInsertPoint(), true));
    builder.CreateCall(ptx::declare_primitive(module, Primitive::exit));
}

class Generator {
public:
    explicit Generator(const backend::CompileRequest& request)
        : request_(request), form_(Form::of(request.variant)), toolchain_(triple, "", "") {
        // At higher levels the back end makes instructions that Intel's compiler aborts on.
        toolchain_.machine().setOptLevel(CodeGenOptLevel::None);
    }

    void add(ptx::LoweredKernel kernel) {
        Module& module = *kernel.module;
        override_library(module);
        ptx::link_device_library(module);
        StripDebugInfo(module);
        ptx::note_matrix_products(module);
        ptx::gather_into_kernel(module, toolchain_);
        if (ptx::grows_stack(module)) {
            ptx::make_stack_explicit(module, std::max(form_.stack_bytes, least_stack_bytes));
            kernel.facts.uses_messages = true;
            ptx::link_device_library(module);
            ptx::gather_into_kernel(module, toolchain_);
        }
        ptx::nest_loops_around_meetings(*module.getFunction(ptx::kernel_symbol));
        schedule_threads(*module.getFunction(ptx::kernel_symbol), kernel.facts);

        move_to_storage_classes(module, form_.spills);
        toolchain_.adopt(module);
        lower_primitives(module, kernel.facts, form_);
        ptx::verify(module, "lowering for SPIR-V");
        toolchain_.optimise(module, tidy_pipeline);
        legalise(module);
        check_translatable(module, kernel.facts.name);
        code_.kernels.push_back({.facts = kernel.facts, .local_bytes = ptx::local_bytes_of(module)});

        std::unique_ptr<Module> finished(kernel.module.release());
        if (!all_) {
            all_ = std::move(finished);
        } else if (Linker::linkModules(*all_, std::move(finished))) {
            fail(Status::compiler_failed, "kernel {} cannot share a module with the others", kernel.facts.name);
        }
    }

    backend::Code take(LLVMContext& context) {
        if (!all_) toolchain_.adopt(*(all_ = std::make_unique<Module>("empty", context)));
        using Form = ptx::Toolchain::Form;
        code_.bytes =
            request_.output == backend::Output::llvm_ir
                ? ptx::ir_text(*all_)
                : toolchain_.emit(*all_, request_.output == backend::Output::assembly ? Form::assembly : Form::object)
                      .bytes;
        if (request_.output == backend::Output::code) code_.bytes = spell_out_zeros(code_.bytes);
        all_.reset();
        return std::move(code_);
    }

private:
    bool has(const char* feature) const { return is_contained(split(request_.target.features, ','), feature); }

    void schedule_threads(Function& kernel, ptx::KernelFacts& facts) {
        const ptx::Cooperation needs = ptx::find_cooperation(kernel);
        const bool has_barriers = calls(kernel, Primitive::barrier);
        const char* reason = needs.waits                               ? "a thread may wait in a loop for another"
                             : needs.named_barriers                    ? "it has barriers for part of a block"
                             : needs.meets_across_branches             ? "threads may meet from different branches"
                             : needs.divergent_barriers                ? "some threads may not come to a barrier"
                             : calls(kernel, Primitive::barrier_count) ? "it counts threads at a barrier"
                             : has_barriers && !form_.whole_warps
                                 ? "it has barriers, and blocks may end in part of a warp"
                                 : nullptr;
        if (reason) {
            code_.remarks.push_back(format("{}: runs in rounds, because {}", facts.name, reason));
            facts.uses_messages |= needs.may_deadlock;
            ptx::run_in_rounds(kernel, needs);
            ptx::link_device_library(*kernel.getParent());
        } else if (!form_.whole_warps) {
            dismiss_added_threads(kernel);
        }
    }

    void legalise(Module& module) const {
        lower_atomics(module, has(float_atomics_feature));
        // Intel's compilers keep a sub-group together only in reducible control flow.
        if (ptx::make_reducible(module, toolchain_)) hide_known_branches(module);
        toolchain_.optimise(module, "function(scalarizer,lower-switch,unreachableblockelim)");
        legalise_operations(module);
        if (has(no_doubles_feature)) {
            soften_doubles(module);
            toolchain_.optimise(module, "always-inline,function(sroa,simplifycfg,lower-switch)");
            legalise_operations(module);
        }
        legalise_integers(module);
        toolchain_.optimise(module, "function(instsimplify,adce),globaldce");
        avoid_known_faults(module);
        for (Function& function : module) {
            if (function.isIntrinsic() || function.getCallingConv() == CallingConv::SPIR_KERNEL) continue;
            function.setCallingConv(CallingConv::SPIR_FUNC);
            for (User* call : function.users()) cast<CallInst>(call)->setCallingConv(CallingConv::SPIR_FUNC);
        }
        ptx::verify(module, "legalising for SPIR-V");
    }

    const backend::CompileRequest& request_;
    const Form form_;
    const ptx::Toolchain toolchain_;
    backend::Code code_;
    std::unique_ptr<Module> all_;
};

}  // namespace

backend::Code generate(const backend::CompileJob& job) {
    allow_extensions();
    Generator generator(job.request);
    for (const std::string& source : job.request.kernel_sources) generator.add(job.lower(source));
    return generator.take(job.context);
}

}  // namespace zluda::ze
