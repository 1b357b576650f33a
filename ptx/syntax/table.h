// The instruction table, which drives the parser, the checker, the lowering's dispatch and the coverage page.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx/syntax/types.h"

namespace zluda::ptx {

/// Which part of the lowering translates a form.
enum class Family : uint8_t {
    integer,
    logic,
    floating,
    comparison,
    conversion,
    video,
    movement,
    memory,
    atomic,
    bulk,
    control,
    synchronization,
    warp,
    matrix,
    texture,
    refused,
};

/// One row. forms.cpp explains the notation.
struct Form {
    Family family;
    std::string_view opcodes, modifiers, operands;
    std::string_view refusal = {};  ///< why it cannot be translated
};

std::span<const Form> instruction_table();
/// The modifiers that "$name" stands for in the table.
std::string_view modifier_set(std::string_view name);

/// An opcode with its modifiers, such as "ld.global.f32".
struct Spelling {
    std::string text;
    std::string_view opcode;
    std::vector<std::string_view> modifiers;  ///< all of them, without dots
    std::vector<Type> types;
    Space space = Space::generic;  ///< the first that it names
    uint32_t vector = 1;
    bool takes_labels = false;

    std::vector<uint16_t> forms;  ///< the rows that allow these modifiers
    std::string problem;          ///< if there are none

    bool has(std::string_view modifier) const;
    /// The first modifier that is one of `choices`, or empty.
    std::string_view which(std::initializer_list<std::string_view> choices) const;
    bool names_space(Space wanted) const;
    /// How many coordinates its texture geometry needs, with the layer and the sample.
    uint32_t coordinates() const;
};

class Spellings {
public:
    const Spelling& find(std::string_view text);

private:
    struct Hash : std::hash<std::string_view> {
        using is_transparent = void;
    };
    std::unordered_map<std::string, Spelling, Hash, std::equal_to<>> known_;
};

struct OperandRule {
    enum class Shape : uint8_t { value, address, image, label, branch_targets, literal, any };
    enum class Count : uint8_t { fixed, from_vector, from_matrices, any };

    Shape shape = Shape::value;
    Count counted = Count::fixed;
    uint8_t count = 1;
    int8_t type_index = -1;  ///< of the spelling's types, else `type` holds
    Type type = Type::b32;
    bool is_result = false, is_widened = false;
    bool may_be_wider = false, may_be_pair = false, may_be_parts = false, may_select = false;

    Type type_in(const Spelling& spelling) const;
    /// 0 for any.
    size_t count_in(const Spelling& spelling) const;
};

struct ModifierSlot {
    std::vector<std::string_view> choices;
    bool is_optional = false;
};

/// A row, read.
struct FormRules {
    std::vector<std::string_view> opcodes;
    std::vector<ModifierSlot> slots;
    std::vector<OperandRule> operands;
    size_t required_operands = 0;
    bool takes_any_modifiers = false;
    bool takes_anything = false;  ///< as operands
};

const FormRules& rules_of(size_t form);

}  // namespace zluda::ptx
