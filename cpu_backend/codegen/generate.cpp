// The CPU's pipeline: neutral IR to a function that runs the threads of a block, by the vector path where it can.
#include "cpu_backend/codegen/generate.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/checks/instrument.h"
#include "cpu_backend/codegen/disassemble.h"
#include "cpu_backend/codegen/entry.h"
#include "cpu_backend/codegen/host.h"
#include "cpu_backend/codegen/primitives.h"
#include "cpu_backend/codegen/vector/matrix.h"
#include "cpu_backend/codegen/vector/vectorise.h"
#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"
#include "support/bits.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// The PTX has been optimised already, so this only tidies what lowering added. Nothing here copies or moves a
/// call that other threads meet.
constexpr const char* tidy_pipeline =
    "always-inline,globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)";
constexpr const char* scalar_pipeline =
    "cgscc(inline,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)),globaldce";
/// Hoisting out of loops is left to the back end, which knows how many registers there are. Here it would also pull
/// the rare paths' addresses out, and across barriers.
constexpr const char* final_pipeline =
    "always-inline,globaldce,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,early-cse<memssa>,"
    "sink,adce,simplifycfg)";

class Generator {
public:
    explicit Generator(const backend::CompileRequest& request)
        : request_(request), host_(request.target), layout_(Layout::of(request.variant)) {}

    void add(ptx::LoweredKernel& kernel) {
        Module& module = *kernel.module;
        const std::string& name = kernel.facts.name;
        ptx::link_device_library(module);
        if (host_.wants_checks()) checks::mark_program(module);
        if (!is_watched()) StripDebugInfo(module);
        host_.adopt(module);
        if (!is_watched()) pass_fragments_by_value(module);
        for (Function& function : module) {
            if (function.isDeclaration() || !function.doesNotReturn() || !function.getName().starts_with("zluda_"))
                continue;
            // Recording a fault is rare, and its atomics would pass for waiting.
            function.removeFnAttr(Attribute::AlwaysInline);
            function.addFnAttr(Attribute::NoInline);
        }
        lower_queries(module, layout_, kernel.facts.parameter_bytes);
        if (is_watched()) prepare_for_watching(module);
        optimise(module, tidy_pipeline);
        code_.kernels.push_back({.facts = kernel.facts, .local_bytes = ptx::local_bytes_of(module)});

        if (!host_.wants_scalar()) {
            const std::unique_ptr<Module> copy = CloneModule(module);
            const Vectorised result = vectorise(*copy, host_, layout_);
            for (const std::string& remark : result.remarks) code_.remarks.push_back(name + ": " + remark);
            if (result.function) return finish(*result.function, result.descriptor, name);
        }
        optimise(module, scalar_pipeline);
        Function& thread = *module.getFunction(ptx::kernel_symbol);
        turn_exits_into_returns(thread);
        Descriptor descriptor{.lanes = 1, .polls = insert_yields(module)};
        imitate_lockstep(module);
        descriptor.suspends = !ptx::functions_reaching(module, needs_scheduler).empty();
        finish(thread, descriptor, name);
    }

    backend::Code take() {
        if (request_.output == backend::Output::llvm_ir) return std::move(code_);
        objects_.push_back(descriptor_object());
        std::vector<std::string> options{"--no-rosegment", "-znorelro", "-znow", "--eh-frame-hdr"};
        // The runtime moves the debug information to where the code is loaded.
        if (host_.wants_debugging()) options.emplace_back("--emit-relocs");
        code_.bytes = ptx::link_shared_object(objects_, options);
        if (request_.output == backend::Output::assembly) code_.bytes = disassemble(code_.bytes);
        return std::move(code_);
    }

private:
    bool is_watched() const { return host_.wants_checks() || host_.wants_debugging(); }

    void optimise(Module& module, const char* pipeline) const {
        if (!host_.wants_debugging()) host_.toolchain().optimise(module, pipeline);
    }

    void prepare_for_watching(Module& module) const {
        host_.toolchain().optimise(module, "always-inline,globaldce");
        if (host_.wants_checks()) checks::instrument(module, host_.wants_values_checked());
        if (host_.wants_debugging()) {
            checks::prepare_for_debugger(module);
        } else {
            StripDebugInfo(module);
        }
    }

    void finish(Function& group, Descriptor descriptor, const std::string& name) {
        Module& module = *group.getParent();
        descriptor.grows_stack = guard_stacks(module, descriptor.lanes);
        relax_block_atomics(module);
        const bool loops_over_barriers = !descriptor.grows_stack && !is_watched() && has_only_plain_barriers(group);
        lower_to_services(module, loops_over_barriers);
        if (loops_over_barriers) {
            group.setLinkage(GlobalValue::ExternalLinkage);
            host_.mark_functions(module);
            host_.toolchain().optimise(module, final_pipeline);
            add_entry_with_barriers(group, descriptor.lanes, divide_up(layout_.max_threads(), descriptor.lanes), name);
            descriptor.suspends = false;
        } else {
            add_entry(group, descriptor, name);
        }
        host_.mark_functions(module);
        ptx::verify(module, "lowering for the CPU");
        optimise(module, final_pipeline);
        if (request_.output == backend::Output::llvm_ir) {
            code_.bytes += ptx::ir_text(module);
            return;
        }
        const uint64_t functions = module.size();
        ptx::Toolchain::Emitted emitted = host_.toolchain().emit(module);
        // Return addresses, and the realignment of frames.
        descriptor.stack_bytes = emitted.frame_bytes + functions * 256;
        objects_.push_back(std::move(emitted.bytes));
        descriptors_.emplace_back(name + descriptor_suffix, descriptor);
    }

    /// Its own object, because frame sizes are known only after code generation.
    std::string descriptor_object() const {
        LLVMContext context;
        Module module("descriptors", context);
        host_.toolchain().adopt(module);
        for (const auto& [name, descriptor] : descriptors_) {
            const StringRef bytes(reinterpret_cast<const char*>(&descriptor), sizeof descriptor);
            Constant* data = ConstantDataArray::getString(context, bytes, false);
            module.insertGlobalVariable(
                new GlobalVariable(data->getType(), true, GlobalValue::ExternalLinkage, data, name));
        }
        return host_.toolchain().emit(module).bytes;
    }

    const backend::CompileRequest& request_;
    const Host host_;
    const Layout layout_;
    backend::Code code_;
    std::vector<std::string> objects_;
    std::vector<std::pair<std::string, Descriptor>> descriptors_;
};

}  // namespace

backend::Code generate(const backend::CompileRequest& request, std::vector<ptx::LoweredKernel> kernels) {
    Generator generator(request);
    for (ptx::LoweredKernel& kernel : kernels) {
        generator.add(kernel);
        kernel.module.reset();
    }
    return generator.take();
}

}  // namespace zluda::cpu
