// What a unit declares at module scope, and where.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "ptx/program.h"
#include "ptx/syntax/symbol.h"

namespace zluda::ptx {

enum class Linkage : uint8_t { internal, visible, weak, external };

struct Item {
    Symbol symbol;
    Linkage linkage = Linkage::internal;
    uint32_t unit = 0;
    std::string alias_of;
    std::string owner;  ///< the function inside which a variable is declared, if any

    /// A function's text. A variable's runs from its specifiers to the end of its initializer.
    uint64_t begin = 0, end = 0;
    uint32_t line = 1, column = 1;

    bool managed = false;
    bool has_initializer = false;
    uint64_t shared_bytes = 0;  ///< declared inside a function

    // A kernel's.
    std::vector<Parameter> parameters;
    uint32_t max_threads = 0;
    std::vector<uint32_t> required_block;
    uint32_t target = 0;

    static auto fields(auto& self) {
        return std::tie(self.symbol, self.linkage, self.unit, self.alias_of, self.owner, self.begin, self.end,
                        self.line, self.column, self.managed, self.has_initializer, self.shared_bytes, self.parameters,
                        self.max_threads, self.required_block, self.target);
    }
};

/// Appends the unit's items. It skips function bodies and initializers, so it finds only some of the errors.
void outline_unit(const Source& source, uint32_t unit, std::vector<Item>& items);

/// The name under which a variable that is declared inside a function is known at module scope.
std::string owned_name(std::string_view owner, std::string_view name);

}  // namespace zluda::ptx
