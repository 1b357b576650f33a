// Integer arithmetic.
#include "ptx/lower/translator.h"

namespace zluda::ptx {
namespace {

Value high_product(Value a, Value b, bool is_signed) {
    const uint32_t bits = a.bits();
    if (bits < 64) return (a.resize(2 * bits, is_signed) * b.resize(2 * bits, is_signed)).field(bits, bits);
    const Value high = a.builder().library("zluda_multiply_high_u64", ir::i64, {a, b});
    return is_signed ? high - (a.shift_right(63, true) & b) - (b.shift_right(63, true) & a) : high;
}

Value product(Translator& t) {
    const bool sign = is_signed(t.type());
    const Value a = t.read(1), b = t.read(2);
    if (t.is("mul24") || t.is("mad24")) {
        const Value whole = a.resize(24).resize(64, sign) * b.resize(24).resize(64, sign);
        return whole.field(t.has("hi") ? 16 : 0, 32);
    }
    if (t.has("wide")) return a.resize(2 * a.bits(), sign) * b.resize(2 * a.bits(), sign);
    return t.has("hi") ? high_product(a, b, sign) : a * b;
}

/// With the carry that the instruction reads and writes. A subtraction adds the complement, so the flag is clear
/// after a borrow. The manual does not show that, but nvcc's own code mixes sub.cc with addc and relies on it.
Value add_or_subtract(Translator& t, Value a, Value b) {
    const bool subtracts = t.is("sub") || t.is("subc");
    if (t.has("sat")) return t.builder.intrinsic(subtracts ? "ssub.sat" : "sadd.sat", {a, b});
    const Value partial = subtracts ? a - b : a + b;
    const bool carries_in = t.spelling().opcode.ends_with('c');
    Value result = partial;
    if (carries_in) {
        const Value carry = (subtracts ? ~t.carry() : t.carry()).resize(a.bits());
        result = subtracts ? partial - carry : partial + carry;
    }
    if (t.has("cc")) {
        const Value first = subtracts ? a.below(b) : partial.below(a);
        const Value wrapped = !carries_in ? first : first | (subtracts ? result.above(partial) : result.below(partial));
        t.set_carry(subtracts ? ~wrapped : wrapped);
    }
    return result;
}

/// Division by zero gives all ones, and the one quotient that overflows wraps.
Value divide(Translator& t) {
    const bool sign = is_signed(t.type());
    const Value a = t.read(1), b = t.read(2);
    const Value by_zero = b.equals(0);
    const Value overflows = sign ? b.equals(-1) & a.equals(uint64_t{1} << (a.bits() - 1)) : by_zero;
    const bool is_safe = b.constant() && by_zero.constant() == 0U && b.equals(-1).constant() == 0U;
    const Value divisor = is_safe ? b : (by_zero | overflows).select(1, b);
    return by_zero.select(-1, t.is("div") ? a.divide(divisor, sign) : a.remainder(divisor, sign));
}

Value dot_product(Translator& t) {
    Values args{t.read(1), t.read(2), t.read(3), t.builder.word(is_signed(t.type(0))),
                t.builder.word(is_signed(t.type(1)))};
    if (t.has("hi")) args[1] = args[1] >> 16;
    return t.builder.library(t.is("dp4a") ? "zluda_dot4" : "zluda_dot2", ir::i32, args);
}

Value elementwise(Translator& t, Value a, Value b) {
    const bool sign = is_signed(t.type());
    if (!t.is("min") && !t.is("max")) return add_or_subtract(t, a, b);
    const Value chosen = t.is("min") ? a.min(b, sign) : a.max(b, sign);
    return t.has("relu") ? chosen.max(0, true) : chosen;
}

Value compute(Translator& t) {
    const std::string_view opcode = t.spelling().opcode;
    if (opcode.starts_with("mul")) return product(t);
    if (opcode.starts_with("mad")) return add_or_subtract(t, product(t), t.read(3));
    if (opcode == "div" || opcode == "rem") return divide(t);
    if (opcode.starts_with("dp")) return dot_product(t);
    const Value a = t.read(1);
    if (opcode == "neg") return -a;
    if (opcode == "abs") return t.builder.intrinsic("abs", {a, t.builder.constant(ir::i1, 0)});
    const Value b = t.read(2);
    if (opcode == "sad") return t.read(3) + a.below(b, is_signed(t.type())).select(b - a, a - b);
    if (!is_packed(t.type())) return elementwise(t, a, b);
    const Values a_halves = ir::split(a, 2), b_halves = ir::split(b, 2);
    return ir::join({elementwise(t, a_halves[0], b_halves[0]), elementwise(t, a_halves[1], b_halves[1])});
}

}  // namespace

void translate_integer(Translator& t) { t.write(compute(t)); }

}  // namespace zluda::ptx
