// What the families that handle floats share.
#pragma once

#include "ptx/library/rounding.h"
#include "ptx/lower/translator.h"

namespace zluda::ptx {

/// From .rz, .rzi and their kin.
Rounding rounding_of(const Spelling& spelling);

/// The one or two elements of a value of `type`.
Values unpack(Value value, Type type);
Value pack(const Values& elements);

/// An f16 or bf16 as an f32; anything else stays.
Value widen(Value value, Type type);
/// An f32 or f64, rounded once to `type`.
Value narrow(Value value, Type type, Rounding rounding = Rounding::nearest);

/// A subnormal f16, f32 or f64 becomes a zero of its sign.
Value flush(Value value);
/// Into [0, 1], with NaN as 0.
Value saturate(Value value);
/// Negative numbers become +0.
Value rectify(Value value);
/// A NaN of 16 bits becomes 0x7fff.
Value with_canonical_nan(Value value, Type type);
Value absolute(Value value);

}  // namespace zluda::ptx
