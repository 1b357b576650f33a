#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/MDBuilder.h>

#include "hip_backend/codegen/job.h"
#include "support/bits.h"

namespace zluda::hip {
namespace {

using namespace llvm;
using ptx::HiddenArguments;
using ptx::Primitive;

class Queries {
public:
    Queries(const Job& job, CallInst& call) : job_(job), call_(call), builder_(&call) {}

    Value* answer(Primitive primitive) {
        constexpr Intrinsic::ID thread_ids[] = {Intrinsic::amdgcn_workitem_id_x, Intrinsic::amdgcn_workitem_id_y,
                                                Intrinsic::amdgcn_workitem_id_z};
        switch (primitive) {
        case Primitive::thread_id: return builder_.CreateIntrinsic(thread_ids[axis()], {});
        case Primitive::block_size: return block_size();
        case Primitive::block_id: return block_id();
        case Primitive::grid_size: return size(offsetof(HiddenArguments, grid), axis() ? 65535 : INT32_MAX);
        case Primitive::thread_index: return thread_index();
        case Primitive::multiprocessor:
            return builder_.CreateURem(linear(Primitive::block_id, Primitive::grid_size),
                                       word(offsetof(HiddenArguments, multiprocessors)));
        case Primitive::parameters: return argument_block(0);
        case Primitive::hidden_arguments: return argument_block(arguments_offset(job_.facts.parameter_bytes));
        case Primitive::shared_base: return ConstantPointerNull::get(builder_.getPtrTy(ptx::space::shared));
        case Primitive::is_local: return lies_in(Intrinsic::amdgcn_is_private);
        default: return job_.form.spills ? lies_in_spill() : lies_in(Intrinsic::amdgcn_is_shared);
        }
    }

private:
    unsigned axis() const { return cast<ConstantInt>(call_.getArgOperand(0))->getZExtValue(); }
    Value* word(size_t offset) { return load_argument(builder_, builder_.getInt32Ty(), offset); }

    Value* size(size_t offset, uint32_t most) {
        auto* load = cast<LoadInst>(word(offset + 4 * axis()));
        load->setMetadata(LLVMContext::MD_range,
                          MDBuilder(load->getContext()).createRange(APInt(32, 1), APInt(32, most + 1)));
        return load;
    }

    Value* block_size() {
        if (const unsigned known = job_.form.block[axis()]) return builder_.getInt32(known);
        return size(offsetof(HiddenArguments, block), job_.facts.max_threads);
    }

    Value* block_id() {
        constexpr Intrinsic::ID ids[] = {Intrinsic::amdgcn_workgroup_id_x, Intrinsic::amdgcn_workgroup_id_y,
                                         Intrinsic::amdgcn_workgroup_id_z};
        CallInst* id = builder_.CreateIntrinsic(ids[axis()], {});
        id->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, axis() ? 65535 : INT32_MAX)));
        return job_.form.in_parts ? builder_.CreateAdd(id, word(offsetof(HiddenArguments, first_block) + 4 * axis()))
                                  : id;
    }

    Value* linear(Primitive id, Primitive size) {
        const auto along = [&](Primitive primitive, unsigned axis) {
            return call_primitive(builder_, primitive, {builder_.getInt32(axis)});
        };
        Value* index = along(id, 2);
        for (const unsigned axis : {1, 0})
            index = builder_.CreateAdd(builder_.CreateMul(index, along(size, axis)), along(id, axis));
        return index;
    }

    /// Most uses want only the low bits, which are the lane's place in its wave.
    Value* thread_index() {
        Value* all = builder_.getInt32(~0U);
        Value* lane = builder_.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_lo, {all, builder_.getInt32(0)});
        if (job_.target.wave_size() == 64) lane = builder_.CreateIntrinsic(Intrinsic::amdgcn_mbcnt_hi, {all, lane});
        cast<CallInst>(lane)->addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, job_.target.wave_size())));
        Value* wave = builder_.CreateAnd(linear(Primitive::thread_id, Primitive::block_size),
                                         ptx::max_block_threads - job_.target.wave_size());
        return builder_.CreateOr(wave, lane, "", true);
    }

    /// A called function finds the kernel's argument just before the hidden ones that HIP appends.
    Value* argument_block(int64_t offset) {
        if (call_.getFunction() == job_.kernel)
            return builder_.CreateConstInBoundsGEP1_64(builder_.getInt8Ty(), job_.kernel->getArg(0), offset);
        const auto bytes =
            static_cast<int64_t>(align_up(arguments_offset(job_.facts.parameter_bytes) + sizeof(Arguments), 8));
        return builder_.CreatePtrAdd(builder_.CreateIntrinsic(Intrinsic::amdgcn_implicitarg_ptr, {}),
                                     builder_.getInt64(offset - bytes));
    }

    Value* lies_in(Intrinsic::ID test) {
        Value* pointer = builder_.CreateIntToPtr(call_.getArgOperand(0), builder_.getPtrTy());
        return builder_.CreateZExt(builder_.CreateIntrinsic(test, {pointer}), builder_.getInt32Ty());
    }

    Value* lies_in_spill() {
        Value* offset = builder_.CreateSub(call_.getArgOperand(0),
                                           builder_.CreatePtrToInt(spill_base(builder_), builder_.getInt64Ty()));
        return builder_.CreateZExt(builder_.CreateICmpULT(offset, builder_.getInt64(ptx::max_shared_bytes)),
                                   builder_.getInt32Ty());
    }

    const Job& job_;
    CallInst& call_;
    IRBuilder<> builder_;
};

void replace(CallInst* call, Value* value) {
    call->replaceAllUsesWith(value);
    call->eraseFromParent();
}

}  // namespace

Value* load_argument(IRBuilder<>& builder, Type* type, size_t offset) {
    Value* place = builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(),
                                                      call_primitive(builder, Primitive::hidden_arguments), offset);
    LoadInst* load = builder.CreateLoad(type, place);
    for (const unsigned kind : {LLVMContext::MD_invariant_load, LLVMContext::MD_noundef})
        load->setMetadata(kind, MDNode::get(builder.getContext(), {}));
    return load;
}

void lower_queries(Job& job) {
    // An answer may ask questions that come later in this list.
    for (const Primitive primitive :
         {Primitive::is_shared, Primitive::is_local, Primitive::multiprocessor, Primitive::thread_index,
          Primitive::thread_id, Primitive::block_id, Primitive::block_size, Primitive::grid_size,
          Primitive::shared_base, Primitive::parameters, Primitive::hidden_arguments}) {
        for (CallInst* call : job.calls_of(primitive)) replace(call, Queries(job, *call).answer(primitive));
    }
    const std::pair<const char*, unsigned> constants[] = {{"zluda.hip.wave_size", job.target.wave_size()},
                                                          {"zluda.hip.generation", job.target.generation},
                                                          {"zluda.hip.flushes", job.flushes},
                                                          {"zluda.hip.has_messages", job.facts.uses_messages}};
    for (const auto& [name, value] : constants) {
        for (CallInst* call : job.calls_of(name)) replace(call, ConstantInt::get(call->getType(), value));
    }
}

}  // namespace zluda::hip
