#include "ptx/lower/lower.h"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/TargetParser/Triple.h>

#include "ptx/lower/cleanup.h"
#include "ptx/lower/kernel.h"
#include "support/wire.h"

extern "C" const char zluda_device_library[], zluda_device_library_end[];

namespace zluda::ptx {
namespace {

void verify(const llvm::Module& module, std::string_view kernel) {
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module, &stream))
        fail(Status::internal, "the IR of kernel {} is malformed: {}", kernel, problems);
}

std::unique_ptr<llvm::Module> load_device_library(const llvm::Module& user) {
    const llvm::StringRef bitcode(zluda_device_library, zluda_device_library_end - zluda_device_library);
    auto library = llvm::cantFail(llvm::getLazyBitcodeModule({bitcode, "device library"}, user.getContext()));
    llvm::cantFail(library->materializeMetadata());
    library->setTargetTriple(user.getTargetTriple());
    library->setDataLayout(user.getDataLayout());
    while (!library->named_metadata_empty()) library->eraseNamedMetadata(&*library->named_metadata_begin());
    return library;
}

/// Removes what clang said about the target for which the library was compiled.
void make_neutral(llvm::Function& function) {
    const bool stays_apart = function.hasFnAttribute(llvm::Attribute::NoInline);
    const bool never_returns = function.doesNotReturn();
    function.setAttributes({});
    function.setDoesNotThrow();
    function.setConvergent();
    function.addFnAttr(stays_apart ? llvm::Attribute::NoInline : llvm::Attribute::AlwaysInline);
    if (never_returns) function.setDoesNotReturn();
    function.setVisibility(llvm::Function::DefaultVisibility);
    function.setLinkage(llvm::Function::InternalLinkage);
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
        auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
        if (call && call->getIntrinsicID() == llvm::Intrinsic::not_intrinsic) call->setAttributes({});
    }
}

LoweredKernel translate(llvm::LLVMContext& context, std::string_view source, bool with_lines,
                        std::vector<SharedVariable>* separated) {
    const auto parts = wire::decode<KernelSource>(source);
    if (parts.version != KernelSource::current_version) {
        fail(Status::invalid_image, "the kernel's source has version {}, not {}", parts.version,
             KernelSource::current_version);
    }
    LoweredKernel kernel{{new llvm::Module("kernel", context), {}}};
    llvm::Module& module = *kernel.module;
    module.setDataLayout(neutral_data_layout);
    kernel.facts = KernelTranslation(module, parts, with_lines, separated).run();
    for (llvm::Function& function : module) {
        if (!function.isDeclaration()) clean_up(function);
    }
    for (llvm::Function& function : llvm::make_early_inc_range(module)) {
        if (function.isDeclaration() && function.use_empty()) function.eraseFromParent();
    }
    verify(module, kernel.facts.name);
    return kernel;
}

}  // namespace

void ModuleDeleter::operator()(llvm::Module* module) const { delete module; }

LoweredKernel lower(llvm::LLVMContext& context, std::string_view source, bool with_lines) {
    return translate(context, source, with_lines, nullptr);
}

SeparatedKernel lower_separated(llvm::LLVMContext& context, std::string_view source) {
    SeparatedKernel result;
    result.kernel = translate(context, source, true, &result.shared);
    return result;
}

void link_device_library(llvm::Module& module) {
    const auto is_wanted = [](const llvm::Function& each) {
        return each.isDeclaration() && each.getName().starts_with("zluda_");
    };
    if (llvm::none_of(module, is_wanted)) return;
    auto library = load_device_library(module);

    // The linker lets only an external definition stand in for the library's.
    std::vector<std::pair<llvm::Function*, llvm::Function::LinkageTypes>> own;
    for (llvm::Function& function : module) {
        if (!function.isDeclaration()) own.emplace_back(&function, function.getLinkage());
        llvm::Function* counterpart = library->getFunction(function.getName());
        if (!counterpart || !function.getName().starts_with("zluda_")) continue;
        if (counterpart->getFunctionType() != function.getFunctionType()) {
            fail(Status::internal, "the device library's {} has another type", function.getName().str());
        }
        function.setLinkage(llvm::Function::ExternalLinkage);
    }
    if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded)) {
        fail(Status::internal, "the device library could not be linked");
    }

    for (llvm::Function& function : module) {
        const auto known = llvm::find_if(own, [&](const auto& each) { return each.first == &function; });
        if (known != own.end()) {
            function.setLinkage(known->second);
        } else if (!function.isDeclaration()) {
            make_neutral(function);
        } else if (const auto primitive = primitive_of(&function)) {
            declare_primitive(module, *primitive);
        } else if (is_wanted(function)) {
            fail(Status::internal, "the device library has no {}", function.getName().str());
        }
    }
}

}  // namespace zluda::ptx
