#include <llvm/IR/InstIterator.h>
#include <llvm/IR/MDBuilder.h>

#include <cstddef>

#include "cpu_backend/checks/abi.h"
#include "cpu_backend/codegen/block_access.h"
#include "cpu_backend/codegen/primitives.h"
#include "ptx/lower/primitives.h"
#include "ptx/passes/calls.h"

namespace zluda::cpu {
namespace {

using namespace llvm;
using ptx::Primitive;

class Queries : IRBuilder<> {
public:
    Queries(Function& function, const Layout& layout, uint32_t parameter_bytes)
        : IRBuilder(function.getContext()), function_(function), layout_(layout), parameter_bytes_(parameter_bytes) {}

    /// Null if the primitive is not a query.
    Value* answer(CallInst& call, Primitive primitive) {
        const auto dimension = [&] { return cast<ConstantInt>(call.getArgOperand(0))->getZExtValue(); };
        // At the entry, they are computed once and are plainly invariant in every loop.
        SetInsertPointPastAllocas(&function_);
        switch (primitive) {
        case Primitive::thread_id: return thread_id(dimension());
        case Primitive::block_size: return block_size(dimension());
        case Primitive::block_id: return number(offsetof(Block, id) + 4 * dimension(), 0, grid_limit(dimension()));
        case Primitive::grid_size:
            return number(offsetof(Block, hidden.grid) + 4 * dimension(), 1, grid_limit(dimension()) + 1);
        case Primitive::thread_index: return thread_of(function_);
        case Primitive::multiprocessor: return field(getInt32Ty(), offsetof(Block, multiprocessor));
        case Primitive::parameters: return pointer(call.getType(), offsetof(Block, parameters), parameter_bytes_, 64);
        case Primitive::shared_base:
            return pointer(call.getType(), offsetof(Block, shared), ptx::max_shared_bytes, 1024);
        case Primitive::hidden_arguments:
            return CreateAddrSpaceCast(block_field(*this, offsetof(Block, hidden)), call.getType());
        default: break;
        }
        SetInsertPoint(&call);
        switch (primitive) {
        case Primitive::is_shared:
            return is_within(call, offsetof(Block, shared), getInt64(checks::max_shared_extent + 1));
        case Primitive::is_local:
            return is_within(call, offsetof(Block, stacks), field(getInt64Ty(), offsetof(Block, stacks_bytes)));
        case Primitive::clock:
        case Primitive::time: return call_service(*this, service::time, getInt64Ty());
        default: return nullptr;
        }
    }

private:
    static uint32_t grid_limit(unsigned dimension) { return dimension == 0 ? INT32_MAX : UINT16_MAX; }

    LoadInst* field(Type* type, size_t offset) { return load_unchanging(*this, type, block_field(*this, offset)); }

    Value* in_range(LoadInst* load, uint32_t low, uint32_t end) {
        load->setMetadata(LLVMContext::MD_range, MDBuilder(getContext()).createRange(APInt(32, low), APInt(32, end)));
        return load;
    }
    Value* number(size_t offset, uint32_t low, uint32_t end) { return in_range(field(getInt32Ty(), offset), low, end); }

    Value* pointer(Type* type, size_t offset, uint64_t bytes, uint64_t alignment) {
        LoadInst* load = field(type, offset);
        const auto node = [&](uint64_t value) {
            return MDNode::get(getContext(), ConstantAsMetadata::get(getInt64(value)));
        };
        load->setMetadata(LLVMContext::MD_align, node(alignment));
        load->setMetadata(LLVMContext::MD_dereferenceable, node(bytes));
        return load;
    }

    Value* is_within(CallInst& call, size_t start, Value* bytes) {
        return CreateZExt(CreateICmpULT(CreateSub(call.getArgOperand(0), field(getInt64Ty(), start)), bytes),
                          getInt32Ty());
    }

    Value* block_size(unsigned dimension) {
        if (const uint32_t exact = layout_.exact_size(dimension)) return getInt32(exact);
        Value* size = number(offsetof(Block, hidden.block) + 4 * dimension, 1, ptx::max_block_threads + 1);
        return dimension == 0 && layout_.row ? CreateAnd(size, -uint32_t{layout_.row}) : size;
    }

    /// Written so that the vectoriser sees what the threads of a row have in common.
    Value* thread_id(unsigned dimension) {
        Value* thread = thread_of(function_);
        if (layout_.exact_size(dimension) == 1) return getInt32(0);
        if (layout_.flat) return thread;
        const uint32_t row = std::max<uint32_t>(layout_.row, 1);
        Value* in_row = CreateAnd(thread, row - 1);
        if (dimension == 0 && layout_.exact_size(0) == row) return in_row;
        Value* table = block_field(*this, offsetof(Block, thread_id) + dimension * sizeof(Block::thread_id[0]));
        Value* entry = CreateGEP(getInt32Ty(), table, CreateAnd(thread, -row));
        const uint32_t exact = layout_.exact_size(dimension);
        Value* first = in_range(load_unchanging(*this, getInt32Ty(), entry), 0, exact ? exact : ptx::max_block_threads);
        return dimension == 0 ? CreateAdd(CreateAnd(first, -row), in_row) : first;
    }

    Function& function_;
    const Layout& layout_;
    uint32_t parameter_bytes_;
};

}  // namespace

void lower_queries(Module& module, const Layout& layout, uint32_t parameter_bytes) {
    LLVMContext& context = module.getContext();
    ptx::append_parameters(module, {PointerType::get(context, 0), Type::getInt32Ty(context)});
    for (Function& function : module) {
        if (function.isDeclaration()) continue;
        function.removeFnAttr(Attribute::Memory);
        function.removeFnAttr(Attribute::Speculatable);
        block_of(function)->addAttr(Attribute::getWithDereferenceableBytes(context, sizeof(Block)));
        block_of(function)->addAttr(Attribute::getWithAlignment(context, Align(alignof(Block))));
        thread_of(function)->addAttr(
            Attribute::get(context, Attribute::Range, ConstantRange(APInt(32, 0), APInt(32, layout.max_threads()))));
        Queries queries(function, layout, parameter_bytes);
        for (Instruction& instruction : make_early_inc_range(instructions(function))) {
            auto* load = dyn_cast<LoadInst>(&instruction);
            if (load && load->getPointerAddressSpace() == ptx::space::arguments) {
                load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(context, {}));
            }
            const auto primitive = ptx::primitive_of(&instruction);
            if (Value* value = primitive ? queries.answer(cast<CallInst>(instruction), *primitive) : nullptr) {
                instruction.replaceAllUsesWith(value);
                instruction.eraseFromParent();
            }
        }
    }
}

}  // namespace zluda::cpu
