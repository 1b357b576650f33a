#include "ptx/lower/primitives.h"

#include <llvm/IR/InstrTypes.h>
#include <llvm/IR/Module.h>

#include <string_view>

namespace zluda::ptx {
namespace {

enum class Effect : uint8_t { pure, reads_time, exchanges, synchronizes, ends_thread };

struct Description {
    const char* symbol;
    std::string_view signature;
    Effect effect;
};

constexpr Description descriptions[] = {
#define X(name, signature, effect) {"zluda." #name, signature, Effect::effect},
    ZLUDA_PRIMITIVES(X)
#undef X
};

llvm::Type* type_of(char letter, llvm::LLVMContext& context) {
    switch (letter) {
    case 'i': return llvm::Type::getInt32Ty(context);
    case 'l': return llvm::Type::getInt64Ty(context);
    case 's': return llvm::PointerType::get(context, space::shared);
    case 'a': return llvm::PointerType::get(context, space::arguments);
    default: return llvm::Type::getVoidTy(context);
    }
}

void describe_effect(llvm::Function& function, Effect effect) {
    function.setDoesNotThrow();
    switch (effect) {
    case Effect::pure:
        function.setDoesNotAccessMemory();
        function.setSpeculatable();
        function.setWillReturn();
        function.setNoSync();
        break;
    case Effect::reads_time:
        function.setOnlyAccessesInaccessibleMemory();
        function.setWillReturn();
        break;
    case Effect::exchanges:
        // Not `willreturn`: an unused result must not remove a call that other lanes meet from another branch.
        function.setOnlyAccessesInaccessibleMemory();
        function.setConvergent();
        break;
    case Effect::synchronizes: function.setConvergent(); break;
    case Effect::ends_thread: function.setDoesNotReturn(); break;
    }
}

}  // namespace

llvm::Function* declare_primitive(llvm::Module& module, Primitive primitive) {
    const Description& description = descriptions[static_cast<size_t>(primitive)];
    llvm::SmallVector<llvm::Type*> arguments;
    for (const char letter : description.signature.substr(1)) arguments.push_back(type_of(letter, module.getContext()));
    auto* type = llvm::FunctionType::get(type_of(description.signature[0], module.getContext()), arguments, false);
    auto* function = llvm::cast<llvm::Function>(module.getOrInsertFunction(description.symbol, type).getCallee());
    function->setAttributes({});
    describe_effect(*function, description.effect);
    return function;
}

std::optional<Primitive> primitive_of(const llvm::Value* value) {
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(value)) value = call->getCalledOperand();
    const auto* function = llvm::dyn_cast<llvm::Function>(value);
    if (!function || !function->getName().starts_with("zluda.")) return std::nullopt;
    for (size_t index = 0; index < std::size(descriptions); ++index) {
        if (function->getName() == descriptions[index].symbol) return static_cast<Primitive>(index);
    }
    return std::nullopt;
}

}  // namespace zluda::ptx
