// The CPU's pipeline: neutral IR to a function that runs the threads of a block, by the vector path where it can.
#include "cpu_backend/codegen/generate.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/disassemble.h"
#include "cpu_backend/codegen/host.h"
#include "cpu_backend/codegen/primitives.h"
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
constexpr const char* final_pipeline =
    "always-inline,globaldce,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(licm),"
    "early-cse<memssa>,adce,simplifycfg)";

/// The Entry: calls `group` with the first thread of each group.
void add_entry(Function& group, unsigned lanes, const std::string& name) {
    LLVMContext& context = group.getContext();
    IRBuilder<> builder(context);
    auto* type =
        FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(), builder.getInt32Ty(), builder.getInt32Ty()}, false);
    // A function of the module may have that name.
    if (GlobalValue* other = group.getParent()->getNamedValue(name)) other->setName(name + ".local");
    Function* entry = Function::Create(type, GlobalValue::ExternalLinkage, name, group.getParent());
    entry->setVisibility(GlobalValue::ProtectedVisibility);
    entry->addDereferenceableParamAttr(0, sizeof(Block));
    entry->addParamAttr(0, Attribute::getWithAlignment(context, Align(alignof(Block))));
    auto* start = BasicBlock::Create(context, "start", entry);
    auto* loop = BasicBlock::Create(context, "group", entry);
    auto* done = BasicBlock::Create(context, "done", entry);
    builder.SetInsertPoint(start);
    builder.CreateBr(loop);
    builder.SetInsertPoint(loop);
    PHINode* index = builder.CreatePHI(builder.getInt32Ty(), 2);
    builder.CreateCall(&group, {entry->getArg(0), builder.CreateNUWMul(index, builder.getInt32(lanes))});
    Value* next = builder.CreateNUWAdd(index, builder.getInt32(1));
    index->addIncoming(entry->getArg(1), start);
    index->addIncoming(next, loop);
    builder.CreateCondBr(builder.CreateICmpULT(next, entry->getArg(2)), loop, done);
    builder.SetInsertPoint(done);
    builder.CreateRetVoid();
    group.setLinkage(GlobalValue::InternalLinkage);
    group.removeFnAttr(Attribute::NoInline);
    group.addFnAttr(Attribute::AlwaysInline);
}

/// A kernel that suspends is entered once for each group, where a loop would only hoist values into more spills.
void drop_group_loop(Function& entry) {
    BasicBlock* loop = entry.getEntryBlock().getSingleSuccessor();
    cast<BranchInst>(loop->getTerminator())->setCondition(ConstantInt::getFalse(entry.getContext()));
}

class Generator {
public:
    explicit Generator(const backend::CompileRequest& request)
        : request_(request), host_(request.target), layout_(Layout::of(request.variant)) {}

    void add(ptx::LoweredKernel& kernel) {
        Module& module = *kernel.module;
        const std::string& name = kernel.facts.name;
        ptx::link_device_library(module);
        StripDebugInfo(module);
        host_.adopt(module);
        lower_queries(module, layout_, kernel.facts.parameter_bytes);
        host_.toolchain().optimise(module, tidy_pipeline);
        code_.kernels.push_back({.facts = kernel.facts, .local_bytes = ptx::local_bytes_of(module)});

        if (!host_.wants_scalar()) {
            const std::unique_ptr<Module> copy = CloneModule(module);
            const Vectorised result = vectorise(*copy, host_, layout_);
            for (const std::string& remark : result.remarks) code_.remarks.push_back(name + ": " + remark);
            if (result.function) return finish(*result.function, result.descriptor, name);
        }
        host_.toolchain().optimise(module, scalar_pipeline);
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
        code_.bytes = ptx::link_shared_object(objects_, {"--no-rosegment", "-znorelro", "-znow", "--eh-frame-hdr"});
        if (request_.output == backend::Output::assembly) code_.bytes = disassemble(code_.bytes);
        return std::move(code_);
    }

private:
    void finish(Function& group, Descriptor descriptor, const std::string& name) {
        Module& module = *group.getParent();
        lower_to_services(module);
        descriptor.grows_stack = guard_stacks(module, descriptor.lanes);
        relax_block_atomics(module);
        add_entry(group, descriptor.lanes, name);
        if (descriptor.suspends) drop_group_loop(*module.getFunction(name));
        host_.mark_functions(module);
        ptx::verify(module, "lowering for the CPU");
        host_.toolchain().optimise(module, final_pipeline);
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
