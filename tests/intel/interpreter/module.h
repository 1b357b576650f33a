// A SPIR-V module as the interpreter needs it: kernels of integers and pointers, without calls.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <spirv/unified1/spirv.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace spirv {

using Id = uint32_t;

struct Type {
    uint32_t bits = 0;  ///< of a scalar, or of each component
    uint32_t components = 1;
    uint64_t bytes = 0;
    Id element = 0;  ///< of an array, or what a pointer points to
    spv::StorageClass storage = spv::StorageClassMax;
};

struct Instruction {
    spv::Op opcode;
    Id type = 0, result = 0;
    std::span<const uint32_t> operands;
};

struct Block {
    Id label;
    std::vector<Instruction> instructions;
};

struct Kernel {
    std::vector<Instruction> parameters;
    std::vector<Block> blocks;
    uint32_t sub_group_size = 0;  ///< 0 if it names none
};

class Module {
public:
    /// Throws zluda::Error for what the interpreter lacks. The module is otherwise taken to be valid.
    explicit Module(std::string_view bytes);
    Module(const Module&) = delete;

    const Type& type(Id id) const { return types_[id]; }
    const Type& type_of(Id value) const { return types_[type_ids_[value]]; }
    Id bound() const { return types_.size(); }
    /// The constants and variables outside functions.
    const std::vector<Instruction>& globals() const { return globals_; }
    /// BuiltInMax for an ordinary variable.
    spv::BuiltIn built_in(Id variable) const;
    /// Null if there is none of that name.
    const Kernel* kernel(const std::string& name) const;

private:
    void add(const Instruction& instruction);
    void add_type(const Instruction& instruction);

    std::vector<uint32_t> words_;
    std::vector<Type> types_;
    std::vector<Id> type_ids_;
    std::vector<Instruction> globals_;
    std::map<Id, spv::BuiltIn> built_ins_;
    std::map<std::string, Id> entry_points_;
    std::map<Id, Kernel> functions_;
    Kernel* open_function_ = nullptr;
};

}  // namespace spirv
