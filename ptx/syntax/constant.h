// Constant expressions.
#pragma once

#include "ptx/syntax/lexer.h"
#include "ptx/syntax/types.h"

namespace zluda::ptx {

struct Constant {
    Type type = Type::s64;  ///< s64, u64, f64, or f32 for an exact 0f literal
    uint64_t bits = 0;

    double as_double() const;
    /// The bits of the constant as a value of `wanted`.
    uint64_t bits_as(Type wanted) const;
};

bool at_constant(const Lexer& lexer);
Constant parse_constant(Lexer& lexer);
/// A constant expression that must be an integer.
int64_t parse_integer(Lexer& lexer);
/// One number without operators, from 0 to `most`.
uint64_t parse_count(Lexer& lexer, uint64_t most = UINT32_MAX);

}  // namespace zluda::ptx
