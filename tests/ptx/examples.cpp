#include "tests/ptx/examples.h"

#include <algorithm>
#include <random>

#include "support/format.h"

namespace zluda::ptx::testing {
namespace {

using Shape = OperandRule::Shape;

std::string registers_of(Type type, size_t count, bool in_braces) {
    const std::string stem = type == Type::pred ? "p" : format("r{}_", std::max(bits_of(type), 8U));
    std::string text;
    for (size_t index = 0; index < count; ++index) text += format("{}{}{}", index ? ", " : "", stem, index);
    return in_braces || count > 1 ? "{" + text + "}" : text;
}

std::string image_of(const Spelling& spelling) {
    const uint32_t count = spelling.coordinates() == 3 ? 4 : spelling.coordinates();
    return count ? format("[r64_7, {}]", registers_of(Type::b32, count, true)) : "[r64_7]";
}

std::string operand_of(const OperandRule& rule, const Spelling& spelling) {
    switch (rule.shape) {
    case Shape::address: return spelling.space == Space::param ? "[argument]" : "[r64_7]";
    case Shape::image: return image_of(spelling);
    case Shape::label: return "start";
    case Shape::branch_targets: return "targets";
    case Shape::literal:
        if (spelling.opcode == "mma" || spelling.opcode == "st") return "0";
        return spelling.opcode == "pmevent" ? "1" : spelling.opcode == "cp" ? "16" : "128";
    case Shape::any: return {};
    case Shape::value: break;
    }
    if (rule.type_index >= static_cast<int>(spelling.types.size()) || rule.count_in(spelling) == 0) return {};
    if (spelling.opcode == "mbarrier" && rule.is_result && spelling.has("shared::cluster")) return "_";
    const bool is_fragment = spelling.opcode == "mma" || rule.counted == OperandRule::Count::from_matrices;
    const std::string text = registers_of(rule.type_in(spelling), rule.count_in(spelling), is_fragment);
    const bool needs_pair = spelling.opcode == "elect" || spelling.opcode == "lop3" ||
                            (spelling.opcode == "setp" && is_packed(spelling.types[0]));
    return rule.may_be_pair && needs_pair ? text + "|p1" : text;
}

}  // namespace

std::vector<Modifiers> fillings_of(const FormRules& rules, size_t most) {
    const auto size_of = [](const ModifierSlot& slot) { return slot.choices.size() + slot.is_optional; };
    const auto fill = [&](const std::vector<size_t>& picks) {
        Modifiers modifiers;
        for (size_t index = 0; index < picks.size(); ++index) {
            const ModifierSlot& slot = rules.slots[index];
            if (picks[index] >= slot.is_optional) modifiers.push_back(slot.choices[picks[index] - slot.is_optional]);
        }
        return modifiers;
    };
    size_t total = 1;
    for (const ModifierSlot& slot : rules.slots) total *= size_of(slot);
    std::vector<Modifiers> fillings;
    const auto numbered = [&](size_t number) {
        std::vector<size_t> picks;
        for (const ModifierSlot& slot : rules.slots) {
            picks.push_back(number % size_of(slot));
            number /= size_of(slot);
        }
        return fill(picks);
    };
    if (total <= most) {
        for (size_t number = 0; number < total; ++number) fillings.push_back(numbered(number));
        return fillings;
    }
    for (size_t index = 0; index < rules.slots.size(); ++index) {
        for (size_t pick = index > 0; pick < size_of(rules.slots[index]); ++pick) {
            std::vector<size_t> picks(rules.slots.size());
            picks[index] = pick;
            fillings.push_back(fill(picks));
        }
    }
    // Some choices need another beside them.
    for (std::mt19937_64 random(total); fillings.size() < most;) fillings.push_back(numbered(random() % total));
    return fillings;
}

std::string example_of(const FormRules& rules, std::string_view opcode, const Modifiers& modifiers) {
    if (rules.takes_anything) return {};
    std::string text(opcode);
    for (const std::string_view modifier : modifiers) text += format(".{}", modifier);
    Spellings spellings;
    const Spelling& spelling = spellings.find(text);
    const bool needs_optional = spelling.has("L2::cache_hint") ||
                                (opcode == "set" && !spelling.which({"and", "or", "xor"}).empty()) ||
                                (opcode[0] == 'v' && !spelling.which({"add", "min", "max"}).empty());
    for (size_t index = 0; index < rules.operands.size(); ++index) {
        const OperandRule& rule = rules.operands[index];
        const bool is_optional = index >= rules.required_operands;
        if (is_optional && rule.shape == Shape::any && spelling.has("bulk")) {
            const bool is_policy = index == rules.required_operands;
            if (spelling.has(is_policy ? "L2::cache_hint" : "cp_mask")) text += is_policy ? ", r64_0" : ", r16_0";
        }
        if (is_optional && (rule.shape == Shape::any || !needs_optional)) continue;
        std::string operand = operand_of(rule, spelling);
        if (operand.empty()) return {};
        if (opcode == "mma" && index == 4) operand = "r32_0";
        text += (index ? ", " : " ") + operand;
    }
    return text + ";";
}

std::string module_of(const std::vector<std::string>& instructions, std::string_view target) {
    std::string text = format(
        ".version 9.0\n.target {}\n.address_size 64\n.visible .entry k(.param .align 32 .b8 argument[32]) {{\n"
        ".reg .pred p<8>; .reg .b8 r8_<8>; .reg .b16 r16_<8>; .reg .b32 r32_<8>; .reg .b64 r64_<8>; .reg .b128 "
        "r128_<8>; "
        "start: targets: .branchtargets start;\n",
        target);
    for (const std::string& instruction : instructions) text += instruction + "\n";
    return text + "ret;\n}\n";
}

}  // namespace zluda::ptx::testing
