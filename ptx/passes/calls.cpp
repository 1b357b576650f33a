#include "ptx/passes/calls.h"

#include <llvm/ADT/SCCIterator.h>
#include <llvm/Analysis/CallGraph.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace zluda::ptx {

using namespace llvm;

FunctionSet functions_reaching(const Module& module, function_ref<bool(const Instruction&)> matches) {
    FunctionSet found;
    SmallVector<const Function*> pending;
    for (const Function& function : module) {
        if (any_of(instructions(function), matches) && found.insert(&function).second) pending.push_back(&function);
    }
    while (!pending.empty()) {
        for (const User* user : pending.pop_back_val()->users()) {
            const auto* call = dyn_cast<CallBase>(user);
            if (call && found.insert(call->getFunction()).second) pending.push_back(call->getFunction());
        }
    }
    return found;
}

FunctionSet recursive_functions(Module& module) {
    FunctionSet found;
    CallGraph graph(module);
    // The search starts outside the module, from where an internal kernel cannot be reached.
    for (Function& function : module) graph.getExternalCallingNode()->addCalledFunction(nullptr, graph[&function]);
    for (auto component = scc_begin(&graph); !component.isAtEnd(); ++component) {
        if (!component.hasCycle()) continue;
        for (const CallGraphNode* node : *component) {
            if (node->getFunction()) found.insert(node->getFunction());
        }
    }
    return found;
}

uint32_t local_bytes_of(const Module& module) {
    uint64_t bytes = 0;
    for (const Function& function : module) {
        for (const Instruction& instruction : instructions(function)) {
            const auto* variable = dyn_cast<AllocaInst>(&instruction);
            if (variable) bytes += variable->getAllocationSize(module.getDataLayout()).value_or(TypeSize::getZero());
        }
    }
    return std::min<uint64_t>(bytes, UINT32_MAX);
}

void append_parameters(Module& module, ArrayRef<Type*> types) {
    SmallVector<std::pair<Function*, Function*>> replacements;
    for (Function& old : module) {
        if (!old.isDeclaration()) replacements.emplace_back(&old, nullptr);
    }
    for (auto& [old, extended] : replacements) {
        SmallVector<Type*> parameters(old->getFunctionType()->params());
        parameters.append(types.begin(), types.end());
        auto* type = FunctionType::get(old->getReturnType(), parameters, false);
        extended = Function::Create(type, old->getLinkage(), old->getAddressSpace(), "", &module);
        extended->copyAttributesFrom(old);
        extended->copyMetadata(old, 0);
        extended->takeName(old);
        extended->splice(extended->begin(), old);
        for (Argument& argument : old->args()) argument.replaceAllUsesWith(extended->getArg(argument.getArgNo()));
    }
    for (auto& [old, extended] : replacements) {
        for (User* user : make_early_inc_range(old->users())) {
            auto* call = cast<CallInst>(user);
            SmallVector<Value*> arguments(call->args());
            Function* caller = call->getFunction();
            for (Argument& added : drop_begin(caller->args(), caller->arg_size() - types.size()))
                arguments.push_back(&added);
            CallInst* replacement = CallInst::Create(extended, arguments, "", call->getIterator());
            replacement->setCallingConv(call->getCallingConv());
            replacement->setAttributes(call->getAttributes());
            replacement->setDebugLoc(call->getDebugLoc());
            call->replaceAllUsesWith(replacement);
            call->eraseFromParent();
        }
        old->eraseFromParent();
    }
}

bool reports_fault(const llvm::Function& function) {
    return llvm::is_contained({"zluda_trap", "zluda_stack_overflow", "zluda_fail_assertion"}, function.getName());
}

}  // namespace zluda::ptx
