#define SPV_ENABLE_UTILITY_CODE
#include "tests/intel/interpreter/module.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace spirv {

using namespace spv;
using zluda::fail;
using zluda::Status;

Module::Module(std::string_view bytes) : words_(bytes.size() / 4) {
    constexpr size_t header_words = 5, bound_word = 3;
    std::ranges::copy(bytes.substr(0, words_.size() * 4), reinterpret_cast<char*>(words_.data()));
    if (words_.size() < header_words || words_[0] != MagicNumber) fail(Status::invalid_image, "this is not SPIR-V");
    types_.resize(words_[bound_word]);
    type_ids_.resize(words_[bound_word]);
    for (auto rest = std::span<const uint32_t>(words_).subspan(header_words); !rest.empty();) {
        const size_t length = rest[0] >> WordCountShift;
        if (length == 0 || length > rest.size()) fail(Status::invalid_image, "an instruction is cut short");
        Instruction instruction{static_cast<Op>(rest[0] & OpCodeMask)};
        bool has_result = false, has_type = false;
        HasResultAndType(instruction.opcode, &has_result, &has_type);
        if (has_type) instruction.type = rest[1];
        if (has_result) instruction.result = rest[1 + has_type];
        instruction.operands = rest.first(length).subspan(1 + has_type + has_result);
        add(instruction);
        rest = rest.subspan(length);
    }
}

void Module::add(const Instruction& instruction) {
    const auto operands = instruction.operands;
    type_ids_.at(instruction.result) = instruction.type;
    switch (instruction.opcode) {
    case OpEntryPoint: entry_points_[reinterpret_cast<const char*>(&operands[2])] = operands[1]; break;
    case OpExecutionMode:
        if (operands[1] == ExecutionModeSubgroupSize) functions_[operands[0]].sub_group_size = operands[2];
        break;
    case OpDecorate:
        if (operands[1] == DecorationBuiltIn) built_ins_[operands[0]] = static_cast<BuiltIn>(operands[2]);
        break;
    case OpFunction: open_function_ = &functions_[instruction.result]; break;
    case OpFunctionParameter: open_function_->parameters.push_back(instruction); break;
    case OpLabel: open_function_->blocks.push_back({instruction.result}); break;
    case OpFunctionEnd: open_function_ = nullptr; break;
    default:
        if (open_function_) {
            open_function_->blocks.back().instructions.push_back(instruction);
        } else if (instruction.type) {
            globals_.push_back(instruction);
        } else if (instruction.opcode >= OpTypeVoid && instruction.opcode <= OpTypeFunction) {
            add_type(instruction);
        }
    }
}

void Module::add_type(const Instruction& instruction) {
    const auto operands = instruction.operands;
    Type& made = types_[instruction.result];
    switch (instruction.opcode) {
    case OpTypeVoid:
    case OpTypeFunction: break;
    case OpTypeBool: made = {.bits = 1, .bytes = 1}; break;
    case OpTypeInt: made = {.bits = operands[0], .bytes = operands[0] / 8}; break;
    case OpTypePointer: made = {64, 1, 8, operands[1], static_cast<StorageClass>(operands[0])}; break;
    case OpTypeVector:
        made = {type(operands[0]).bits, operands[1], type(operands[0]).bytes * std::bit_ceil(operands[1]), operands[0]};
        break;
    case OpTypeArray: {
        const uint32_t length = std::ranges::find(globals_, operands[1], &Instruction::result)->operands[0];
        made = {.bytes = type(operands[0]).bytes * length, .element = operands[0]};
        break;
    }
    case OpTypeStruct:
        if (operands.size() != 1) fail(Status::not_supported, "the interpreter lacks structures of several members");
        made = {.bytes = type(operands[0]).bytes, .element = operands[0]};
        break;
    default: fail(Status::not_supported, "the interpreter has only integers and pointers");
    }
}

BuiltIn Module::built_in(Id variable) const {
    const auto found = built_ins_.find(variable);
    return found == built_ins_.end() ? BuiltInMax : found->second;
}

const Kernel* Module::kernel(const std::string& name) const {
    const auto found = entry_points_.find(name);
    return found == entry_points_.end() ? nullptr : &functions_.at(found->second);
}

}  // namespace spirv
