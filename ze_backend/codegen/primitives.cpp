#include "ptx/lower/primitives.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include <cstddef>

#include "ptx/passes/calls.h"
#include "ze_backend/codegen/passes.h"

namespace zluda::ze {
namespace {

using namespace llvm;
using ptx::HiddenArguments;
using ptx::Primitive;

/// Every function gets these after its own parameters.
enum Implicit : uint8_t { structure, shared_memory, counter, context_size };

/// SPIR-V's address test gives wrong answers on some drivers. A thread's private memory is all near this far from any
/// one of its variables.
constexpr uint64_t private_reach = 1 << 20;
/// There is no portable clock, so each reading advances a counter of the thread's. Waits for a time still end.
constexpr uint64_t ticks_per_reading = 100;

class Lowering : IRBuilder<> {
public:
    Lowering(Module& module, const ptx::KernelFacts& facts, Form form)
        : IRBuilder(module.getContext()), module_(module), facts_(facts), form_(form) {}

    void run() {
        Type* generic = getPtrTy(storage::generic);
        ptx::append_parameters(module_,
                               {generic, getPtrTy(form_.spills ? storage::global : storage::workgroup), generic});
        for (Function& function : module_) {
            if (function.isDeclaration()) continue;
            function.removeFnAttr(Attribute::Memory);
            function.removeFnAttr(Attribute::NoReturn);
            SmallVector<WeakVH> calls;
            for (Instruction& instruction : instructions(function)) {
                if (ptx::primitive_of(&instruction)) calls.emplace_back(&instruction);
            }
            for (Value* call : calls) {
                if (call) replace(*cast<CallInst>(call));
            }
        }
        add_entry(*module_.getFunction(ptx::kernel_symbol));
    }

private:
    Value* context(Implicit part) {
        Function& function = *GetInsertBlock()->getParent();
        return function.getArg(function.arg_size() - context_size + part);
    }
    Value* hidden(Type* type, size_t offset, Value* base = nullptr) {
        return CreateAlignedLoad(type, CreatePtrAdd(base ? base : context(structure), getInt64(offset)),
                                 Align(type->getScalarSizeInBits() / 8));
    }
    Value* builtin_id(const char* name, unsigned dimension) {
        return CreateTrunc(call_pure_builtin(*this, name, getInt64Ty(), getInt32(dimension)), getInt32Ty());
    }
    Value* thread_index() {
        return CreateAnd(builtin_id("_Z32__spirv_BuiltInLocalInvocationIdi", 0), ptx::max_block_threads - 1);
    }
    Value* group_id(unsigned dimension) { return builtin_id("_Z26__spirv_BuiltInWorkgroupIdi", dimension); }
    Value* grid_size(unsigned dimension) {
        return hidden(getInt32Ty(), offsetof(HiddenArguments, grid) + 4 * dimension);
    }
    Value* block_size(unsigned dimension) {
        return form_.flat && dimension > 0 ? getInt32(1)
                                           : hidden(getInt32Ty(), offsetof(HiddenArguments, block) + 4 * dimension);
    }

    /// Exact for numbers below 1024.
    Value* divide_by_size(Value* number, unsigned dimension) {
        return CreateLShr(CreateMul(number, hidden(getInt32Ty(), reciprocals_offset + 4 * dimension)), 20);
    }
    Value* thread_id(unsigned dimension) {
        if (form_.flat) return dimension == 0 ? thread_index() : getInt32(0);
        Value* number = thread_index();
        for (unsigned lower = 0; lower < dimension; ++lower) number = divide_by_size(number, lower);
        return dimension == 2 ? number
                              : CreateSub(number, CreateMul(divide_by_size(number, dimension), block_size(dimension)));
    }

    Value* block_id(unsigned dimension) {
        if (!form_.spills) return group_id(dimension);
        const auto wide = [&](Value* number) { return CreateZExt(number, getInt64Ty()); };
        const auto word = [&](unsigned index) {
            return wide(hidden(getInt32Ty(), offsetof(HiddenArguments, first_block) + 4 * index));
        };
        Value* number = CreateAdd(CreateOr(word(0), CreateShl(word(1), 32)), wide(group_id(0)));
        for (unsigned lower = 0; lower < dimension; ++lower) number = CreateUDiv(number, wide(grid_size(lower)));
        return CreateTrunc(CreateURem(number, wide(grid_size(dimension))), getInt32Ty());
    }

    Value* number_of(Value* pointer) {
        return CreatePtrToInt(CreateAddrSpaceCast(pointer, getPtrTy(storage::generic)), getInt64Ty());
    }
    Value* is_shared(Value* address) {
        Value* bytes = CreateAdd(hidden(getInt32Ty(), offsetof(HiddenArguments, dynamic_shared_bytes)),
                                 getInt32(facts_.static_shared_bytes));
        return CreateICmpULT(CreateSub(address, number_of(context(shared_memory))), CreateZExt(bytes, getInt64Ty()));
    }
    Value* is_local(Value* address) {
        Value* distance = CreateAdd(CreateSub(address, number_of(context(counter))), getInt64(private_reach));
        return CreateAnd(CreateICmpULT(distance, getInt64(2 * private_reach)), CreateNot(is_shared(address)));
    }

    Value* scope(Scope which) { return getInt32(static_cast<uint32_t>(which)); }
    Value* together(const char* name, Type* result, ArrayRef<Value*> arguments) {
        CallInst* call = call_builtin(*this, name, result, arguments);
        call->getCalledFunction()->setConvergent();
        if (!result->isVoidTy()) call->getCalledFunction()->setOnlyAccessesInaccessibleMemory();
        return call;
    }
    Value* barrier(Scope which) {
        return together("_Z22__spirv_ControlBarrieriii", getVoidTy(),
                        {scope(which), scope(which), getInt32(all_memory | sequential)});
    }
    Value* ballot(Value* truth) {
        Value* words = together("_Z29__spirv_GroupNonUniformBallotib", FixedVectorType::get(getInt32Ty(), 4),
                                {scope(Scope::subgroup), truth});
        return CreateExtractElement(words, getInt32(0));
    }

    Value* value_of(CallInst& call, Primitive primitive) {
        const auto operand = [&](unsigned index) { return call.getArgOperand(index); };
        const auto dimension = [&] { return cast<ConstantInt>(operand(0))->getZExtValue(); };
        switch (primitive) {
        case Primitive::thread_id: return thread_id(dimension());
        case Primitive::block_size: return block_size(dimension());
        case Primitive::block_id: return block_id(dimension());
        case Primitive::grid_size: return grid_size(dimension());
        case Primitive::thread_index: return thread_index();
        case Primitive::multiprocessor:
            return CreateURem(group_id(0), hidden(getInt32Ty(), offsetof(HiddenArguments, multiprocessors)));
        case Primitive::hidden_arguments: return context(structure);
        case Primitive::shared_base: return context(shared_memory);
        case Primitive::parameters:
            if (facts_.parameter_bytes <= max_inline_parameter_bytes)
                return CreatePtrAdd(context(structure), getInt64(parameters_offset));
            return CreateAddrSpaceCast(
                CreateIntToPtr(hidden(getInt64Ty(), parameters_offset), getPtrTy(storage::global)), call.getType());
        case Primitive::is_shared: return CreateZExt(is_shared(operand(0)), getInt32Ty());
        case Primitive::is_local: return CreateZExt(is_local(operand(0)), getInt32Ty());
        case Primitive::clock:
        case Primitive::time: {
            Value* now =
                CreateAdd(CreateAlignedLoad(getInt64Ty(), context(counter), Align(8)), getInt64(ticks_per_reading));
            CreateAlignedStore(now, context(counter), Align(8));
            return now;
        }
        case Primitive::barrier: return barrier(Scope::workgroup);
        case Primitive::warp_sync: return barrier(Scope::subgroup);
        case Primitive::shuffle:
            return together("_Z30__spirv_GroupNonUniformShuffleijj", getInt32Ty(),
                            {scope(Scope::subgroup), operand(1), operand(2)});
        case Primitive::ballot: return CreateAnd(ballot(CreateIsNotNull(operand(1))), operand(0));
        case Primitive::active_lanes: return ballot(getTrue());
        case Primitive::yield: return nullptr;
        default:
            fail(Status::internal, "{} should have been turned into rounds", call.getCalledFunction()->getName().str());
        }
    }

    void replace(CallInst& call) {
        const Primitive primitive = *ptx::primitive_of(&call);
        if (primitive == Primitive::exit || primitive == Primitive::abort) {
            // Only the kernel itself is left with these.
            BasicBlock* block = call.getParent();
            changeToUnreachable(&call);
            block->getTerminator()->eraseFromParent();
            SetInsertPoint(block);
            CreateRetVoid();
            return;
        }
        SetInsertPoint(&call);
        Value* value = value_of(call, primitive);
        if (!call.use_empty()) call.replaceAllUsesWith(value);
        call.eraseFromParent();
    }

    void add_entry(Function& thread) {
        // Drivers refuse a bare array.
        Type* contents = StructType::create({ArrayType::get(getInt64Ty(), structure_bytes(facts_.parameter_bytes) / 8)},
                                            format("arguments{}", structure_bytes(facts_.parameter_bytes)));
        auto* type = FunctionType::get(getVoidTy(), {getPtrTy(storage::function), getPtrTy(storage::workgroup)}, false);
        if (GlobalValue* other = module_.getNamedValue(facts_.name)) other->setName(facts_.name + ".local");
        Function* entry = Function::Create(type, GlobalValue::ExternalLinkage, facts_.name, module_);
        entry->setCallingConv(CallingConv::SPIR_KERNEL);
        entry->addParamAttr(0, Attribute::getWithByValType(getContext(), contents));
        entry->addParamAttr(0, Attribute::getWithAlignment(getContext(), Align(8)));
        entry->setConvergent();
        entry->setMetadata("intel_reqd_sub_group_size",
                           MDNode::get(getContext(), ConstantAsMetadata::get(getInt32(ptx::warp_size))));

        SetInsertPoint(BasicBlock::Create(getContext(), "start", entry));
        Value* count = CreateAlloca(getInt64Ty(), storage::function);
        CreateStore(getInt64(0), count);
        Value* arguments = CreateAddrSpaceCast(entry->getArg(0), getPtrTy(storage::generic));
        Value* shared = entry->getArg(1);
        if (form_.spills) {
            Value* stride =
                CreateZExt(hidden(getInt32Ty(), offsetof(HiddenArguments, spill_stride), arguments), getInt64Ty());
            Value* start = CreateIntToPtr(hidden(getInt64Ty(), offsetof(HiddenArguments, spill), arguments),
                                          getPtrTy(storage::global));
            shared = CreatePtrAdd(start, CreateMul(CreateZExt(group_id(0), getInt64Ty()), stride));
        }
        CreateCall(&thread, {arguments, shared, CreateAddrSpaceCast(count, getPtrTy(storage::generic))});
        CreateRetVoid();
        thread.setLinkage(GlobalValue::InternalLinkage);
        thread.removeFnAttr(Attribute::NoInline);
        thread.addFnAttr(Attribute::AlwaysInline);
    }

    Module& module_;
    const ptx::KernelFacts& facts_;
    const Form form_;
};

}  // namespace

void lower_primitives(Module& module, const ptx::KernelFacts& facts, Form form) { Lowering(module, facts, form).run(); }

}  // namespace zluda::ze
