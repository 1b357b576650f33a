// Logic, shifts and bit fields.
#include "ptx/lower/translator.h"

namespace zluda::ptx {
namespace {

// PTX's shifts take any 32-bit distance.
Value shift_left(Value value, Value distance) {
    const uint32_t bits = value.bits();
    return distance.below(bits).select(value << (distance & (bits - 1)).resize(bits), 0);
}

Value shift_right(Value value, Value distance, bool is_signed) {
    const uint32_t bits = value.bits();
    if (is_signed) return value.shift_right(distance.min(bits - 1).resize(bits), true);
    return distance.below(bits).select(value >> (distance & (bits - 1)).resize(bits), 0);
}

/// `count` ones, in the type of `model`.
Value low_ones(Value model, Value count) { return ~shift_left(model.like(-1), count); }

Value leading_zeros(Value value) {
    return value.builder().intrinsic("ctlz", {value, value.builder().constant(ir::i1, 0)}).resize(32);
}

/// The function of `inputs` whose truth table is `table`, split on the first of them.
Value from_truth_table(std::span<const Value> inputs, uint32_t table) {
    const uint32_t rows = 1U << (inputs.size() - 1), all = (1U << rows) - 1;
    const uint32_t if_clear = table & all, if_set = table >> rows & all;
    const Value first = inputs[0];
    const auto rest = [&](uint32_t part) { return from_truth_table(inputs.subspan(1), part); };
    if (if_set == if_clear) return if_set == 0 ? first.like(0) : if_set == all ? first.like(-1) : rest(if_set);
    if (if_set == all && if_clear == 0) return first;
    if (if_set == 0 && if_clear == all) return ~first;
    if (if_clear == 0) return first & rest(if_set);
    if (if_set == 0) return ~first & rest(if_clear);
    if (if_set == all) return first | rest(if_clear);
    if (if_clear == all) return ~first | rest(if_set);
    if ((if_set ^ if_clear) == all) return first ^ rest(if_clear);
    return (first & rest(if_set)) | (~first & rest(if_clear));
}

Value three_input_logic(Translator& t) {
    const Value result = from_truth_table(Values{t.read(1), t.read(2), t.read(3)}, t.operand(4).value & 0xff);
    if (t.operand_count() == 6)
        t.write_second(t.has("or") ? result.differs(0) | t.read(5) : result.differs(0) & t.read(5));
    return result;
}

Value funnel_shift(Translator& t) {
    const Value low = t.read(1), high = t.read(2), distance = t.read(3);
    const Value shifted = t.builder.intrinsic(t.has("l") ? "fshl" : "fshr", {high, low, distance});
    return t.has("wrap") ? shifted : distance.below(32).select(shifted, t.has("l") ? low : high);
}

Value find_top_bit(Translator& t) {
    Value value = t.read(1);
    const uint32_t top = value.bits() - 1;
    if (is_signed(t.type())) value = value ^ value.shift_right(top, true);
    const Value zeros = leading_zeros(value);
    return t.has("shiftamt") ? value.equals(0).select(-1, zeros) : zeros.like(top) - zeros;
}

Value sign_extend_from(Value value, Value width) {
    const Value excess = width.like(value.bits()) - width.min(value.bits());
    return shift_right(shift_left(value, excess), excess, true);
}

Value extract_field(Translator& t) {
    const Value position = t.read(2) & 0xff, length = t.read(3) & 0xff;
    const Value moved = shift_right(t.read(1), position, is_signed(t.type()));
    return is_signed(t.type()) ? sign_extend_from(moved, length) : moved & low_ones(moved, length);
}

Value insert_field(Translator& t) {
    const Value field = t.read(1), position = t.read(3) & 0xff;
    const Value mask = shift_left(low_ones(field, t.read(4) & 0xff), position);
    return (t.read(2) & ~mask) | (shift_left(field, position) & mask);
}

/// The four nibbles of a selector that does what a named mode does.
Value selector_of_mode(std::string_view mode, Value choice) {
    const uint64_t selectors = mode == "f4e"   ? 0x6543'5432'4321'3210
                               : mode == "b4e" ? 0x0123'7012'6701'5670
                               : mode == "rc8" ? 0x3333'2222'1111'0000
                               : mode == "ecl" ? 0x3333'3222'3211'3210
                               : mode == "ecr" ? 0x3210'2210'1110'0000
                                               : 0x3232'1010'3232'1010;
    return (choice.builder().constant(ir::i64, selectors) >> ((choice & 3) * 16).resize(64)).resize(32);
}

Value permute_bytes(Translator& t) {
    const Value a = t.read(1), b = t.read(2);
    const std::string_view mode = t.spelling().which({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
    const Value selector = mode.empty() ? t.read(3) : selector_of_mode(mode, t.read(3));
    Values bytes;
    for (uint32_t index = 0; index < 4; ++index) {
        const Value nibble = selector >> (4 * index);
        const Value byte = ((nibble & 4).equals(0).select(a, b) >> ((nibble & 3) * 8)).resize(8);
        bytes.push_back((nibble & 8).equals(0).select(byte, byte.shift_right(7, true)));
    }
    return ir::join(bytes);
}

Value compute(Translator& t) {
    if (t.is("lop3")) return three_input_logic(t);
    if (t.is("shf")) return funnel_shift(t);
    if (t.is("bfind")) return find_top_bit(t);
    if (t.is("bfe")) return extract_field(t);
    if (t.is("bfi")) return insert_field(t);
    if (t.is("prmt")) return permute_bytes(t);
    const Value a = t.read(1);
    if (t.is("not")) return ~a;
    if (t.is("cnot")) return a.equals(0).resize(a.bits());
    if (t.is("popc")) return t.builder.intrinsic("ctpop", {a}).resize(32);
    if (t.is("clz")) return leading_zeros(a);
    if (t.is("brev")) return t.builder.intrinsic("bitreverse", {a});
    const Value b = t.read(2);
    if (t.is("and")) return a & b;
    if (t.is("or")) return a | b;
    if (t.is("xor")) return a ^ b;
    if (t.is("shl")) return shift_left(a, b);
    if (t.is("shr")) return shift_right(a, b, is_signed(t.type()));
    if (t.is("fns")) return t.builder.library("zluda_find_nth_set", ir::i32, {a, b, t.read(3)});
    const Value width = t.has("wrap") ? b & 31 : b;
    if (t.is("bmsk")) return shift_left(low_ones(a, width), t.has("wrap") ? a & 31 : a);
    return is_signed(t.type()) ? sign_extend_from(a, width) : a & low_ones(a, width);  // szext
}

}  // namespace

void translate_logic(Translator& t) { t.write(compute(t)); }

}  // namespace zluda::ptx
