// Video instructions. The scalar ones compute in 64 bits, and the packed ones in 32.
#include "ptx/lower/comparison.h"

namespace zluda::ptx {
namespace {

bool is_comparison(const Translator& t) { return t.spelling().opcode.starts_with("vset"); }
bool source_is_signed(const Translator& t, size_t operand) { return is_signed(t.type(operand - is_comparison(t))); }
bool result_is_signed(const Translator& t) { return !is_comparison(t) && is_signed(t.type()); }

Value clamp(Value value, uint32_t bits, bool is_signed) {
    const int64_t highest = (int64_t{1} << (bits - is_signed)) - 1;
    return value.min(highest, true).max(is_signed ? -highest - 1 : 0, true);
}

Value operate(Translator& t, Value a, Value b) {
    const std::string_view opcode = t.spelling().opcode;
    if (opcode.starts_with("vadd")) return a + b;
    if (opcode.starts_with("vsub")) return a - b;
    if (opcode.starts_with("vmin")) return a.min(b, true);
    if (opcode.starts_with("vmax")) return a.max(b, true);
    if (opcode.starts_with("vabsdiff")) return a.max(b, true) - a.min(b, true);
    if (opcode.starts_with("vavrg")) return (a + b + (a + b).above(-1, true).resize(a.bits())).shift_right(1, true);
    if (is_comparison(t)) return compare_integers(t.spelling(), a, b, true).resize(a.bits());
    const Value distance = t.has("clamp") ? b.min(32) : b & 31;
    if (opcode == "vshr") return a.shift_right(distance, true);
    // The intermediate result has 34 bits.
    return (a << distance).resize(34).resize(64, true);
}

struct Part {
    uint32_t first_bit = 0, bits = 32;
};

Part part_of(const Translator& t, size_t operand) {
    const std::string_view selector = t.operand(operand).selector();
    if (selector.empty()) return {};
    const uint32_t bits = selector[0] == 'b' ? 8 : 16, first_bit = bits * (selector[1] - '0');
    if (selector.size() != 2 || first_bit >= 32) t.reject(Status::invalid_ptx, format("cannot select '.{}'", selector));
    return {first_bit, bits};
}

Value read_part(Translator& t, size_t operand) {
    const Part part = part_of(t, operand);
    return t.read(operand).field(part.first_bit, part.bits).resize(64, source_is_signed(t, operand));
}

Value compute_scalar(Translator& t) {
    Value result = operate(t, read_part(t, 1), read_part(t, 2));
    const Part part = part_of(t, 0);
    if (t.has("sat")) result = clamp(result, part.bits, result_is_signed(t));
    const std::string_view second = t.spelling().which({"add", "min", "max"});
    if (t.operand_count() == 3) {
        if (!second.empty() || part.bits != 32) t.reject(Status::invalid_ptx, "needs a fourth operand");
        return result.resize(32);
    }
    const Value c = t.read(3).resize(64, result_is_signed(t));
    if (!second.empty())
        return (second == "add" ? result + c : second == "min" ? result.min(c, true) : result.max(c, true)).resize(32);
    const int64_t mask = ((int64_t{1} << part.bits) - 1) << part.first_bit;
    return ((c & ~mask) | (result << part.first_bit & mask)).resize(32);
}

Value multiply_add(Translator& t) {
    const bool negates_product = t.operand(1).negated != t.operand(2).negated, negates_addend = t.operand(3).negated;
    const bool sign = source_is_signed(t, 1) || source_is_signed(t, 2) || negates_product || negates_addend;
    const Value a = read_part(t, 1), b = read_part(t, 2), c = t.read(3).resize(64, sign);
    Value product = a * b;
    // That of unsigned words may not fit in a signed number, but so large a one saturates anyway.
    if (sign && t.has("sat") && !source_is_signed(t, 1) && !source_is_signed(t, 2))
        product = product.min(int64_t{1} << 62);
    Value result = (negates_product ? -product : product) + (negates_addend ? -c : c) + t.has("po");
    result = result.shift_right(t.has("shr7") ? 7 : t.has("shr15") ? 15 : 0, sign);
    if (t.has("sat")) result = sign ? clamp(result, 32, true) : result.min(0xffff'ffff);
    return result.resize(32);
}

Value compute_packed(Translator& t, uint32_t lanes) {
    const uint32_t bits = 32 / lanes;
    const Value both[] = {t.read(1), t.read(2)};
    const auto source = [&](size_t operand, uint32_t lane) {
        const std::string_view selector = t.operand(operand).selector();
        if (!selector.empty() && (selector.size() != lanes + 1 || (selector[0] == 'b') != (lanes == 4))) {
            t.reject(Status::invalid_ptx, format("cannot select '.{}'", selector));
        }
        const uint32_t index = selector.empty() ? (operand - 1) * lanes + lane : selector[lanes - lane] - '0';
        return both[index / lanes].field(index % lanes * bits, bits).resize(32, source_is_signed(t, operand));
    };
    const std::string_view mask = t.operand(0).selector();
    Value sum = t.read(3);
    Values merged = ir::split(sum, lanes);
    for (uint32_t lane = 0; lane < lanes; ++lane) {
        if (!mask.empty() && mask.find(static_cast<char>('0' + lane)) == std::string_view::npos) continue;
        Value result = operate(t, source(1, lane), source(2, lane));
        if (t.has("sat")) result = clamp(result, bits, result_is_signed(t));
        sum = sum + result;
        merged[lane] = result.resize(bits);
    }
    return t.has("add") ? sum : ir::join(merged);
}

}  // namespace

void translate_video(Translator& t) {
    const char last = t.spelling().opcode.back();
    t.write(is_digit(last) ? compute_packed(t, last - '0') : t.is("vmad") ? multiply_add(t) : compute_scalar(t));
}

}  // namespace zluda::ptx
