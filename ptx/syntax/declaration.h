// Declarations of variables and functions, which the index and the parser both read.
#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include "ptx/syntax/lexer.h"
#include "ptx/syntax/types.h"

namespace zluda::ptx {

/// Variables that stand for an object: they hold its 64-bit handle.
enum class Opaque : uint8_t { none, texture, sampler, surface };

struct Declaration {
    Token name;
    Space space = Space::generic;
    Type type = Type::b8;
    Opaque opaque = Opaque::none;
    bool managed = false;
    uint32_t vector = 1;
    uint32_t alignment = 0;
    std::optional<uint32_t> range;     ///< %r<range>
    std::vector<uint64_t> dimensions;  ///< the first is 0 if it was left out

    uint64_t bytes() const;
    bool is_unsized() const { return !dimensions.empty() && dimensions[0] == 0; }
};

/// Reads from the state space up to the first name.
Declaration parse_specifiers(Lexer& lexer);
/// Reads one name, with its range or dimensions.
Declaration parse_declarator(Lexer& lexer, Declaration specifiers);

/// Reads what follows '=', and returns the bytes up to the last that it sets. `address_of` is asked about each name.
std::string parse_initializer(Lexer& lexer, const Declaration& variable,
                              const std::function<uint64_t(const Token& name)>& address_of);

/// The sizes of what a function takes and gives, in 32-bit words: what an indirect call and its target must share.
struct Signature {
    std::vector<uint32_t> results, parameters;

    bool operator==(const Signature&) const = default;
    static auto fields(auto& self) { return std::tie(self.results, self.parameters); }
};

struct FunctionHeader {
    Token name;
    bool is_kernel = false;
    std::vector<Declaration> results, parameters;
    uint32_t max_threads = 1024;
    uint32_t required_block[3] = {};
    uint64_t cluster_blocks = 1;

    Signature signature() const;
};

/// Reads from .entry, .func or .callprototype up to the body or the semicolon.
FunctionHeader parse_function_header(Lexer& lexer);

/// Where each of a kernel's parameters starts, and then where the last one ends.
std::vector<uint64_t> parameter_offsets(const FunctionHeader& kernel);

/// File, line and column.
using Place = std::array<uint32_t, 3>;
struct Location {
    Place place;
    std::optional<Place> inlined_at;
};
/// What follows .loc.
Location parse_location(Lexer& lexer);

/// Skips a .pragma, .file or .loc directive if one is next.
bool skip_annotation(Lexer& lexer);

}  // namespace zluda::ptx
