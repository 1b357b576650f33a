#include "ptx/lower/translator.h"

#include <algorithm>
#include <cstddef>

#include "ptx/lower/cleanup.h"
#include "support/bits.h"

namespace zluda::ptx {
namespace {

using Kind = Operand::Kind;

ir::Access natural_access(ir::Type type) { return {.alignment = (type.size + 7) / 8}; }

/// These compute without touching memory or other threads, so a guard on them is a select.
bool is_pure(Family family) { return family <= Family::movement; }

unsigned ir_space_of(Space space, bool in_kernel) {
    switch (space) {
    case Space::global:
    case Space::constant: return space::global;
    case Space::shared: return space::shared;
    case Space::local: return space::local;
    case Space::param: return in_kernel ? space::arguments : space::local;
    default: return space::generic;
    }
}

}  // namespace

Translator::Translator(KernelTranslation& kernel, const Function& function)
    : kernel(kernel),
      function(function),
      builder(kernel.builder()),
      register_slots_(function.registers.size()),
      variable_storage_(function.variables.size()) {
    if (function.header.is_kernel) parameter_offsets_ = parameter_offsets(function.header);
}

void Translator::translate(llvm::Function* target) {
    const Values arguments = builder.begin_function(target);
    const auto locate = [this](size_t position) {
        if (kernel.lines()) builder.set_location(kernel.lines()->location_of(position));
    };
    locate(0);
    if (!function.refusal.empty()) return fail_when_run();
    if (!function.header.is_kernel) receive_arguments(arguments);
    for (const Label& label : function.labels) {
        label_blocks_.push_back(label.kind == Label::Kind::code ? builder.add_block() : nullptr);
    }
    size_t next_label = 0;
    const auto place_labels = [&](size_t position) {
        for (; next_label < function.labels.size() && function.labels[next_label].instruction == position;
             ++next_label) {
            if (label_blocks_[next_label]) builder.continue_in(label_blocks_[next_label]);
        }
    };
    for (size_t position = 0; position < function.instructions.size(); ++position) {
        place_labels(position);
        instruction_ = &function.instructions[position];
        locate(position);
        translate_instruction();
    }
    place_labels(function.instructions.size());
    return_from_function();
}

void Translator::fail_when_run() {
    const auto address_of_text = [this](std::string_view text) {
        std::vector<uint64_t> words(text.size() / 8 + 1);
        text.copy(reinterpret_cast<char*>(words.data()), text.size());
        const Value copy = builder.allocate(8 * words.size(), 8);
        for (size_t index = 0; index < words.size(); ++index) {
            builder.store(builder.constant(ir::i64, words[index]), copy.offset(8 * index), {.alignment = 8});
        }
        return copy.address();
    };
    kernel.facts().uses_messages = true;
    builder.library(
        "zluda_fail_assertion", ir::none,
        {address_of_text(function.refusal), address_of_text(function.source.file), builder.word(function.source.line),
         address_of_text(function.header.name.text), builder.constant(ir::i64, 1)});
    builder.end_unreachably();
}

void Translator::receive_arguments(const Values& arguments) {
    const size_t first_parameter = arguments.size() - function.parameters.size();
    result_pointers_.assign(arguments.begin(), arguments.begin() + first_parameter);
    for (size_t index = 0; index < arguments.size(); ++index) {
        const bool is_result = index < first_parameter;
        const Operand& name = is_result ? function.results[index] : function.parameters[index - first_parameter];
        if (arguments[index].type().kind == ir::Type::Kind::integer) {
            store_words(*this, name, arguments[index]);
        } else if (name.is(Kind::variable)) {
            variable_storage_[name.index] = arguments[index];
        } else if (!is_result) {
            copy_registers_from(*this, name, arguments[index]);
        }
    }
}

void Translator::return_from_function() {
    if (result_pointers_.size() < function.results.size()) {
        return builder.return_value(
            load_words(*this, function.results[0], divide_up(function.header.results[0].bytes(), 4)));
    }
    for (size_t index = 0; index < result_pointers_.size(); ++index) {
        if (!function.results[index].is(Kind::variable))
            copy_registers_to(*this, function.results[index], result_pointers_[index]);
    }
    builder.return_value();
}

void Translator::translate_instruction() {
    const Family family = instruction_table()[instruction_->form].family;
    if (instruction_->guard == Instruction::unguarded) return dispatch(family);
    const Value predicate = builder.load(ir::i1, slot_of(instruction_->guard), {});
    const Value guard = instruction_->guard_negated ? ~predicate : predicate;
    if (is_pure(family)) {
        guard_ = guard;
        dispatch(family);
        guard_ = {};
        return;
    }
    const ir::Block after = builder.add_block();
    if (is("bra")) {
        builder.branch(guard, block_of(operand(0)), after);
    } else {
        const ir::Block guarded = builder.add_block();
        builder.branch(guard, guarded, after);
        builder.continue_in(guarded);
        dispatch(family);
    }
    builder.continue_in(after);
}

void Translator::dispatch(Family family) {
    switch (family) {
    case Family::integer: return translate_integer(*this);
    case Family::logic: return translate_logic(*this);
    case Family::floating: return translate_floating(*this);
    case Family::comparison: return translate_comparison(*this);
    case Family::conversion: return translate_conversion(*this);
    case Family::video: return translate_video(*this);
    case Family::movement: return translate_movement(*this);
    case Family::memory: return translate_memory(*this);
    case Family::atomic: return translate_atomic(*this);
    case Family::bulk: return translate_bulk(*this);
    case Family::control: return translate_control(*this);
    case Family::synchronization: return translate_synchronization(*this);
    case Family::warp: return translate_warp(*this);
    case Family::matrix: return translate_matrix(*this);
    case Family::texture: return translate_texture(*this);
    case Family::refused: reject(Status::not_supported, "is not supported");
    }
}

void Translator::reject(Status status, std::string_view problem) const {
    const std::string message = format("{}: '{}' {}", function.position_of(*instruction_), spelling().text, problem);
    throw Error(status, refusal_message(message, kernel.facts().name));
}

Value Translator::slot_of(uint32_t reg) {
    Value& slot = register_slots_[reg];
    if (!slot) slot = builder.allocate(ir_type_of(function.registers[reg]));
    return slot;
}

Values Translator::read_all(size_t index) {
    const Type type = rules_of(instruction_->form).operands[index].type_in(spelling());
    Values values;
    for (const Operand& element : function.elements_of(operand(index))) {
        values.push_back(read(operand(index).is(Kind::vector) ? element : operand(index), type));
    }
    return values;
}

Value Translator::read(const Operand& operand, Type type) {
    const ir::Type wanted = ir_type_of(type);
    Value value;
    switch (operand.kind) {
    case Kind::reg:
        value =
            builder.load(ir_type_of(operand.type), slot_of(operand.index), natural_access(ir_type_of(operand.type)));
        break;
    case Kind::special: value = read_special_register(*this, operand); break;
    case Kind::constant: value = builder.constant(ir::integer(wanted.size), operand.constant().bits_as(type)); break;
    case Kind::sum: value = read(function.elements_of(operand)[0], type).as_integer() + operand.value; break;
    case Kind::variable:
    case Kind::symbol: value = address_of(operand); break;
    case Kind::address: value = address(operand, space_of(function.elements_of(operand)[0])); break;
    case Kind::sink: value = builder.constant(wanted, 0); break;
    default: reject(Status::invalid_ptx, "has an operand that is not a value");
    }
    if (value.bits() != wanted.size) value = value.as_integer().resize(wanted.size);
    return operand.negated && type == Type::pred ? ~value : value.as(wanted);
}

void Translator::set(Value slot, Value value) {
    const ir::Access access = natural_access(value.type());
    builder.store(guard_ ? guard_.select(value, builder.load(value.type(), slot, access)) : value, slot, access);
}

void Translator::write(const Operand& operand, Value value, bool is_signed) {
    if (!operand.is(Kind::reg)) return;
    const ir::Type held = ir_type_of(operand.type);
    if (value.bits() != held.size) value = value.as_integer().resize(held.size, is_signed);
    set(slot_of(operand.index), value.as(held));
}

void Translator::write_all(const Values& values) {
    const Operand& first = operand(0).is(Kind::pair) ? function.elements_of(operand(0))[0] : operand(0);
    if (first.is(Kind::sink)) return;
    const bool sign_extends = is_signed(rules_of(instruction_->form).operands[0].type_in(spelling()));
    const auto elements = function.elements_of(first);
    if (elements.size() != values.size()) reject(Status::invalid_ptx, format("gives {} results", values.size()));
    for (size_t index = 0; index < values.size(); ++index) write(elements[index], values[index], sign_extends);
}

void Translator::write_second(Value predicate) {
    if (operand(0).is(Kind::pair)) write(function.elements_of(operand(0))[1], predicate);
}

Value Translator::carry() {
    if (!carry_slot_) carry_slot_ = builder.allocate(ir::i1);
    return builder.load(ir::i1, carry_slot_, {});
}

void Translator::set_carry(Value carry) {
    if (!carry_slot_) carry_slot_ = builder.allocate(ir::i1);
    set(carry_slot_, carry);
}

Value Translator::hidden_argument(ir::Type type, size_t offset) {
    const uint32_t bytes = type.kind == ir::Type::Kind::pointer ? 8 : type.size / 8;
    return builder.load(type, builder.primitive(Primitive::hidden_arguments).offset(offset),
                        {.alignment = bytes, .is_invariant = true});
}

Value Translator::lane() { return builder.primitive(Primitive::thread_index) & (warp_size - 1); }

Value Translator::global_pointer(const Symbol& variable) {
    const Value table = hidden_argument(ir::pointer(space::global), offsetof(HiddenArguments, variables));
    return builder.load(ir::pointer(space::global), table.offset(8 * kernel.slot_of(variable)),
                        {.alignment = 8, .is_invariant = true});
}

Value Translator::storage_of(const Operand& name) {
    if (name.index + 1 < parameter_offsets_.size()) {
        return builder.primitive(Primitive::parameters).offset(parameter_offsets_[name.index]);
    }
    Value& storage = variable_storage_[name.index];
    if (storage) return storage;
    // Parameters are passed in whole words. A small one is a slot, so that it can become a register.
    const Declaration& variable = function.variables[name.index];
    const uint64_t bytes = variable.space == Space::param ? align_up(variable.bytes(), 4) : variable.bytes();
    const bool is_small = variable.space == Space::param && (bytes == 4 || bytes == 8) && variable.alignment <= bytes;
    storage =
        is_small ? builder.allocate(ir::integer(8 * bytes)) : builder.allocate(bytes, std::max(variable.alignment, 4U));
    return storage;
}

Space Translator::space_of(const Operand& name) const {
    if (name.is(Kind::variable)) return function.variables[name.index].space;
    return name.is(Kind::symbol) ? function.symbols[name.index]->space : Space::generic;
}

Value Translator::address_of(const Operand& name) {
    if (name.is(Kind::variable)) {
        const Declaration& variable = function.variables[name.index];
        if (variable.space == Space::shared)
            return builder.constant(ir::i64, kernel.shared_offset_of(variable) + name.value);
        const Value storage = storage_of(name);
        if (variable.opaque != Opaque::none) return builder.load(ir::i64, storage, {.alignment = 8});
        return name.value ? storage.address() + name.value : storage.address();
    }
    const Symbol& symbol = *function.symbols[name.index];
    if (symbol.kind != Symbol::Kind::variable) return builder.constant(ir::i64, function_id(symbol.link_name));
    if (symbol.space == Space::shared) return builder.constant(ir::i64, kernel.shared_offset_of(symbol) + name.value);
    if (symbol.opaque == Opaque::none) return global_pointer(symbol).offset(name.value).address();
    return builder.load(ir::i64, global_pointer(symbol), {.alignment = 8, .is_invariant = true});
}

Value Translator::address(const Operand& address, Space space) {
    const auto parts = function.elements_of(address);
    const Operand& base = parts[0];
    Value value = read(base, base.is(Kind::reg) ? base.type : Type::u64);
    if (parts.size() == 3) value = value + read(parts[1], parts[1].type).resize(64, true) * parts[2].value;
    if (space == Space::generic && space_of(base) == Space::shared) value = builder.shared_to_generic(value.resize(32));
    if (space == Space::shared) value = value.resize(32);
    return address.is(Kind::address) && address.value ? value + address.value : value;
}

Value Translator::whole_address(Value address, Space space) {
    Value near = builder.constant(ir::i64, 0);
    if (space == Space::constant) {
        // A module's variables are side by side.
        const std::vector<const Symbol*> variables = kernel.constant_variables();
        if (variables.empty()) return address;
        near = global_pointer(*variables[0]).address();
    }
    return builder.library(marker::any_address, ir::i64, {address.resize(64), near});
}

Value Translator::pointer(const Operand& operand, Space space) {
    const Operand& base = function.elements_of(operand)[0];
    if (operand.count == 1 && base.is(Kind::variable) && space_of(base) != Space::shared) {
        return storage_of(base).offset(base.value).offset(operand.value);
    }
    Operand without_offset = operand;
    without_offset.value = 0;
    const unsigned ir_space = ir_space_of(space, function.header.is_kernel);
    Value start = address(without_offset, space);
    if (space == Space::constant && start.bits() < 64) start = whole_address(start, space);
    return builder.pointer_to(start, ir_space).offset(operand.value);
}

}  // namespace zluda::ptx
