// Instructions made up from the rows of the instruction table.
#pragma once

#include <string>
#include <vector>

#include "ptx/syntax/table.h"

namespace zluda::ptx::testing {

using Modifiers = std::vector<std::string_view>;

/// Ways to fill a row's slots: all of them if there are few, else a fixed sample in which each choice occurs.
std::vector<Modifiers> fillings_of(const FormRules& rules, size_t most);

/// An instruction with operands that fit the row, or empty if the row does not say enough about them.
std::string example_of(const FormRules& rules, std::string_view opcode, const Modifiers& modifiers);

/// A module whose kernel `k` has one of the instructions on each line, from `first_example_line`.
std::string module_of(const std::vector<std::string>& instructions, std::string_view target);
inline constexpr size_t first_example_line = 6;

}  // namespace zluda::ptx::testing
