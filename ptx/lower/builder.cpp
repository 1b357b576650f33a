#include "ptx/lower/builder.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "ptx/lower/cleanup.h"
#include "support/error.h"

namespace zluda::ptx::ir {

struct Builder::State : llvm::IRBuilder<> {
    explicit State(llvm::Module& module) : IRBuilder(module.getContext()), module(module) {}

    llvm::Type* type_of(Type type) {
        switch (type.kind) {
        case Type::Kind::integer: return getIntNTy(type.size);
        case Type::Kind::floating:
            return type.size == 16 ? getHalfTy() : type.size == 32 ? getFloatTy() : getDoubleTy();
        case Type::Kind::pointer: return getPtrTy(type.size);
        default: return getVoidTy();
        }
    }

    llvm::SyncScope::ID id_of(Scope scope) {
        if (scope == Scope::system) return llvm::SyncScope::System;
        return Context.getOrInsertSyncScopeID(scope == Scope::block ? "workgroup" : "agent");
    }

    llvm::AllocaInst* allocate(llvm::Type* type, llvm::Align alignment) {
        return new llvm::AllocaInst(type, space::local, nullptr, alignment, "", entry->getTerminator()->getIterator());
    }

    llvm::Value* load(llvm::Type* type, Value pointer, const Access& access);
    void store(llvm::Value* value, Value pointer, const Access& access);
    void start_unreachable_block() { SetInsertPoint(llvm::BasicBlock::Create(Context, "", entry->getParent())); }

    llvm::Module& module;
    llvm::BasicBlock* entry = nullptr;
};

namespace {

llvm::AtomicOrdering ordering_of(Ordering ordering) {
    switch (ordering) {
    case Ordering::plain: return llvm::AtomicOrdering::NotAtomic;
    case Ordering::relaxed: return llvm::AtomicOrdering::Monotonic;
    case Ordering::acquire: return llvm::AtomicOrdering::Acquire;
    case Ordering::release: return llvm::AtomicOrdering::Release;
    case Ordering::acquire_release: return llvm::AtomicOrdering::AcquireRelease;
    default: return llvm::AtomicOrdering::SequentiallyConsistent;
    }
}

llvm::AtomicRMWInst::BinOp operation_of(Update update) {
    using Operation = llvm::AtomicRMWInst;
    switch (update) {
    case Update::exchange: return Operation::Xchg;
    case Update::add: return Operation::Add;
    case Update::bit_and: return Operation::And;
    case Update::bit_or: return Operation::Or;
    case Update::bit_xor: return Operation::Xor;
    case Update::signed_min: return Operation::Min;
    case Update::signed_max: return Operation::Max;
    case Update::unsigned_min: return Operation::UMin;
    case Update::unsigned_max: return Operation::UMax;
    case Update::increment: return Operation::UIncWrap;
    case Update::decrement: return Operation::UDecWrap;
    default: return Operation::FAdd;
    }
}

llvm::SmallVector<llvm::Value*> raw_values(const Values& values) {
    llvm::SmallVector<llvm::Value*> raw;
    for (const Value& value : values) raw.push_back(value.raw());
    return raw;
}

bool is_float(const Value& value) { return value.raw()->getType()->isFloatingPointTy(); }

}  // namespace

Type Value::type() const {
    const llvm::Type* type = raw_->getType();
    if (type->isPointerTy()) return pointer(type->getPointerAddressSpace());
    return type->isIntegerTy() ? integer(type->getIntegerBitWidth()) : floating(type->getScalarSizeInBits());
}

std::optional<uint64_t> Value::constant() const {
    const auto* number = llvm::dyn_cast<llvm::ConstantInt>(raw_);
    return number ? std::optional(number->getLimitedValue()) : std::nullopt;
}

Value Value::like(const Term& term) const { return term.value ? term.value : builder_->constant(type(), term); }

#define BINARY(name, on_integers, on_floats)                                                                    \
    Value Value::name(const Term& other) const {                                                                \
        const auto operation = is_float(*this) ? llvm::Instruction::on_floats : llvm::Instruction::on_integers; \
        return {builder_, builder_->state_->CreateBinOp(operation, raw_, like(other).raw_)};                    \
    }
BINARY(operator+, Add, FAdd)
BINARY(operator-, Sub, FSub)
BINARY(operator*, Mul, FMul)
BINARY(operator/, UDiv, FDiv)
BINARY(operator%, URem, URem)
BINARY(operator&, And, And)
BINARY(operator|, Or, Or)
BINARY(operator^, Xor, Xor)
BINARY(operator<<, Shl, Shl)
BINARY(operator>>, LShr, LShr)
#undef BINARY

Value Value::operator-() const {
    return is_float(*this) ? Value(builder_, builder_->state_->CreateFNeg(raw_)) : like(0) - *this;
}
Value Value::operator~() const { return *this ^ -1; }

Value Value::shift_right(const Term& other, bool is_signed) const {
    return is_signed ? Value(builder_, builder_->state_->CreateAShr(raw_, like(other).raw_)) : *this >> other;
}
Value Value::divide(const Term& other, bool is_signed) const {
    return is_signed ? Value(builder_, builder_->state_->CreateSDiv(raw_, like(other).raw_)) : *this / other;
}
Value Value::remainder(const Term& other, bool is_signed) const {
    return is_signed ? Value(builder_, builder_->state_->CreateSRem(raw_, like(other).raw_)) : *this % other;
}
Value Value::min(const Term& other, bool is_signed) const {
    if (constant() && like(other).constant()) return below(other, is_signed).select(*this, other);
    return builder_->intrinsic(is_signed ? "smin" : "umin", {*this, like(other)});
}
Value Value::max(const Term& other, bool is_signed) const {
    if (constant() && like(other).constant()) return above(other, is_signed).select(*this, other);
    return builder_->intrinsic(is_signed ? "smax" : "umax", {*this, like(other)});
}

Value Value::equals(const Term& other) const {
    return {builder_, builder_->state_->CreateICmpEQ(raw_, like(other).raw_)};
}
Value Value::differs(const Term& other) const {
    return {builder_, builder_->state_->CreateICmpNE(raw_, like(other).raw_)};
}
Value Value::below(const Term& other, bool is_signed) const {
    const auto predicate = is_signed ? llvm::CmpInst::ICMP_SLT : llvm::CmpInst::ICMP_ULT;
    return {builder_, builder_->state_->CreateICmp(predicate, raw_, like(other).raw_)};
}
Value Value::above(const Term& other, bool is_signed) const { return like(other).below(*this, is_signed); }
Value Value::compares(unsigned outcomes, const Term& other) const {
    static_assert(llvm::CmpInst::FCMP_ULT == (unordered | less) && llvm::CmpInst::FCMP_OGE == (greater | equal));
    return {builder_, builder_->state_->CreateFCmp(llvm::CmpInst::Predicate(outcomes), raw_, like(other).raw_)};
}
Value Value::is_nan() const { return compares(unordered, 0); }

Value Value::select(const Term& if_true, const Term& if_false) const {
    const Value typed = if_true.value ? if_true.value : if_false.value;
    if (const auto known = constant()) return typed.like(*known ? if_true : if_false);
    return {builder_, builder_->state_->CreateSelect(raw_, typed.like(if_true).raw_, typed.like(if_false).raw_)};
}

Value Value::resize(uint32_t bits, bool is_signed) const {
    return {builder_, builder_->state_->CreateIntCast(raw_, builder_->state_->getIntNTy(bits), is_signed)};
}
Value Value::field(uint32_t first_bit, uint32_t bits) const {
    return (first_bit ? *this >> first_bit : *this).resize(bits);
}
Value Value::as(Type type) const {
    return {builder_, builder_->state_->CreateBitCast(raw_, builder_->state_->type_of(type))};
}

Value Value::convert(Type type, bool is_signed) const {
    llvm::Type* wanted = builder_->state_->type_of(type);
    const auto cast = llvm::CastInst::getCastOpcode(raw_, is_signed, wanted, is_signed);
    return {builder_, builder_->state_->CreateCast(cast, raw_, wanted)};
}

Value Value::offset(const Term& bytes) const {
    const Value distance = builder_->constant(type().size == space::shared ? i32 : i64, bytes);
    return distance.constant() == 0U ? *this : Value(builder_, builder_->state_->CreatePtrAdd(raw_, distance.raw_));
}
Value Value::in_space(unsigned space) const {
    return {builder_, builder_->state_->CreateAddrSpaceCast(raw_, builder_->state_->getPtrTy(space))};
}
Value Value::address() const {
    const Value whole = type().size == space::global ? *this : in_space(space::generic);
    return {builder_, builder_->state_->CreatePtrToInt(whole.raw_, builder_->state_->getInt64Ty())};
}

Value join(const Values& parts) {
    const uint32_t bits = parts[0].bits();
    Value whole = parts[0].as_integer().resize(bits * parts.size());
    for (size_t index = 1; index < parts.size(); ++index) {
        whole = whole | parts[index].as_integer().resize(whole.bits()) << index * bits;
    }
    return whole;
}

Values split(Value whole, uint32_t parts) {
    const uint32_t bits = whole.bits() / parts;
    Values result;
    for (uint32_t index = 0; index < parts; ++index) result.push_back(whole.as_integer().field(index * bits, bits));
    return result;
}

Builder::Builder(llvm::Module& module) : state_(std::make_unique<State>(module)) {}
Builder::~Builder() = default;

llvm::Function* Builder::add_function(std::string_view name, Type result, const std::vector<Type>& parameters) {
    llvm::SmallVector<llvm::Type*> types;
    for (const Type type : parameters) types.push_back(state_->type_of(type));
    const auto linkage = name == kernel_symbol ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage;
    auto* function = llvm::Function::Create(llvm::FunctionType::get(state_->type_of(result), types, false), linkage,
                                            name, state_->module);
    function->setDoesNotThrow();
    function->setConvergent();
    // The base of a sum may turn out to be 0, and an access to address 0 should fault and not vanish.
    function->addFnAttr(llvm::Attribute::NullPointerIsValid);
    return function;
}

Values Builder::begin_function(llvm::Function* function) {
    set_location(nullptr);
    state_->entry = llvm::BasicBlock::Create(function->getContext(), "", function);
    const Block body = add_block();
    state_->SetInsertPoint(state_->entry);
    state_->CreateBr(body);
    state_->SetInsertPoint(body);
    Values arguments;
    for (llvm::Argument& argument : function->args()) arguments.push_back(wrap(&argument));
    return arguments;
}

void Builder::set_location(llvm::DILocation* location) { state_->SetCurrentDebugLocation(location); }

void Builder::mark_aligned(Value barrier) {
    auto* call = llvm::cast<llvm::Instruction>(barrier.raw());
    if (call->getDebugLoc()) call->setMetadata(aligned_marker, llvm::MDNode::get(call->getContext(), {}));
}

Value Builder::constant(Type type, const Term& value) {
    if (value.value) return value.value;
    if (type.kind == Type::Kind::floating) return wrap(llvm::ConstantFP::get(state_->type_of(type), value.real));
    return wrap(state_->getInt(llvm::APInt(64, value.number).sextOrTrunc(type.size)));
}

Value Builder::allocate(Type type) {
    return wrap(state_->allocate(state_->type_of(type), llvm::Align((type.size + 7) / 8)));
}
Value Builder::allocate(uint64_t bytes, uint32_t alignment) {
    return wrap(state_->allocate(llvm::ArrayType::get(state_->getInt8Ty(), bytes), llvm::Align(alignment)));
}
Value Builder::allocate_dynamically(Value bytes, uint32_t alignment) {
    llvm::AllocaInst* memory = state_->CreateAlloca(state_->getInt8Ty(), space::local, bytes.raw());
    memory->setAlignment(llvm::Align(alignment));
    return wrap(memory);
}
Value Builder::save_stack() { return wrap(state_->CreateStackSave()); }
void Builder::restore_stack(Value pointer) { state_->CreateStackRestore(pointer.raw()); }

llvm::Value* Builder::State::load(llvm::Type* type, Value pointer, const Access& access) {
    llvm::LoadInst* load = CreateAlignedLoad(type, pointer.raw(), llvm::Align(access.alignment), access.is_volatile);
    if (access.ordering != Ordering::plain) load->setAtomic(ordering_of(access.ordering), id_of(access.scope));
    if (access.is_invariant) load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(Context, {}));
    if (access.bypasses_cache) load->setMetadata(marker::bypasses_cache, llvm::MDNode::get(Context, {}));
    return load;
}

void Builder::State::store(llvm::Value* value, Value pointer, const Access& access) {
    llvm::StoreInst* store =
        CreateAlignedStore(value, pointer.raw(), llvm::Align(access.alignment), access.is_volatile);
    if (access.ordering != Ordering::plain) store->setAtomic(ordering_of(access.ordering), id_of(access.scope));
}

Value Builder::load(Type type, Value pointer, const Access& access) {
    return wrap(state_->load(state_->type_of(type), pointer, access));
}
void Builder::store(Value value, Value pointer, const Access& access) { state_->store(value.raw(), pointer, access); }

Values Builder::load(Type element, uint32_t count, Value pointer, const Access& access) {
    if (count == 1) return {load(element, pointer, access)};
    llvm::Value* vector = state_->load(llvm::FixedVectorType::get(state_->type_of(element), count), pointer, access);
    Values elements;
    for (uint32_t index = 0; index < count; ++index)
        elements.push_back(wrap(state_->CreateExtractElement(vector, index)));
    return elements;
}

void Builder::store(const Values& elements, Value pointer, const Access& access) {
    if (elements.size() == 1) return store(elements[0], pointer, access);
    llvm::Value* vector =
        llvm::PoisonValue::get(llvm::FixedVectorType::get(elements[0].raw()->getType(), elements.size()));
    for (size_t index = 0; index < elements.size(); ++index) {
        vector = state_->CreateInsertElement(vector, elements[index].raw(), index);
    }
    state_->store(vector, pointer, access);
}

Value Builder::update(Update operation, Value pointer, Value operand, const Access& access) {
    return wrap(state_->CreateAtomicRMW(operation_of(operation), pointer.raw(), operand.raw(),
                                        llvm::Align(access.alignment), ordering_of(access.ordering),
                                        state_->id_of(access.scope)));
}

Value Builder::compare_and_swap(Value pointer, Value expected, Value replacement, const Access& access) {
    const llvm::AtomicOrdering ordering = ordering_of(access.ordering);
    llvm::Value* outcome = state_->CreateAtomicCmpXchg(
        pointer.raw(), expected.raw(), replacement.raw(), llvm::Align(access.alignment), ordering,
        llvm::AtomicCmpXchgInst::getStrongestFailureOrdering(ordering), state_->id_of(access.scope));
    return wrap(state_->CreateExtractValue(outcome, 0));
}

void Builder::fence(Ordering ordering, Scope scope) {
    state_->CreateFence(ordering_of(ordering), state_->id_of(scope));
}

Value Builder::pointer_to(Value address, unsigned space) {
    if (space == space::shared) return primitive(Primitive::shared_base).offset(address.resize(32));
    if (address.bits() < 64)
        address = library(marker::short_address, i64,
                          {address.resize(32), constant(i64, space == space::local ? 0 : 1U << 31)});
    return wrap(state_->Insert(new llvm::IntToPtrInst(address.raw(), state_->getPtrTy(space))));
}
Value Builder::global_address(Value address) { return library(marker::global_address, i64, {address}); }
Value Builder::shared_to_generic(Value offset) { return library(marker::shared_to_generic, i64, {offset}); }
Value Builder::generic_to_shared(Value address) { return library(marker::generic_to_shared, i32, {address}); }

Value Builder::intrinsic(std::string_view name, const Values& arguments) {
    const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID("llvm." + std::string(name));
    if (id == llvm::Intrinsic::not_intrinsic) fail(Status::internal, "LLVM has no intrinsic '{}'", name);
    return wrap(state_->CreateIntrinsic(id, {arguments[0].raw()->getType()}, raw_values(arguments)));
}

Value Builder::primitive(Primitive primitive, const Values& arguments) {
    return call(declare_primitive(state_->module, primitive), arguments);
}

Value Builder::library(std::string_view name, Type result, const Values& arguments) {
    llvm::Function* function = state_->module.getFunction(name);
    if (!function) {
        std::vector<Type> types;
        for (const Value& argument : arguments) types.push_back(argument.type());
        function = add_function(name, result, types);
        function->setLinkage(llvm::Function::ExternalLinkage);
    }
    return call(function, arguments);
}

Value Builder::call(llvm::Function* function, const Values& arguments) {
    return wrap(state_->CreateCall(function, raw_values(arguments)));
}

Block Builder::add_block() { return llvm::BasicBlock::Create(state_->getContext(), "", state_->entry->getParent()); }

void Builder::continue_in(Block block) {
    llvm::BasicBlock* previous = state_->GetInsertBlock();
    if (!previous->getTerminator()) state_->CreateBr(block);
    block->moveAfter(previous);
    state_->SetInsertPoint(block);
}

void Builder::jump(Block target) {
    state_->CreateBr(target);
    state_->start_unreachable_block();
}

void Builder::branch(Value condition, Block if_true, Block if_false) {
    state_->CreateCondBr(condition.raw(), if_true, if_false);
    state_->start_unreachable_block();
}

void Builder::choose(Value key, const std::vector<std::pair<uint64_t, Block>>& cases, Block otherwise) {
    llvm::SwitchInst* choice = state_->CreateSwitch(key.raw(), otherwise, cases.size());
    for (const auto& [number, block] : cases) choice->addCase(state_->getIntN(key.bits(), number), block);
    state_->start_unreachable_block();
}

void Builder::return_value(Value result) {
    state_->Insert(llvm::ReturnInst::Create(state_->getContext(), result.raw()));
    state_->start_unreachable_block();
}

void Builder::end_unreachably() {
    state_->CreateUnreachable();
    state_->start_unreachable_block();
}

}  // namespace zluda::ptx::ir
