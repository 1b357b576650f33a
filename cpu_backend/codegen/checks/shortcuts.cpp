#include "cpu_backend/codegen/checks/shortcuts.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <cstddef>

#include "cpu_backend/codegen/block_access.h"
#include "ptx/lower/primitives.h"

namespace zluda::cpu::checks {

using namespace llvm;

namespace {

enum Argument : uint8_t { site_argument = 2, address_argument, origin_argument = 5 };

bool is_zero(const Value* value) { return isa<Constant>(value) && cast<Constant>(value)->isNullValue(); }

}  // namespace

CallInst* call_checker(IRBuilderBase& builder, const char* name, Value* site, ArrayRef<Value*> numbers) {
    Function& caller = *builder.GetInsertBlock()->getParent();
    Type* wide = builder.getInt64Ty();
    SmallVector<Value*> arguments{block_of(caller), thread_of(caller), site};
    for (Value* number : numbers)
        arguments.push_back(number->getType()->isPointerTy() ? builder.CreatePtrToInt(number, wide)
                                                             : builder.CreateZExt(number, wide));
    const auto types = map_to_vector(arguments, [](Value* argument) { return argument->getType(); });
    FunctionCallee callee = caller.getParent()->getOrInsertFunction(name, FunctionType::get(wide, types, false));
    cast<Function>(callee.getCallee())->addFnAttr(Attribute::NonLazyBind);
    cast<Function>(callee.getCallee())->setDoesNotThrow();
    return builder.CreateCall(callee, arguments);
}

ShortcutBuilder::ShortcutBuilder(Function& function, bool keeps_history, bool has_barriers)
    : IRBuilder(function.getContext()),
      function_(function),
      keeps_history_(keeps_history),
      has_barriers_(has_barriers) {
    SetInsertPoint(function.getEntryBlock().begin());
    shortcuts_ = load_unchanging(*this, getPtrTy(), block_field(*this, shortcuts_offset));
}

Value* ShortcutBuilder::field(size_t offset) { return CreatePtrAdd(shortcuts_, getInt64(offset)); }
Value* ShortcutBuilder::number_at(size_t offset) { return CreateLoad(getInt64Ty(), field(offset)); }

void ShortcutBuilder::set_last_access(Value* site) {
    if (has_barriers_)
        CreateStore(site, CreateGEP(getPtrTy(), field(offsetof(Shortcuts, last_access)), thread_of(function_)));
}

Value* ShortcutBuilder::is_stamped(Value* offset, uint32_t bytes) {
    Value* stamps = CreateGEP(getInt16Ty(), field(offsetof(Shortcuts, stamps)), offset);
    Value* for_all = number_at(offsetof(Shortcuts, time));
    Value* warp = CreateZExt(CreateUDiv(thread_of(function_), getInt32(ptx::warp_size)), getInt64Ty());
    Value* for_warp = CreateAdd(for_all, CreateAdd(warp, getInt64(1)));
    Value* all = getTrue();
    for (uint32_t word = 0; word < bytes / 4; ++word) {
        Value* stamp = CreateLoad(getInt64Ty(), CreateConstGEP1_32(getInt64Ty(), stamps, word));
        all = CreateAnd(CreateOr(CreateICmpEQ(stamp, for_all), CreateICmpEQ(stamp, for_warp)), all);
    }
    return all;
}

void ShortcutBuilder::add_to_access(CallInst& check, const Site& site) {
    const bool has_history = keeps_history_ && site.space == ptx::space::shared;
    if ((keeps_history_ && (site.flags & Site::strong)) || site.bytes > Shortcuts::longest_access) return;
    if (has_history && (site.alignment < 4 || site.bytes % 4)) return;

    BasicBlock* start = check.getParent();
    BasicBlock* slow = start->splitBasicBlock(&check);
    BasicBlock* done = slow->splitBasicBlock(check.getNextNode());
    start->getTerminator()->eraseFromParent();
    SetInsertPoint(start);
    SetCurrentDebugLocation(check.getDebugLoc());
    const auto require = [&](Value* condition) {
        auto* next = BasicBlock::Create(Context, "", &function_, slow);
        CreateCondBr(condition, next, slow, MDBuilder(Context).createLikelyBranchWeights());
        SetInsertPoint(next);
    };

    using Window = Shortcuts::Window;
    const size_t window = offsetof(Shortcuts, windows) + site.window * sizeof(Window);
    Value *address = check.getArgOperand(address_argument), *origin = check.getArgOperand(origin_argument);
    Value* first = number_at(window + offsetof(Window, start));
    require(CreateICmpUGE(address, first));
    require(CreateICmpULE(CreateAdd(address, getInt64(site.bytes - 1)), number_at(window + offsetof(Window, last))));
    if (site.alignment > 1) require(CreateIsNull(CreateAnd(address, site.alignment - 1)));
    if (!is_zero(origin)) require(CreateIsNull(origin));
    auto* quick = BasicBlock::Create(Context, "", &function_, slow);
    if (has_history) {
        Value* offset =
            CreateSub(address, load_unchanging(*this, getInt64Ty(), block_field(*this, offsetof(Block, shared))));
        if (site.flags & Site::reads) {
            auto* unstamped = BasicBlock::Create(Context, "", &function_, slow);
            CreateCondBr(is_stamped(offset, site.bytes), quick, unstamped);
            SetInsertPoint(unstamped);
        }
        const char* name = site.flags & Site::reads ? service::read_words : service::write_words;
        require(CreateIsNotNull(call_checker(*this, name, check.getArgOperand(site_argument), {offset})));
    } else if (keeps_history_) {
        Value* written = CreatePtrAdd(CreateLoad(getPtrTy(), field(window + offsetof(Window, written))),
                                      CreateAnd(CreateSub(address, first), number_at(window + offsetof(Window, mask))));
        if (site.flags & Site::reads) require(CreateIsNotNull(CreateLoad(getInt8Ty(), written)));
        if (site.flags & Site::writes)
            CreateAlignedStore(getInt(APInt::getSplat(8 * site.bytes, APInt(8, 1))), written, Align(1));
    }
    CreateBr(quick);
    SetInsertPoint(quick);
    if (site.space != ptx::space::arguments) set_last_access(check.getArgOperand(site_argument));
    CreateBr(done);

    if (check.use_empty()) return;
    SetInsertPoint(done->begin());
    PHINode* loaded_origin = CreatePHI(check.getType(), 2);
    check.replaceAllUsesWith(loaded_origin);
    loaded_origin->addIncoming(&check, slow);
    loaded_origin->addIncoming(getInt64(0), quick);
}

Value* ShortcutBuilder::origin_after(CallInst& shuffle) {
    SetInsertPoint(shuffle.getNextNode());
    return CreateLoad(getInt64Ty(),
                      CreateGEP(getPtrTy(), field(offsetof(Shortcuts, shuffled_origin)), thread_of(function_)));
}

void ShortcutBuilder::call_only_if(Value* condition, CallInst& call) {
    call.moveBefore(SplitBlockAndInsertIfThen(condition, &call, false, MDBuilder(Context).createUnlikelyBranchWeights())
                        ->getIterator());
}

void ShortcutBuilder::add_to_barrier(CallInst& approach, CallInst& barrier, CallInst* released) {
    SetInsertPoint(&approach);
    set_last_access(ConstantPointerNull::get(getPtrTy()));
    if (!released) return;
    Value* before = CreateLoad(getInt32Ty(), field(offsetof(Shortcuts, releases)));
    if (is_zero(barrier.getArgOperand(0))) {
        Value* latest = CreateLoad(getPtrTy(), field(offsetof(Shortcuts, latest_barrier)));
        call_only_if(CreateICmpNE(latest, approach.getArgOperand(site_argument)), approach);
    }
    SetInsertPoint(released);
    call_only_if(CreateICmpEQ(CreateLoad(getInt32Ty(), field(offsetof(Shortcuts, releases))), before), *released);
}

}  // namespace zluda::cpu::checks
