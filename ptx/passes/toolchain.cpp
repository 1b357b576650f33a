#include "ptx/passes/toolchain.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/PassRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "support/error.h"

namespace zluda::ptx {
namespace {

void register_targets() {
    [[maybe_unused]] static const bool done = [] {
        llvm::InitializeAllTargetInfos();
        llvm::InitializeAllTargets();
        llvm::InitializeAllTargetMCs();
        llvm::InitializeAllAsmPrinters();
        llvm::InitializeAllAsmParsers();
        const auto set = [](const char* name, const char* value) {
            llvm::cl::getRegisteredOptions()[name]->addOccurrence(0, name, value);
        };
        // Scheduling takes time with the square of the accesses that it may reorder.
        set("dag-maps-huge-region", "64");
        // GVN searches this many blocks for each load, and took most of the time in kernels with many branches.
        set("memdep-block-number-limit", "32");
        // It would move a long sum to its last use, and keep all the terms until then.
        set("instcombine-code-sinking", "false");
        return true;
    }();
}

struct Diagnostics final : llvm::DiagnosticHandler {
    std::string errors;
    uint64_t frame_bytes = 0;

    bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
        if (info.getSeverity() == llvm::DS_Error) {
            llvm::raw_string_ostream stream(errors);
            llvm::DiagnosticPrinterRawOStream printer(stream);
            if (!errors.empty()) stream << "; ";
            info.print(printer);
        } else if (const auto* frame = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(&info)) {
            frame_bytes += frame->getStackSize();
        }
        return true;
    }
};

struct FunctionStep final : llvm::FunctionPass {
    static inline char id = 0;
    void (*step)(llvm::Function&);

    explicit FunctionStep(void (*run)(llvm::Function&)) : FunctionPass(id), step(run) {}

    bool runOnFunction(llvm::Function& function) override {
        step(function);
        return true;
    }
};

struct CodeGeneratorPasses final : llvm::legacy::PassManager {
    Toolchain::Changes changes;

    explicit CodeGeneratorPasses(const Toolchain::Changes& wanted) : changes(wanted) {}
    void add(llvm::Pass* pass) override {
        const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
        if (info && llvm::is_contained(llvm::split(changes.omitted, ','), info->getPassArgument())) {
            delete pass;
            return;
        }
        if (changes.added && std::string_view(pass->getPassName()) == changes.before) {
            PassManager::add(new FunctionStep(std::exchange(changes.added, nullptr)));
        }
        PassManager::add(pass);
    }
};

}  // namespace

Toolchain::Toolchain(const std::string& triple, const std::string& processor, const std::string& features) {
    register_targets();
    const llvm::Triple parsed(triple);
    std::string problem;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(parsed, problem);
    if (!target) fail(Status::not_supported, "{}", problem);
    const std::unique_ptr<llvm::MCSubtargetInfo> generic(target->createMCSubtargetInfo(parsed, "", ""));
    if (!processor.empty() && !generic->isCPUStringValid(processor)) {
        fail(Status::not_supported, "LLVM knows no processor named '{}' for {}", processor, triple);
    }
    llvm::TargetOptions options;
    // PTX says where a product may be fused; lowering marks those places.
    options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
    machine_.reset(target->createTargetMachine(parsed, processor, features, options, llvm::Reloc::PIC_));
}

Toolchain::~Toolchain() = default;

void Toolchain::adopt(llvm::Module& module) const {
    module.setTargetTriple(machine_->getTargetTriple());
    module.setDataLayout(machine_->createDataLayout());
}

void Toolchain::optimise(llvm::Module& module, std::string_view pipeline) const {
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager components;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine_.get());
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
    llvm::ModulePassManager passes;
    if (llvm::Error error = builder.parsePassPipeline(passes, pipeline)) {
        fail(Status::internal, "bad pass pipeline: {}", llvm::toString(std::move(error)));
    }
    passes.run(module, modules);
}

Toolchain::Emitted Toolchain::emit(llvm::Module& module, Form form, const Changes& changes) const {
    auto handler = std::make_unique<Diagnostics>();
    const Diagnostics& diagnostics = *handler;
    module.getContext().setDiagnosticHandler(std::move(handler));

    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    CodeGeneratorPasses passes(changes);
    const auto type = form == Form::object ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile;
    if (machine_->addPassesToEmitFile(passes, stream, nullptr, type)) {
        fail(Status::not_supported, "LLVM cannot write that kind of file for this target");
    }
    for (const llvm::StringRef name : llvm::split(changes.omitted, ',')) {
        if (!name.empty() && !llvm::PassRegistry::getPassRegistry()->getPassInfo(name))
            fail(Status::internal, "LLVM has no pass named '{}'", name.str());
    }
    if (passes.changes.added) fail(Status::internal, "LLVM has no pass named '{}'", changes.before);
    passes.run(module);
    if (!diagnostics.errors.empty()) fail(Status::compiler_failed, "{}", diagnostics.errors);
    return {std::string(bytes), diagnostics.frame_bytes};
}

void verify(const llvm::Module& module, std::string_view stage) {
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module, &stream)) {
        fail(Status::compiler_failed, "invalid IR after {}: {}", stage, problems.substr(0, 2000));
    }
}

std::string ir_text(const llvm::Module& module) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module.print(stream, nullptr);
    return text;
}

}  // namespace zluda::ptx
