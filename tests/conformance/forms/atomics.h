// What atomics and the other reductions do to memory.
#pragma once

#include "tests/conformance/form.h"

namespace conformance {

struct Atomic {
    std::string operation, type;
    Reference update;  ///< of a in memory, with the operands b and c

    unsigned bits() const { return type_named(type).bits * type_named(type).elements; }
    bool is_reduction() const { return operation != "cas" && operation != "exch"; }
};

/// Those on one value.
std::vector<Atomic> all_atomics();
/// The minimum and maximum of 16-bit floats, which only vectors and bulk reductions have.
std::vector<Atomic> narrow_extremes();

/// Sets w, for an instruction with .L2::cache_hint.
inline constexpr const char* make_policy = "createpolicy.fractional.L2::evict_last.b64 w; ";

}  // namespace conformance
