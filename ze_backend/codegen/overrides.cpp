#include "ze_backend/codegen/passes.h"

namespace zluda::ze {

void override_library(llvm::Module& module) {
    // OpenCL's bounds on these are within the PTX manual's, and the GPUs have an instruction for each.
    constexpr std::pair<const char*, const char*> builtins[] = {
        {"zluda_approximate_rsqrt_f32", "_Z17__spirv_ocl_rsqrtf"},
        {"zluda_approximate_ex2_f32", "_Z16__spirv_ocl_exp2f"},
        {"zluda_multiply_high_u64", "_Z20__spirv_ocl_u_mul_himm"},
    };
    for (const auto& [name, builtin] : builtins) {
        llvm::Function* function = module.getFunction(name);
        if (!function || !function->isDeclaration()) continue;
        function->setLinkage(llvm::GlobalValue::InternalLinkage);
        function->addFnAttr(llvm::Attribute::AlwaysInline);
        llvm::IRBuilder<> builder(llvm::BasicBlock::Create(module.getContext(), "", function));
        const llvm::SmallVector<llvm::Value*> arguments(llvm::make_pointer_range(function->args()));
        builder.CreateRet(call_pure_builtin(builder, builtin, function->getReturnType(), arguments));
    }
}

}  // namespace zluda::ze
