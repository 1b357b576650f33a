#include "tests/conformance/numbers.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>
#include <stdexcept>

namespace conformance {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 55, "rounding once to f64 needs two more bits");

int bias_of(const Type& type) { return static_cast<int>(type.infinity() >> type.fraction_bits) / 2; }

Real evaluate(const std::function<Real()>& operation, int mode) {
    std::fesetround(mode);
    const volatile Real value = operation();
    std::fesetround(FE_TONEAREST);
    return value;
}

uint64_t random_element(const Type& type, Random& random) {
    const uint64_t bits = random.next() & type.mask();
    if (type.name == "count") return random.below(8) ? random.below(70) : bits;
    if (random.below(3) == 0) return bits;
    if (!type.is_float()) {
        const uint64_t small = bits >> random.below(type.bits);
        return (random.below(3) ? small : -small) & type.mask();
    }
    // Moderate exponents make operands interact, and short fractions give ties and exact results.
    const int spread = std::min(random.below(4) ? 4 : 66, bias_of(type));
    const uint64_t exponent = bias_of(type) - spread + random.below(2 * spread + 1);
    const unsigned dropped = random.below(3) ? 0 : random.below(type.fraction_bits);
    return (bits & ~type.infinity()) >> dropped << dropped | exponent << type.fraction_bits;
}

}  // namespace

const Type& type_named(std::string_view name) {
    static const Type types[] = {
        {"pred", 1},
        {"count", 32},
        {"b8", 8},
        {"b16", 16},
        {"b32", 32},
        {"b64", 64},
        {"u8", 8},
        {"u16", 16},
        {"u32", 32},
        {"u64", 64},
        {"s8", 8, true},
        {"s16", 16, true},
        {"s32", 32, true},
        {"s64", 64, true},
        {"f16", 16, true, 10},
        {"bf16", 16, true, 7},
        {"f32", 32, true, 23},
        {"f64", 64, true, 52},
        {"f16x2", 16, true, 10, 2},
        {"bf16x2", 16, true, 7, 2},
    };
    for (const Type& type : types) {
        if (type.name == name) return type;
    }
    throw std::logic_error(format("no type is named '{}'", name));
}

Wide Type::integer(uint64_t value) const {
    value &= mask();
    return is_signed && (value & sign_bit()) ? Wide{value} - (Wide{1} << bits) : Wide{value};
}

uint64_t Type::saturate(Wide value) const {
    const Wide lowest = is_signed ? -Wide{sign_bit()} : 0;
    return static_cast<uint64_t>(std::clamp(value, lowest, lowest + mask()));
}

Real Type::real(uint64_t value) const {
    if (is_nan(value)) return std::numeric_limits<Real>::quiet_NaN();
    const Real sign = value & sign_bit() ? -1 : 1;
    if ((value & infinity()) == infinity()) return sign * std::numeric_limits<Real>::infinity();
    const int exponent = static_cast<int>((value & infinity()) >> fraction_bits);
    const uint64_t one = uint64_t{1} << fraction_bits;
    const Real significand = (value & (one - 1)) | (exponent ? one : 0);
    return sign * std::ldexp(significand, std::max(exponent, 1) - bias_of(*this) - static_cast<int>(fraction_bits));
}

uint64_t Type::encode(Real value, Rounding rounding, bool inexact) const {
    if (std::isnan(value)) return nan();
    const uint64_t sign = std::signbit(value) ? sign_bit() : 0;
    if (std::isinf(value)) return sign | infinity();
    if (value == 0) return sign;
    const bool away = rounding == (sign ? Rounding::rm : Rounding::rp);
    const int bias = bias_of(*this);
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    if (exponent > bias) return sign | (away || rounding == Rounding::rn ? infinity() : infinity() - 1);
    const Real scaled = std::ldexp(std::fabs(value), static_cast<int>(fraction_bits) - exponent);
    const auto whole = static_cast<uint64_t>(scaled);
    const Real rest = scaled - whole;
    const bool up = rounding == Rounding::rn ? rest > 0.5 || (rest == 0.5 && (inexact || whole % 2))
                                             : away && (rest > 0 || inexact);
    return sign | ((static_cast<uint64_t>(exponent + bias - 1) << fraction_bits) + whole + up);
}

uint64_t Type::round(const std::function<Real()>& operation, Rounding rounding) const {
    const Real below = evaluate(operation, FE_DOWNWARD), above = evaluate(operation, FE_UPWARD);
    // The two differ in the sign of an exact zero.
    if (below == above) return encode(rounding == Rounding::rm ? below : above, rounding);
    return encode(below > 0 ? below : above, rounding, true);
}

std::vector<uint64_t> Type::edge_values() const {
    if (name == "count") return {0, 1, 2, 7, 8, 15, 16, 17, 24, 31, 32, 33, 63, 64, 65, 255, 256, 257, 0xffffffff};
    std::vector<uint64_t> values;
    if (is_float()) {
        const uint64_t normal = uint64_t{1} << fraction_bits, one = encode(1);
        for (const uint64_t value :
             {uint64_t{0}, uint64_t{1}, normal - 1, normal, one - 1, one, one + 1, encode(0.5), encode(2.5),
              encode(255.5), encode(0x1p31), encode(0x1p32), encode(0x1p63), infinity() - 1, infinity()}) {
            values.insert(values.end(), {value, value | sign_bit()});
        }
        values.insert(values.end(), {nan(), infinity() | normal / 2 | sign_bit()});
    } else {
        for (const unsigned power : {7, 8, 15, 16, 23, 24, 31, 32, 53}) {
            if (power + 1 < bits) values.insert(values.end(), {(1ULL << power) - 1, 1ULL << power});
        }
        values.insert(values.end(), {0, 1, 2, 3, 10, -1ULL, -2ULL, -129ULL, sign_bit() - 1, sign_bit(), sign_bit() + 1,
                                     0x1000001, 0x5555555555555555, 0x8000008000000001});
    }
    for (uint64_t& value : values) value &= mask();
    if (elements == 2) {
        for (size_t i = 0; i < values.size(); ++i) values[i] |= (values[i * 7 % values.size()] & mask()) << bits;
    }
    return values;
}

uint64_t Type::random_value(Random& random) const {
    uint64_t value = 0;
    for (unsigned i = 0; i < elements; ++i) value |= random_element(*this, random) << (i * bits);
    return value;
}

}  // namespace conformance
