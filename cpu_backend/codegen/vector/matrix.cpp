#include "cpu_backend/codegen/vector/matrix.h"

#include "cpu_backend/codegen/vector/dot_product.h"
#include "ptx/device_abi.h"
#include "ptx/lower/primitives.h"
#include "support/format.h"

namespace zluda::cpu {
namespace {

using namespace llvm;

enum class Element : uint8_t { f16, bf16, tf32, i8 };

struct Product {
    const char* function;
    Element element;
    unsigned tiles;  ///< each is two words of A and one of B
};

constexpr Product products[] = {
    {"zluda_mma_f16_k8", Element::f16, 1},   {"zluda_mma_f16_k16", Element::f16, 2},
    {"zluda_mma_bf16_k8", Element::bf16, 1}, {"zluda_mma_bf16_k16", Element::bf16, 2},
    {"zluda_mma_tf32_k4", Element::tf32, 1}, {"zluda_mma_tf32_k8", Element::tf32, 2},
    {"zluda_mma_i8_k16", Element::i8, 1},    {"zluda_mma_i8_k32", Element::i8, 2},
};

/// Its arguments are the four sums, the words of A, those of B, the variant and the index into `products`.
constexpr StringRef marker = "warp.mma.";
constexpr StringRef by_value_prefix = "by_value.";
constexpr unsigned sum_count = 4;

/// The elements in each lane's word, in the order of their k. Bytes stay together.
Parts unpack(IRBuilder<>& builder, Value* words, Element element) {
    const auto wide = [](Type* type) { return FixedVectorType::get(type, ptx::warp_size); };
    const auto as_float = [&](Value* bits) { return builder.CreateBitCast(bits, wide(builder.getFloatTy())); };
    Parts elements;
    switch (element) {
    case Element::f16:
        for (const unsigned shift : {0, 16}) {
            Value* bits = builder.CreateTrunc(builder.CreateLShr(words, shift), wide(builder.getInt16Ty()));
            elements.push_back(builder.CreateFPExt(builder.CreateBitCast(bits, wide(builder.getHalfTy())),
                                                   wide(builder.getFloatTy())));
        }
        return elements;
    case Element::bf16:
        return {as_float(builder.CreateShl(words, 16)), as_float(builder.CreateAnd(words, 0xffff'0000))};
    case Element::tf32: return {as_float(builder.CreateAnd(words, 0xffff'e000))};
    default: return {words};
    }
}

/// Adds in the same order as the device library, so that both paths give the same bits.
void define_routine(Function& routine, const Product& product, unsigned variant, const Abilities& abilities) {
    IRBuilder<> builder(BasicBlock::Create(routine.getContext(), "", &routine));
    const auto from = [&](Value* vector, auto source) {
        SmallVector<int, ptx::warp_size> sources;
        for (unsigned lane = 0; lane < ptx::warp_size; ++lane) sources.push_back(source(lane));
        return builder.CreateShuffleVector(vector, sources);
    };
    Parts sums;
    for (unsigned index = 0; index < sum_count; ++index) sums.push_back(routine.getArg(index));
    for (unsigned tile = 0; tile < product.tiles; ++tile) {
        const Parts a[] = {unpack(builder, routine.getArg(sum_count + 2 * tile), product.element),
                           unpack(builder, routine.getArg(sum_count + 2 * tile + 1), product.element)};
        const Parts b = unpack(builder, routine.getArg(sum_count + 2 * product.tiles + tile), product.element);
        for (unsigned word = 0; word < 4; ++word) {
            for (unsigned k = 0; k < b.size(); ++k) {
                for (unsigned index = 0; index < sum_count; ++index) {
                    Value* row = from(a[index / 2][k], [&](unsigned lane) { return lane / 4 * 4 + word; });
                    Value* column = from(b[k], [&](unsigned lane) { return lane % 4 * 8 + index % 2 * 4 + word; });
                    sums[index] = product.element == Element::i8
                                      ? add_dot_products(builder, abilities, {row, (variant & 1) != 0},
                                                         {column, (variant & 2) != 0}, sums[index])
                                      : builder.CreateFMA(row, column, sums[index]);
                }
            }
        }
    }
    builder.CreateAggregateRet(sums.data(), sums.size());
}

}  // namespace

void pass_fragments_by_value(Module& module) {
    for (const Product& product : products) {
        Function* original = module.getFunction(product.function);
        if (!original) continue;
        IRBuilder<> builder(module.getContext());
        Type* sum = product.element == Element::i8 ? builder.getInt32Ty() : builder.getFloatTy();
        const unsigned counts[] = {sum_count, 2 * product.tiles, product.tiles};
        SmallVector<Type*> types(sum_count, sum);
        types.append(3 * product.tiles + 1, builder.getInt32Ty());
        const auto create = [&](FunctionType* type, const Twine& name, Attribute::AttrKind inlining) {
            Function* function = Function::Create(type, GlobalValue::InternalLinkage, name, module);
            function->addFnAttr(inlining);
            function->setConvergent();
            builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
            return function;
        };
        const auto word = [&](Value* array, unsigned index) { return builder.CreateConstGEP1_32(sum, array, index); };

        Function* by_value = create(FunctionType::get(StructType::get(sum, sum, sum, sum), types, false),
                                    by_value_prefix + product.function, Attribute::NoInline);
        SmallVector<Value*> arguments;
        Argument* next = by_value->arg_begin();
        for (const unsigned count : counts) {
            arguments.push_back(
                builder.CreateAddrSpaceCast(builder.CreateAlloca(ArrayType::get(sum, count)), builder.getPtrTy()));
            for (unsigned index = 0; index < count; ++index) builder.CreateStore(next++, word(arguments.back(), index));
        }
        arguments.push_back(next);
        CallInst* inner = builder.CreateCall(original, arguments);
        builder.CreateRet(builder.CreateLoad(by_value->getReturnType(), arguments[0]));

        Function* by_address = create(original->getFunctionType(), "", Attribute::AlwaysInline);
        original->replaceUsesWithIf(by_address, [&](Use& use) { return use.getUser() != inner; });
        arguments.clear();
        for (const auto& [array, count] : enumerate(counts)) {
            for (unsigned index = 0; index < count; ++index) {
                arguments.push_back(
                    builder.CreateLoad(types[arguments.size()], word(by_address->getArg(array), index)));
            }
        }
        arguments.push_back(by_address->getArg(3));
        builder.CreateStore(builder.CreateCall(by_value, arguments), by_address->getArg(0));
        builder.CreateRetVoid();
    }
}

void mark_matrix_products(Module& module) {
    for (const auto& [number, product] : enumerate(products)) {
        Function* function = module.getFunction((by_value_prefix + product.function).str());
        if (!function) continue;
        function->deleteBody();
        function->setLinkage(GlobalValue::InternalLinkage);
        IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", function));
        // This tells the other passes that the warp meets here.
        builder.CreateCall(ptx::declare_primitive(module, ptx::Primitive::warp_sync), builder.getInt32(~0U));
        SmallVector<Value*> arguments(make_pointer_range(drop_end(function->args(), 2)));
        arguments.push_back(builder.getInt32(number));

        SmallVector<Type*> parameters(function->getFunctionType()->params().drop_back());
        parameters.back() = builder.getInt32Ty();
        auto* type = FunctionType::get(function->getReturnType(), parameters, false);
        CallInst* call =
            builder.CreateCall(module.getOrInsertFunction((marker + product.function).str(), type), arguments);
        call->setConvergent();
        builder.CreateRet(call);
    }
}

bool is_matrix_product(const Instruction& instruction) {
    const auto* call = dyn_cast<CallInst>(&instruction);
    return call && call->getCalledFunction()->getName().starts_with(marker);
}

Parts emit_matrix_product(Lanes& lanes, CallInst& call) {
    const auto constant = [&](unsigned from_end) {
        return cast<ConstantInt>(call.getArgOperand(call.arg_size() - from_end))->getZExtValue();
    };
    const Product& product = products[constant(1)];
    SmallVector<Value*> arguments;
    SmallVector<Type*> types;
    for (Value* argument : drop_end(call.args(), 2))
        types.push_back(arguments.emplace_back(lanes.vector(argument))->getType());
    auto* type =
        FunctionType::get(StructType::get(lanes.getContext(), ArrayRef(types).take_front(sum_count)), types, false);
    auto* routine = cast<Function>(
        call.getModule()->getOrInsertFunction(format("warp.{}.{}", product.function, constant(2)), type).getCallee());
    if (routine->isDeclaration()) {
        routine->setLinkage(GlobalValue::InternalLinkage);
        routine->addFnAttr(Attribute::NoInline);
        routine->setDoesNotAccessMemory();
        routine->setWillReturn();
        define_routine(*routine, product, constant(2), lanes.abilities);
    }
    Value* sums = lanes.CreateCall(routine, arguments);
    Parts result;
    for (unsigned index = 0; index < sum_count; ++index) result.push_back(lanes.CreateExtractValue(sums, index));
    return result;
}

}  // namespace zluda::cpu
