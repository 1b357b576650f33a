#include "cpu_backend/codegen/entry.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "cpu_backend/codegen/barriers/loops.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

/// Its parameters are the Block, the first group and the end.
Function* declare_entry(Module& module, const std::string& name) {
    LLVMContext& context = module.getContext();
    Type* number = Type::getInt32Ty(context);
    auto* type = FunctionType::get(Type::getVoidTy(context), {PointerType::get(context, 0), number, number}, false);
    // A function of the module may have that name.
    if (GlobalValue* other = module.getNamedValue(name)) other->setName(name + ".local");
    Function* entry = Function::Create(type, GlobalValue::ExternalLinkage, name, module);
    entry->setVisibility(GlobalValue::ProtectedVisibility);
    entry->addDereferenceableParamAttr(0, sizeof(Block));
    entry->addParamAttr(0, Attribute::getWithAlignment(context, Align(alignof(Block))));
    return entry;
}

}  // namespace

void add_entry(Function& group, const Descriptor& descriptor, const std::string& name) {
    Function* entry = declare_entry(*group.getParent(), name);
    LLVMContext& context = group.getContext();
    auto* start = BasicBlock::Create(context, "start", entry);
    auto* loop = BasicBlock::Create(context, "group", entry);
    auto* done = BasicBlock::Create(context, "done", entry);
    IRBuilder<> builder(start);
    builder.CreateBr(loop);
    builder.SetInsertPoint(loop);
    PHINode* index = builder.CreatePHI(builder.getInt32Ty(), 2);
    builder.CreateCall(&group, {entry->getArg(0), builder.CreateNUWMul(index, builder.getInt32(descriptor.lanes))});
    Value* next = builder.CreateNUWAdd(index, builder.getInt32(1));
    index->addIncoming(entry->getArg(1), start);
    index->addIncoming(next, loop);
    builder.CreateCondBr(descriptor.suspends ? builder.getFalse() : builder.CreateICmpULT(next, entry->getArg(2)), loop,
                         done);
    builder.SetInsertPoint(done);
    builder.CreateRetVoid();
    group.setLinkage(GlobalValue::InternalLinkage);
    if (group.hasOptNone()) return;
    group.removeFnAttr(Attribute::NoInline);
    group.addFnAttr(Attribute::AlwaysInline);
}

void add_entry_with_barriers(Function& group, unsigned lanes, const Layout& layout, const std::string& name) {
    loop_over_groups(group, *declare_entry(*group.getParent(), name), lanes, layout);
}

}  // namespace zluda::cpu
