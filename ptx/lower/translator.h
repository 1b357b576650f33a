// The translation of one function: its registers, variables and operands. Each family of instructions has a file.
#pragma once

#include "ptx/lower/builder.h"
#include "ptx/lower/kernel.h"
#include "ptx/syntax/function.h"
#include "ptx/syntax/table.h"

namespace zluda::ptx {

using ir::Value;
using ir::Values;

/// f16, f32 and f64 are floats in the IR. Every other type is an integer of its size.
constexpr ir::Type ir_type_of(Type type) {
    const bool native = type == Type::f16 || type == Type::f32 || type == Type::f64;
    return native ? ir::floating(bits_of(type)) : ir::integer(bits_of(type));
}

class Translator {
public:
    Translator(KernelTranslation& kernel, const Function& function);
    void translate(llvm::Function* target);

    KernelTranslation& kernel;
    const Function& function;
    ir::Builder& builder;

    // The current instruction.
    const Instruction& instruction() const { return *instruction_; }
    const Spelling& spelling() const { return *instruction_->spelling; }
    bool is(std::string_view opcode) const { return spelling().opcode == opcode; }
    bool has(std::string_view modifier) const { return spelling().has(modifier); }
    Type type(size_t index = 0) const { return spelling().types[index]; }
    size_t operand_count() const { return instruction_->operand_count; }
    const Operand& operand(size_t index) const { return function.operands_of(*instruction_)[index]; }
    [[noreturn]] void reject(Status status, std::string_view problem) const;

    /// An operand, in the type that the instruction table gives it.
    Value read(size_t index) { return read_all(index)[0]; }
    Values read_all(size_t index);
    Value read(const Operand& operand, Type type);
    /// Sets the first operand, or the first of its pair.
    void write(Value value) { write_all({value}); }
    void write_all(const Values& values);
    /// Sets the predicate of a pair, if there is one.
    void write_second(Value predicate);
    void write(const Operand& operand, Value value, bool is_signed = false);
    Value carry();
    void set_carry(Value carry);

    /// What an address operand points to. `space` is that of the instruction.
    Value pointer(const Operand& address, Space space);
    /// The same as an integer.
    Value address(const Operand& address, Space space);
    /// A constant or local address in 64 bits. Compilers may keep only the low 32, and extend them with zeros.
    Value whole_address(Value address, Space space);
    /// A variable's or function's address in its own state space, in 64 bits.
    Value address_of(const Operand& name);
    Space space_of(const Operand& name) const;
    /// The storage of a .param or .local variable.
    Value storage_of(const Operand& variable);
    Value global_pointer(const Symbol& variable);
    Value hidden_argument(ir::Type type, size_t offset);
    Value lane();

    ir::Block block_of(const Operand& label) const { return label_blocks_[label.index]; }
    void return_from_function();

private:
    void fail_when_run();
    void receive_arguments(const Values& arguments);
    void translate_instruction();
    void dispatch(Family family);
    Value slot_of(uint32_t reg);
    void set(Value slot, Value value);

    const Instruction* instruction_ = nullptr;
    Value guard_;  ///< while an instruction without side effects runs under one
    Value carry_slot_;
    Values register_slots_, variable_storage_, result_pointers_;
    std::vector<ir::Block> label_blocks_;
    std::vector<uint64_t> parameter_offsets_;
};

void translate_integer(Translator& t);
void translate_logic(Translator& t);
void translate_floating(Translator& t);
void translate_comparison(Translator& t);
void translate_conversion(Translator& t);
void translate_video(Translator& t);
void translate_movement(Translator& t);
void translate_memory(Translator& t);
void translate_atomic(Translator& t);
void translate_bulk(Translator& t);
void translate_control(Translator& t);
void translate_synchronization(Translator& t);
void translate_warp(Translator& t);
void translate_matrix(Translator& t);
void translate_texture(Translator& t);

Value read_special_register(Translator& t, const Operand& operand);

/// The ordering and scope that the instruction's modifiers ask for.
ir::Access access_of(const Translator& t, ir::Ordering ordering_by_default);

/// Applies the operation that the modifiers name, and returns the value before.
Value update_atomically(Translator& t, Value pointer, Value operand, const ir::Access& access);

/// A function's argument or result, which is a .param variable, a register, a vector of them or a constant.
Value load_words(Translator& t, const Operand& operand, uint32_t words);
void store_words(Translator& t, const Operand& operand, Value words);
/// Likewise for registers that travel through memory.
void copy_registers_to(Translator& t, const Operand& registers, Value pointer);
void copy_registers_from(Translator& t, const Operand& registers, Value pointer);

}  // namespace zluda::ptx
