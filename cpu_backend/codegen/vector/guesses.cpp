#include "cpu_backend/codegen/vector/guesses.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InstIterator.h>

namespace zluda::cpu {
namespace {

using namespace llvm;

class Twins : IRBuilder<> {
public:
    Twins(Function& kernel, const Shapes& certain, const Shapes& hoped, Geometry geometry)
        : IRBuilder(kernel.getContext()), certain_(certain), hoped_(hoped), geometry_(geometry) {}

    Guess of(Value* value) {
        if (!certain_[value].is_varying()) return {value, getTrue()};
        if (const auto known = twins_.find(value); known != twins_.end()) return known->second;
        auto& instruction = *cast<Instruction>(value);
        if (isa<PHINode>(value) && !hoped_.is_guessed(value)) return of_phi(cast<PHINode>(instruction));
        const Guess twin = hoped_.is_guessed(value) ? guessed(instruction) : copied(instruction);
        return twins_[value] = twin;
    }

private:
    Value* call(StringRef name, Type* result, ArrayRef<Value*> arguments) {
        const auto types = map_to_vector(arguments, [](Value* argument) { return argument->getType(); });
        std::string full_name;
        raw_string_ostream(full_name) << name << *result;
        FunctionCallee callee =
            GetInsertBlock()->getModule()->getOrInsertFunction(full_name, FunctionType::get(result, types, false));
        cast<Function>(callee.getCallee())->setDoesNotAccessMemory();
        return CreateCall(callee, arguments);
    }

    Guess guessed(Instruction& value) {
        const Shape& shape = hoped_[&value];
        SmallVector<uint64_t> numbers{shape.known_bits, shape.residue};
        for (unsigned lane = 0; lane < geometry_.row; ++lane) numbers.push_back(shape.offset(lane));
        SetInsertPoint(*value.getInsertionPointAfterDef());
        Value* twin = call(twin_marker, value.getType(), {&value, ConstantDataVector::get(getContext(), numbers)});
        return {twin, call(agreement_marker, getInt1Ty(), CreateICmpEQ(twin, &value))};
    }

    Guess copied(Instruction& value) {
        const auto operands = map_to_vector(value.operand_values(), [&](Value* operand) { return of(operand); });
        // The way round a loop may have come by it.
        if (const auto known = twins_.find(&value); known != twins_.end()) return known->second;
        SetInsertPoint(&value);
        Instruction* twin = Insert(value.clone());
        Value* holds = getTrue();
        for (const auto& [use, operand] : zip_equal(twin->operands(), operands)) {
            use.set(operand.twin);
            if (operand.holds != getTrue())
                holds = holds == getTrue() ? operand.holds : CreateAnd(holds, operand.holds);
        }
        return {twin, holds};
    }

    Guess of_phi(PHINode& phi) {
        SetInsertPoint(&phi);
        PHINode *twin = CreatePHI(phi.getType(), 2), *holds = CreatePHI(getInt1Ty(), 2);
        twins_[&phi] = {twin, holds};
        for (const auto& [value, from] : zip_equal(phi.incoming_values(), phi.blocks())) {
            const Guess incoming = of(value);
            twin->addIncoming(incoming.twin, from);
            holds->addIncoming(incoming.holds, from);
        }
        return {twin, holds};
    }

    const Shapes &certain_, &hoped_;
    const Geometry geometry_;
    DenseMap<const Value*, Guess> twins_;
};

}  // namespace

Guesses guess_addresses(Function& kernel, Geometry geometry, const Schedule& schedule, const Shapes& shapes) {
    SmallVector<Instruction*> accesses;
    for (Instruction& instruction : instructions(kernel)) {
        const Value* address = getLoadStorePointerOperand(&instruction);
        if (address && shapes[address].is_varying()) accesses.push_back(&instruction);
    }
    Guesses guesses;
    // Each guess is a second way to make its access.
    constexpr size_t max_accesses = 128;
    if (accesses.empty() || accesses.size() > max_accesses) return guesses;
    const Shapes hoped(kernel, geometry, schedule, shapes);
    Twins twins(kernel, shapes, hoped, geometry);
    for (Instruction* access : accesses) {
        Value* address = getLoadStorePointerOperand(access);
        if (!hoped[address].is_varying() && !hoped[address].offsets.empty()) guesses[access] = twins.of(address);
    }
    return guesses;
}

Parts emit_guess(Lanes& lanes, CallInst& call) {
    Value* values = lanes.CreateFreeze(lanes.vector(call.getArgOperand(0)));
    if (call.arg_size() == 1) return {lanes.CreateNot(lanes.any(lanes.CreateAnd(lanes.mask, lanes.CreateNot(values))))};

    const Shape& shape = lanes.shapes[&call];
    const bool is_pointer = call.getType()->isPointerTy();
    Type* number = is_pointer ? lanes.getInt64Ty() : call.getType();
    SmallVector<Constant*> back;
    for (unsigned lane = 0; lane < lanes.geometry.lanes; ++lane)
        back.push_back(ConstantInt::getSigned(number, shape.offset(lane % lanes.geometry.row)));
    Value* distances = lanes.CreateNeg(ConstantVector::get(back));
    Value* starts = is_pointer ? lanes.CreatePtrAdd(values, distances) : lanes.CreateAdd(values, distances);
    Parts bases;
    for (unsigned row = 0; row < lanes.base_count(shape); ++row) {
        const unsigned last = lanes.geometry.row - 1;
        Value* active = lanes.bits_of(lanes.row_of(lanes.mask, row));
        Value* lane = lanes.mask_is_full()
                          ? lanes.getInt32(0)
                          : lanes.CreateBinaryIntrinsic(Intrinsic::cttz, lanes.CreateOr(active, uint64_t{1} << last),
                                                        lanes.getTrue());
        Value* base = lanes.CreateExtractElement(lanes.row_of(starts, row), lane);
        // The shape holds even where the guess is wrong.
        if (!is_pointer && shape.known_bits) {
            const APInt kept = APInt::getBitsSetFrom(number->getIntegerBitWidth(), shape.known_bits);
            base = lanes.CreateOr(lanes.CreateAnd(base, kept), shape.residue);
        }
        bases.push_back(base);
    }
    return bases;
}

}  // namespace zluda::cpu
