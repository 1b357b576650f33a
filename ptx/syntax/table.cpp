#include "ptx/syntax/table.h"

#include <algorithm>

#include "ptx/syntax/lexer.h"

namespace zluda::ptx {
namespace {

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    while (!text.empty()) {
        const std::string_view part = text.substr(0, text.find_first_of(separators));
        if (!part.empty()) parts.push_back(part);
        text.remove_prefix(std::min(text.size(), part.size() + 1));
    }
    return parts;
}

bool remove_prefix(std::string_view& text, char mark) {
    const bool found = text.starts_with(mark);
    text.remove_prefix(found);
    return found;
}

bool remove_suffix(std::string_view& text, char mark) {
    const bool found = text.ends_with(mark);
    text.remove_suffix(found);
    return found;
}

void add_choices(std::string_view text, std::vector<std::string_view>& choices) {
    for (std::string_view choice : split(text, "|")) {
        if (remove_prefix(choice, '$')) {
            add_choices(modifier_set(choice), choices);
        } else {
            choices.push_back(choice);
        }
    }
}

ModifierSlot read_slot(std::string_view text) {
    ModifierSlot slot{.is_optional = remove_prefix(text, '[') && remove_suffix(text, ']')};
    add_choices(text, slot.choices);
    return slot;
}

OperandRule read_operand(std::string_view text) {
    using Shape = OperandRule::Shape;
    using Count = OperandRule::Count;
    if (text == "[]") return {Shape::address};
    if (text == "image") return {Shape::image};
    if (text == "label") return {Shape::label};
    if (text == "labels") return {Shape::branch_targets};
    if (text == "#") return {Shape::literal};
    if (text == "any") return {Shape::any};

    OperandRule rule;
    rule.is_result = remove_prefix(text, '=');
    rule.may_be_pair = remove_suffix(text, '|');
    rule.may_be_parts = remove_suffix(text, '&');
    rule.may_select = remove_suffix(text, '.');
    rule.may_be_wider = remove_suffix(text, '+');
    if (const size_t star = text.find('*'); star != std::string_view::npos) {
        const std::string_view count = text.substr(star + 1);
        rule.counted = count.empty()  ? Count::any
                       : count == "v" ? Count::from_vector
                       : count == "x" ? Count::from_matrices
                                      : Count::fixed;
        if (rule.counted == Count::fixed) rule.count = count[0] - '0';
        text = text.substr(0, star);
    }
    rule.is_widened = text == "wide";
    if (rule.is_widened || is_digit(text[0])) {
        rule.type_index = static_cast<int8_t>(rule.is_widened ? 0 : text[0] - '0');
    } else {
        rule.type = type_named(text).value();
    }
    return rule;
}

FormRules read_form(const Form& form) {
    FormRules rules{.opcodes = split(form.opcodes, "|")};
    for (const std::string_view slot : split(form.modifiers, " ")) {
        if (slot == "...") {
            rules.takes_any_modifiers = true;
        } else {
            rules.slots.push_back(read_slot(slot));
        }
    }
    rules.takes_anything = form.operands == "...";
    if (rules.takes_anything) return rules;
    for (std::string_view operand : split(form.operands, " ")) {
        rules.required_operands += !remove_suffix(operand, '?');
        rules.operands.push_back(read_operand(operand));
    }
    return rules;
}

struct Table {
    std::vector<FormRules> rules;
    std::unordered_map<std::string_view, std::vector<uint16_t>> rows_of_opcode;
};

const Table& table() {
    // Never destroyed: a program may load modules while it exits.
    static const Table& instance = *[] {
        auto* result = new Table;
        for (const Form& form : instruction_table()) {
            const uint16_t row = result->rules.size();
            for (const std::string_view opcode : result->rules.emplace_back(read_form(form)).opcodes) {
                result->rows_of_opcode[opcode].push_back(row);
            }
        }
        return result;
    }();
    return instance;
}

bool offers(const ModifierSlot& slot, std::string_view modifier) {
    return std::ranges::find(slot.choices, modifier) != slot.choices.end();
}

/// Modifiers come in any order, except that types keep theirs, and so do state spaces. Others may be repeated.
bool allows(const FormRules& rules, const Spelling& spelling) {
    std::vector<bool> filled(rules.slots.size());
    size_t first_free_type = 0, first_free_space = 0;
    for (const std::string_view& modifier : spelling.modifiers) {
        const bool is_type = type_named(modifier).has_value();
        const bool is_space = space_named(modifier).has_value();
        size_t slot = is_type ? first_free_type : is_space ? first_free_space : 0;
        while (slot < filled.size() && (filled[slot] || !offers(rules.slots[slot], modifier))) ++slot;
        if (slot == filled.size()) {
            const bool is_repeated =
                !is_type && !is_space && &*std::ranges::find(spelling.modifiers, modifier) != &modifier;
            if (rules.takes_any_modifiers || is_repeated) continue;
            return false;
        }
        filled[slot] = true;
        if (is_type) first_free_type = slot + 1;
        if (is_space) first_free_space = slot + 1;
    }
    for (size_t slot = 0; slot < filled.size(); ++slot) {
        if (!filled[slot] && !rules.slots[slot].is_optional) return false;
    }
    return true;
}

std::string explain_mismatch(const Spelling& spelling, const std::vector<uint16_t>& rows) {
    for (const std::string_view modifier : spelling.modifiers) {
        const auto takes_it = [&](uint16_t row) {
            return std::ranges::any_of(rules_of(row).slots, [&](const auto& slot) { return offers(slot, modifier); });
        };
        if (std::ranges::none_of(rows, takes_it))
            return format("'{}' has no modifier '.{}'", spelling.opcode, modifier);
    }
    return format("'{}' lacks a modifier or a type, or has some that do not go together", spelling.text);
}

void read_spelling(std::string_view text, Spelling& spelling) {
    for (Lexer lexer({text}); !lexer.at(Token::Kind::end);) spelling.text += lexer.take().text;
    spelling.modifiers = split(spelling.text, ".");
    spelling.opcode = spelling.modifiers[0];
    spelling.modifiers.erase(spelling.modifiers.begin());
    spelling.takes_labels = spelling.opcode == "bra" || spelling.opcode == "brx";
    for (const std::string_view modifier : spelling.modifiers) {
        if (const auto type = type_named(modifier)) spelling.types.push_back(*type);
        if (const auto space = space_named(modifier); space && spelling.space == Space::generic)
            spelling.space = *space;
        if (modifier == "v2" || modifier == "v4" || modifier == "v8") spelling.vector = modifier[1] - '0';
    }

    const auto rows = table().rows_of_opcode.find(spelling.opcode);
    if (rows == table().rows_of_opcode.end()) {
        spelling.problem = format("unknown instruction '{}'", spelling.opcode);
        return;
    }
    for (const uint16_t row : rows->second) {
        if (allows(rules_of(row), spelling)) spelling.forms.push_back(row);
    }
    if (spelling.forms.empty()) spelling.problem = explain_mismatch(spelling, rows->second);
}

}  // namespace

const FormRules& rules_of(size_t form) { return table().rules[form]; }

const Spelling& Spellings::find(std::string_view text) {
    if (const auto found = known_.find(text); found != known_.end()) return found->second;
    Spelling& spelling = known_[std::string(text)];
    read_spelling(text, spelling);
    return spelling;
}

bool Spelling::has(std::string_view modifier) const {
    return std::ranges::find(modifiers, modifier) != modifiers.end();
}

std::string_view Spelling::which(std::initializer_list<std::string_view> choices) const {
    const auto found = std::ranges::find_first_of(modifiers, choices);
    return found == modifiers.end() ? std::string_view() : *found;
}

bool Spelling::names_space(Space wanted) const {
    return std::ranges::any_of(modifiers, [&](std::string_view modifier) { return space_named(modifier) == wanted; });
}

uint32_t Spelling::coordinates() const {
    if (has("1d")) return 1;
    if (has("2d") || has("a1d")) return 2;
    if (!which({"3d", "a2d", "cube", "2dms"}).empty()) return 3;
    return has("acube") || has("a2dms") ? 4 : 0;
}

Type OperandRule::type_in(const Spelling& spelling) const {
    if (type_index < 0) return type;
    return is_widened ? widened(spelling.types[type_index]) : spelling.types[type_index];
}

size_t OperandRule::count_in(const Spelling& spelling) const {
    switch (counted) {
    case Count::fixed: return count;
    case Count::from_vector: return spelling.vector;
    case Count::from_matrices: return spelling.has("x4") ? 4 : spelling.has("x2") ? 2 : 1;
    case Count::any: break;
    }
    return 0;
}

}  // namespace zluda::ptx
