// The names that a function declares, in nested blocks.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ptx/syntax/function.h"

namespace zluda::ptx {

class Scopes {
public:
    struct Binding {
        Operand::Kind kind;
        uint32_t index;
        uint32_t vector = 1;  ///< consecutive registers that make one vector register
        uint32_t range = 0;   ///< for %r<range>
        uint32_t depth = 0;
    };

    uint32_t depth() const { return marks_.size(); }
    void open() { marks_.push_back(changes_.size()); }

    void close() {
        for (; changes_.size() > marks_.back(); changes_.pop_back()) changes_.back()->pop_back();
        marks_.pop_back();
    }

    /// Returns false if this block has declared the name already.
    bool declare(std::string_view name, Binding binding) {
        Stack& stack = (binding.range ? ranges_ : names_)[name];
        if (!stack.empty() && stack.back().depth == depth()) return false;
        binding.depth = depth();
        stack.push_back(binding);
        changes_.push_back(&stack);
        return true;
    }

    std::optional<Binding> find(std::string_view name) const {
        std::optional<Binding> best;
        if (const auto found = names_.find(name); found != names_.end() && !found->second.empty()) {
            best = found->second.back();
        }
        // The stem of a range may itself end in digits, so each split is tried, the longest number first.
        constexpr size_t most_digits = 9;
        size_t stem = name.size();
        while (stem > 0 && is_digit(name[stem - 1]) && name.size() - stem < most_digits) --stem;
        for (; stem < name.size(); ++stem) {
            const auto found = ranges_.find(name.substr(0, stem));
            if (found == ranges_.end()) continue;
            uint32_t number = 0;
            for (const char digit : name.substr(stem)) number = number * 10 + (digit - '0');
            for (auto binding = found->second.rbegin(); binding != found->second.rend(); ++binding) {
                if (number >= binding->range) continue;
                if (best && best->depth >= binding->depth) return best;
                return Binding{binding->kind, binding->index + number * binding->vector, binding->vector};
            }
        }
        return best;
    }

private:
    using Stack = std::vector<Binding>;

    std::unordered_map<std::string_view, Stack> names_, ranges_;
    std::vector<Stack*> changes_;
    std::vector<size_t> marks_;
};

}  // namespace zluda::ptx
