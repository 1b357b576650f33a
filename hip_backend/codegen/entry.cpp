#include <llvm/ADT/StringExtras.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "hip_backend/codegen/job.h"
#include "ptx/passes/calls.h"

namespace zluda::hip {
namespace {

using namespace llvm;

bool is_exit(const Instruction& instruction) { return ptx::primitive_of(&instruction) == ptx::Primitive::exit; }

/// Replaces `place` and what follows it with a return.
void return_at(Instruction& place) {
    BasicBlock* block = place.getParent();
    changeToUnreachable(&place);
    block->getTerminator()->eraseFromParent();
    Function& function = *block->getParent();
    Type* type = function.getReturnType();
    ReturnInst::Create(function.getContext(), type->isVoidTy() ? nullptr : Constant::getNullValue(type), block);
    function.removeFnAttr(Attribute::NoReturn);
}

/// Each function that the kernel reaches gets a pointer to a flag, which an exit sets and every caller looks at.
void unwind_exits(Job& job) {
    IRBuilder<> builder(job.module.getContext());
    ptx::append_parameters(job.module, {builder.getPtrTy(ptx::space::local)});
    const auto flag = [](Instruction* user) { return &*std::prev(user->getFunction()->arg_end()); };
    const ptx::FunctionSet exiting = ptx::functions_reaching(job.module, is_exit);
    for (Instruction* call : job.find([&](const Instruction& instruction) {
             return isa<CallInst>(instruction) && exiting.contains(cast<CallInst>(instruction).getCalledFunction());
         })) {
        builder.SetInsertPoint(call->getNextNode());
        Instruction* next = call->getNextNode();
        return_at(*SplitBlockAndInsertIfThen(builder.CreateLoad(builder.getInt1Ty(), flag(call)), next, true));
    }
    for (Instruction* exit : job.find(is_exit)) IRBuilder<>(exit).CreateStore(builder.getTrue(), flag(exit));
}

}  // namespace

void make_entry(Job& job) {
    Module& module = job.module;
    const auto exits_deep = [](const Instruction& instruction) {
        return is_exit(instruction) && instruction.getFunction()->getName() != ptx::kernel_symbol;
    };
    if (!job.find(exits_deep).empty()) unwind_exits(job);
    for (Function& function : module) {
        for (BasicBlock& block : function) {
            if (const auto exit = find_if(block, is_exit); exit != block.end()) return_at(*exit);
        }
    }

    Function* thread = module.getFunction(ptx::kernel_symbol);
    IRBuilder<> builder(module.getContext());
    auto* type = FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(ptx::space::arguments)}, false);
    // It gets its own name last, when no function of the module or the libraries can still claim it.

    job.kernel = Function::Create(type, Function::ExternalLinkage, "", module);
    job.kernel->setCallingConv(CallingConv::AMDGPU_KERNEL);
    job.kernel->setVisibility(Function::ProtectedVisibility);
    job.kernel->setConvergent();
    job.kernel->setDoesNotThrow();
    Type* block = ArrayType::get(builder.getInt8Ty(), arguments_offset(job.facts.parameter_bytes) + sizeof(Arguments));
    job.kernel->addParamAttr(0, Attribute::getWithByRefType(module.getContext(), block));
    job.kernel->addParamAttr(0, Attribute::getWithAlignment(module.getContext(), Align(16)));
    job.kernel->splice(job.kernel->begin(), thread);
    if (!thread->arg_empty()) {
        builder.SetInsertPointPastAllocas(job.kernel);
        Value* exited = builder.CreateAlloca(builder.getInt1Ty());
        builder.CreateStore(builder.getFalse(), exited);
        thread->getArg(0)->replaceAllUsesWith(exited);
    }
    job.kernel->takeName(thread);
    thread->eraseFromParent();
}

void lower_aborts(Job& job) {
    for (CallInst* call : job.calls_of(ptx::Primitive::abort)) call->setCalledFunction(library_function(job, "abort"));
    for (Instruction* end : job.find([](const Instruction& each) { return isa<UnreachableInst>(each); })) {
        auto* call = dyn_cast_or_null<CallInst>(end->getPrevNode());
        if (!call) continue;
        call->removeFnAttr(Attribute::NoReturn);
        return_at(*end);
    }
}

void mark_functions(Job& job) {
    const unsigned* block = job.form.block;
    const unsigned threads = block[0] * block[1] * block[2];
    for (Function& function : job.module) {
        if (function.isDeclaration()) continue;
        function.addFnAttr("target-cpu", job.target.processor);
        function.addFnAttr("uniform-work-group-size", "true");
        function.addFnAttr("warn-stack-size", "0");
        if (job.flushes) function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
        function.addFnAttr("amdgpu-flat-work-group-size",
                           threads ? utostr(threads) + "," + utostr(threads) : "1," + utostr(job.facts.max_threads));
    }
    if (!job.form.spills) job.kernel->addFnAttr("amdgpu-lds-size", utostr(job.facts.static_shared_bytes));
    if (!threads) return;
    IRBuilder<> builder(job.module.getContext());
    const auto size = [&](unsigned axis) { return ConstantAsMetadata::get(builder.getInt32(block[axis])); };
    job.kernel->setMetadata("reqd_work_group_size", MDNode::get(builder.getContext(), {size(0), size(1), size(2)}));
}

void guard_stack(Job& job) {
    const auto check = [&](IRBuilder<>& builder, Value* start, Value* bytes) {
        Value* top = builder.CreateBinaryIntrinsic(Intrinsic::uadd_sat,
                                                   builder.CreatePtrToInt(start, builder.getInt32Ty()), bytes);
        builder.CreateCall(library_function(job, "check_stack"), {top});
        job.flags |= grows_stack;
        job.facts.uses_messages = true;
    };
    for (Instruction* instruction : job.find([](const Instruction& each) { return isa<AllocaInst>(each); })) {
        auto* variable = cast<AllocaInst>(instruction);
        if (variable->isStaticAlloca()) continue;
        IRBuilder<> builder(variable->getNextNode());
        const uint64_t each = job.module.getDataLayout().getTypeAllocSize(variable->getAllocatedType());
        Value* count = builder.CreateZExtOrTrunc(variable->getArraySize(), builder.getInt32Ty());
        check(builder, variable, builder.CreateMul(count, builder.getInt32(each)));
    }
    const ptx::FunctionSet recursive = ptx::recursive_functions(job.module);
    for (Function& function : job.module) {
        if (!recursive.contains(&function)) continue;
        IRBuilder<> builder(job.module.getContext());
        builder.SetInsertPointPastAllocas(&function);
        check(builder, builder.CreateAlloca(builder.getInt32Ty()), builder.getInt32(0));
    }
}

}  // namespace zluda::hip
