// The CPU's pipeline: neutral IR to a function that runs the threads of a block, by the vector path where it can.
#include "cpu_backend/codegen/generate.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "cpu_backend/codegen/barriers/loops.h"
#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/checks/instrument.h"
#include "cpu_backend/codegen/disassemble.h"
#include "cpu_backend/codegen/entry.h"
#include "cpu_backend/codegen/flushing.h"
#include "cpu_backend/codegen/host.h"
#include "cpu_backend/codegen/primitives.h"
#include "cpu_backend/codegen/vector/masks.h"
#include "cpu_backend/codegen/vector/matrix.h"
#include "cpu_backend/codegen/vector/shortcuts.h"
#include "cpu_backend/codegen/vector/sinking.h"
#include "cpu_backend/codegen/vector/vectorise.h"
#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"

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
    "adce,simplifycfg)";
/// Once a short phase is written out for each group, tests of the thread's index fold, and values stay in registers.
constexpr const char* unrolling_pipeline =
    "function(sroa,loop-unroll<O1;no-partial;no-peeling;no-runtime;no-upperbound;no-profile-peeling>)";

/// In instructions. A larger kernel is not compiled again for the exact shape of its blocks.
constexpr unsigned largest_specialised = 2000;

/// Instruction selection and scheduling take time with the square of a block's length.
void cut_long_blocks(Function& function) {
    constexpr unsigned longest = 300;
    for (BasicBlock& block : function) {
        unsigned count = 0;
        for (Instruction& instruction : block) {
            if (isa<PHINode, AllocaInst, GetElementPtrInst, ExtractValueInst>(instruction) || ++count < longest)
                continue;
            const auto is_variable = [](const Instruction& later) { return isa<AllocaInst>(later); };
            if (block.isEntryBlock() && std::any_of(instruction.getIterator(), block.end(), is_variable)) continue;
            if (!instruction.isTerminator()) block.splitBasicBlock(&instruction);
            break;
        }
    }
}

/// LLVM takes `x > y ? x : y` for AArch64's fmaxnm or fmax, which give another result for a signalling NaN.
void keep_float_selections(Function& function) {
    for (Instruction& instruction : instructions(function)) {
        if (!isa<SelectInst>(instruction) || !instruction.getType()->isFPOrFPVectorTy()) continue;
        Use& condition = instruction.getOperandUse(0);
        if (isa<FCmpInst>(condition)) condition = new FreezeInst(condition, "", instruction.getIterator());
    }
}

void prepare_for_selection(Function& function) {
    cut_long_blocks(function);
    if (function.getParent()->getTargetTriple().isAArch64()) keep_float_selections(function);
}

/// The result's `frame_bytes` hold any chain of calls within the module.
ptx::Toolchain::Emitted emit(const Host& host, Module& module, bool has_matrix_products = false) {
    const uint64_t functions = count_if(module, [](const Function& function) { return !function.isDeclaration(); });
    // Processors reorder instructions anyway, and this second scheduler can take longer than all other passes.
    // So can strength reduction in a long loop, such as one of matrix products, where it gains nothing.
    const bool is_long = has_matrix_products || module.getInstructionCount() > 8000;
    const char* omitted = is_long ? "post-RA-sched,loop-reduce,canon-freeze" : "post-RA-sched";
    auto emitted = host.toolchain().emit(module, ptx::Toolchain::Form::object,
                                         {omitted, "Safe Stack instrumentation pass", prepare_for_selection});
    // Return addresses, and the realignment of frames.
    emitted.frame_bytes += functions * 256;
    return emitted;
}

class Generator {
public:
    explicit Generator(const backend::CompileJob& job)
        : job_(job), request_(job.request), host_(request_.target), pieces_(job.compile_pieces) {}

    ptx::LoweredKernel lower(const std::string& source) const {
        return host_.wants_checks() ? checks::lower(job_.context, source) : job_.lower(source);
    }

    void add(ptx::LoweredKernel kernel) {
        Module& module = *kernel.module;
        const std::string& name = kernel.facts.name;
        ptx::link_device_library(module);
        if (host_.wants_checks()) checks::mark_program(module);
        const bool is_huge = job_.compile_pieces && !is_watched() && ptx::is_worth_pieces(module);
        if (is_huge) StripDebugInfo(module);
        zeroes_inputs_ = host_.has("fma") && !is_watched() && rely_on_zeroed_inputs(module);

        has_matrix_products_ =
            any_of(module, [](const Function& each) { return each.getName().starts_with("zluda_mma_"); });

        host_.adopt(module);
        if (!is_watched()) pass_fragments_by_value(module);
        if (!is_huge && !host_.wants_scalar()) keep_shortcuts(module, host_, zeroes_inputs_);
        for (Function& function : module) {
            if (function.isDeclaration() || !function.doesNotReturn() || !function.getName().starts_with("zluda_"))
                continue;
            // Recording a fault is rare, and its atomics would pass for waiting.
            function.removeFnAttr(Attribute::AlwaysInline);
            function.addFnAttr(Attribute::NoInline);
        }

        const backend::Variant variant_bits = is_huge ? 0
                                              : module.getInstructionCount() > largest_specialised
                                                  ? Layout::inexact_bits()
                                                  : ~backend::Variant{0};
        layout_ = Layout::of(request_.variant & variant_bits);
        lower_queries(module, layout_, kernel.facts.parameter_bytes);
        if (is_watched()) prepare_for_watching(module);
        optimise(module, tidy_pipeline);
        code_.kernels.push_back(
            {.facts = kernel.facts, .local_bytes = ptx::local_bytes_of(module), .variant_bits = variant_bits});

        if (is_huge) {
            code_.remarks.push_back(name + ": runs on the scalar path, because it is too large");
            ptx::choose_pieces(module);
        } else if (!host_.wants_scalar()) {
            const std::unique_ptr<Module> copy = CloneModule(module);
            const Vectorised result = vectorise(*copy, host_, layout_);
            StripDebugInfo(*copy);
            for (const std::string& remark : result.remarks) code_.remarks.push_back(name + ": " + remark);
            if (result.function) return finish(*result.function, result.descriptor, name);
        }
        if (!host_.wants_debugging()) StripDebugInfo(module);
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
        pieces_.append_objects(objects_);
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

    void mark_functions(Module& module) const {
        host_.mark_functions(module);
        if (zeroes_inputs_) mark_zeroed_inputs(module);
    }

    void prepare_for_watching(Module& module) const {
        host_.toolchain().optimise(module, "always-inline,globaldce");
        if (host_.wants_checks()) checks::instrument(module, host_.wants_values_checked());
        if (host_.wants_debugging()) checks::prepare_for_debugger(module);
    }

    void finish(Function& group, Descriptor descriptor, const std::string& name) {
        Module& module = *group.getParent();
        descriptor.grows_stack = guard_stacks(module, descriptor.lanes);
        const bool loops_over_barriers =
            !descriptor.grows_stack && !host_.wants_debugging() && has_only_plain_barriers(group);
        lower_to_services(module, loops_over_barriers);
        if (loops_over_barriers) {
            group.setLinkage(GlobalValue::ExternalLinkage);
            mark_functions(module);
            host_.toolchain().optimise(module, final_pipeline);
            sink_addresses(group);
            add_entry_with_barriers(group, descriptor.lanes, layout_, name);
            descriptor.suspends = false;
        } else {
            add_entry(group, descriptor, name);
        }
        relax_block_atomics(module);
        mark_functions(module);
        ptx::verify(module, "lowering for the CPU");
        const ptx::Pieces::Needs pieces = pieces_.take_from(module);
        if (loops_over_barriers && layout_.size[0] && descriptor.lanes > 1) optimise(module, unrolling_pipeline);
        optimise(module, final_pipeline);
        if (descriptor.lanes > 1) sink_addresses(*module.getFunction(name));
        if (descriptor.lanes > 1 && !host_.has_avx512()) {
            widen_masks(*module.getFunction(name), host_.register_lanes());
            optimise(module, "function(adce)");
        }
        if (request_.output == backend::Output::llvm_ir) {
            code_.bytes += ptx::ir_text(module);
            return;
        }
        ptx::Toolchain::Emitted emitted = emit(host_, module, has_matrix_products_);
        descriptor.stack_bytes = emitted.frame_bytes + pieces.stack_bytes;
        descriptor.zeroes_inputs = zeroes_inputs_;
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

    const backend::CompileJob& job_;
    const backend::CompileRequest& request_;
    const Host host_;
    ptx::Pieces pieces_;
    // Of the kernel at hand.
    Layout layout_{};
    bool zeroes_inputs_ = false, has_matrix_products_ = false;

    backend::Code code_;
    std::vector<std::string> objects_;
    std::vector<std::pair<std::string, Descriptor>> descriptors_;
};

}  // namespace

backend::Code generate(const backend::CompileJob& job) {
    Generator generator(job);
    for (const std::string& source : job.request.kernel_sources) generator.add(generator.lower(source));
    return generator.take();
}

ptx::CompiledPiece generate_piece(const backend::TargetName& target, Module& piece) {
    const Host host(target);
    host.toolchain().optimise(piece, final_pipeline);
    ptx::Toolchain::Emitted emitted = emit(host, piece);
    return {std::move(emitted.bytes), emitted.frame_bytes};
}

}  // namespace zluda::cpu
