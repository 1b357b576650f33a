#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "hip_backend/codegen/meetings.h"
#include "ptx/lower/lower.h"
#include "support/error.h"

extern "C" const char zluda_hip_library[], zluda_hip_library_end[];

namespace zluda::hip {
namespace {

using namespace llvm;
using ptx::Primitive;

std::unique_ptr<Module> load_library(const Module& user) {
    const StringRef bitcode(zluda_hip_library, zluda_hip_library_end - zluda_hip_library);
    std::unique_ptr<Module> library = cantFail(parseBitcodeFile({bitcode, "AMDGPU library"}, user.getContext()));
    library->setTargetTriple(user.getTargetTriple());
    library->setDataLayout(user.getDataLayout());
    while (!library->named_metadata_empty()) library->eraseNamedMetadata(&*library->named_metadata_begin());
    for (GlobalVariable& variable : make_early_inc_range(library->globals())) variable.eraseFromParent();
    for (Function& function : *library) {
        if (function.isIntrinsic()) continue;
        function.setAttributes({});
        function.setDoesNotThrow();
        function.setVisibility(Function::DefaultVisibility);
        if (function.getName().starts_with("zluda.hip.")) function.setDoesNotAccessMemory();
        if (function.isDeclaration()) continue;
        function.setConvergent();
        function.addFnAttr(Attribute::AlwaysInline);
        for (Instruction& instruction : instructions(function)) {
            if (auto* call = dyn_cast<CallInst>(&instruction)) call->setAttributes({});
        }
    }
    return library;
}

void redirect(const Job& job, CallInst& call, StringRef name) { call.setCalledFunction(library_function(job, name)); }

/// The constant in a source lane of the form `lane ^ constant`.
Value* butterfly_distance(Value* source) {
    using namespace PatternMatch;
    Value *thread = nullptr, *distance = nullptr;
    const auto is_small = m_CombineAnd(m_SpecificInt_ICMP(ICmpInst::ICMP_ULT, APInt(32, 32)), m_Value(distance));
    const bool matches = match(source, m_Xor(m_And(m_Value(thread), m_SpecificInt(31)), is_small));
    return matches && ptx::primitive_of(thread) == Primitive::thread_index ? distance : nullptr;
}

void use_matrix_cores(const Job& job, CallInst& call) {
    const std::string operation = call.getCalledOperand()->getName().split('_').second.str();
    if (Function* wmma = job.module.getFunction("zluda_hip_" + operation); wmma && job.target.has_wmma()) {
        call.setCalledFunction(wmma);
    } else if (Function* mfma = job.module.getFunction("zluda_hip_try_" + operation); mfma && job.target.has_mfma()) {
        IRBuilder<> builder(&call);
        Value* declined = builder.CreateIsNull(builder.CreateCall(mfma, SmallVector<Value*>(call.args())));
        call.moveBefore(SplitBlockAndInsertIfThen(declined, &call, false)->getIterator());
    }
}

}  // namespace

std::vector<Instruction*> Job::find(function_ref<bool(const Instruction&)> matches) const {
    std::vector<Instruction*> found;
    for (Function& function : module) {
        for (Instruction& instruction : instructions(function)) {
            if (matches(instruction)) found.push_back(&instruction);
        }
    }
    return found;
}

std::vector<CallInst*> Job::calls_of(StringRef function) const {
    std::vector<CallInst*> calls;
    if (Function* callee = module.getFunction(function)) {
        for (User* user : callee->users()) calls.push_back(cast<CallInst>(user));
    }
    return calls;
}

std::vector<CallInst*> Job::calls_of(Primitive primitive) const {
    return calls_of(ptx::declare_primitive(module, primitive)->getName());
}

void link_libraries(Job& job) {
    if (Linker::linkModules(job.module, load_library(job.module)))
        fail(Status::internal, "the AMDGPU library could not be linked");
    ptx::link_device_library(job.module);
    for (Function& function : job.module) {
        if (const auto primitive = ptx::primitive_of(&function)) ptx::declare_primitive(job.module, *primitive);
        // The overrides have been put in place of the portable functions by now.
        if (!function.isDeclaration() && function.getName().starts_with("zluda_") &&
            !function.getName().starts_with("zluda_hip_")) {
            function.setLinkage(Function::InternalLinkage);
        }
    }
}

void drop_unused_library(Job& job) {
    for (Function& function : job.module) {
        if (!function.isDeclaration() && &function != job.kernel) function.setLinkage(Function::InternalLinkage);
    }
    job.target.toolchain.optimise(job.module, "always-inline,globaldce");
}

Function* library_function(const Job& job, StringRef name) {
    Function* function = job.module.getFunction(("zluda_hip_" + name).str());
    if (!function) fail(Status::internal, "the AMDGPU library has no {}", name.str());
    return function;
}

void lower_to_lockstep(Job& job) {
    for (Instruction* instruction : job.find(is_matrix_call)) use_matrix_cores(job, *cast<CallInst>(instruction));
    for (CallInst* call : job.calls_of(Primitive::shuffle)) {
        Value* distance = butterfly_distance(call->getArgOperand(2));
        if (distance) call->setArgOperand(2, distance);
        redirect(job, *call, distance ? "butterfly" : "shuffle");
    }
    for (const Primitive primitive :
         {Primitive::clock, Primitive::time, Primitive::barrier, Primitive::barrier_count, Primitive::warp_sync,
          Primitive::ballot, Primitive::active_lanes, Primitive::yield}) {
        for (CallInst* call : job.calls_of(primitive))
            redirect(job, *call, call->getCalledFunction()->getName().split('.').second);
    }
}

}  // namespace zluda::hip
