// Integer arithmetic, logic and bit manipulation.
#include <algorithm>
#include <bit>

#include "tests/conformance/form.h"

namespace conformance {
namespace {

using In = const Inputs&;
__extension__ using UnsignedWide = unsigned __int128;

constexpr const char* integer_types[] = {"s16", "u16", "s32", "u32", "s64", "u64"};

UnsignedWide product(const Type& type, In in) {
    return static_cast<UnsignedWide>(type.integer(in.a)) * static_cast<UnsignedWide>(type.integer(in.b));
}

Expected divide(const Type& type, uint64_t dividend, uint64_t divisor, bool remainder) {
    const Wide a = type.integer(dividend), b = type.integer(divisor);
    if (b == 0 || (b == -1 && dividend == type.sign_bit())) return Expected::anything();
    return remainder ? a % b : a / b;
}

FORM_FAMILY(integer_arithmetic) {
    for (const std::string name : integer_types) {
        const Type t = type_named(name);
        const std::string unary = repeated(name, 2), binary = repeated(name, 3), ternary = repeated(name, 4);
        family.add("add." + name, binary, [](In in) { return in.a + in.b; });
        family.add("sub." + name, binary, [](In in) { return in.a - in.b; });
        family.add("mul.lo." + name, binary, [](In in) { return in.a * in.b; });
        family.add("mul.hi." + name, binary, [=](In in) { return product(t, in) >> t.bits; });
        family.add("mad.lo." + name, ternary, [](In in) { return in.a * in.b + in.c; });
        family.add("mad.hi." + name, ternary, [=](In in) { return (product(t, in) >> t.bits) + in.c; });
        family.add("min." + name, binary, [=](In in) { return std::min(t.integer(in.a), t.integer(in.b)); });
        family.add("max." + name, binary, [=](In in) { return std::max(t.integer(in.a), t.integer(in.b)); });
        family.add("sad." + name, ternary,
                   [=](In in) { return in.c + (t.integer(in.a) < t.integer(in.b) ? in.b - in.a : in.a - in.b); });
        for (const bool remainder : {false, true}) {
            const std::string opcode = (remainder ? "rem." : "div.") + name;
            family.add(opcode, binary, [=](In in) { return divide(t, in.a, in.b, remainder); });
            for (const int divisor : {7, 16}) {
                family.add(format("{} d, a, {};", opcode, divisor), unary,
                           [=](In in) { return divide(t, in.a, divisor, remainder); });
            }
        }
        if (t.is_signed) {
            family.add("neg." + name, unary, [](In in) { return -in.a; });
            family.add("abs." + name, unary, [=](In in) { return t.integer(in.a) < 0 ? -in.a : in.a; });
        }
        if (t.bits < 64) {
            const std::string wide = format("{}{}", name[0], 2 * t.bits), types = format("{0} {1} {1}", wide, name);
            family.add("mul.wide." + name, types, [=](In in) { return product(t, in); });
            family.add("mad.wide." + name, types + " " + wide, [=](In in) { return product(t, in) + in.c; });
        }
        if (t.bits == 32) {
            const Type narrow{"", 24, t.is_signed};
            family.add("mul24.lo." + name, binary, [=](In in) { return product(narrow, in); });
            family.add("mul24.hi." + name, binary, [=](In in) { return product(narrow, in) >> 16; });
            family.add("mad24.lo." + name, ternary, [=](In in) { return product(narrow, in) + in.c; });
            family.add("mad24.hi." + name, ternary, [=](In in) { return (product(narrow, in) >> 16) + in.c; });
        }
    }
    const Type t = type_named("s32");
    family.add("add.sat.s32", "s32 s32 s32", [=](In in) { return t.saturate(t.integer(in.a) + t.integer(in.b)); });
    family.add("sub.sat.s32", "s32 s32 s32", [=](In in) { return t.saturate(t.integer(in.a) - t.integer(in.b)); });
    family.add("mad.hi.sat.s32", "s32 s32 s32 s32",
               [=](In in) { return t.saturate(t.integer(product(t, in) >> 32) + t.integer(in.c)); });
    for (const unsigned signs : {0, 1, 2, 3}) {
        const bool a_signed = signs & 1, b_signed = signs & 2;
        const auto dot = [=](In in, unsigned count, unsigned first_byte) {
            const Type a{"", 32 / count, a_signed}, b{"", 8, b_signed};
            Wide sum = in.c;
            for (unsigned i = 0; i < count; ++i) {
                sum += a.integer(in.a >> (i * a.bits)) * b.integer(in.b >> (8 * (first_byte + i)));
            }
            return sum;
        };
        const std::string suffix = format("{}32.{}32", a_signed ? 's' : 'u', b_signed ? 's' : 'u');
        family.add("dp4a." + suffix, repeated("b32", 4), [=](In in) { return dot(in, 4, 0); });
        family.add("dp2a.lo." + suffix, repeated("b32", 4), [=](In in) { return dot(in, 2, 0); });
        family.add("dp2a.hi." + suffix, repeated("b32", 4), [=](In in) { return dot(in, 2, 2); });
    }
}

FORM_FAMILY(carry_chains) {
    for (const std::string name : {"u32", "s32", "u64", "s64"}) {
        const Type t = type_named(name);
        const std::string types = repeated(name, 5);
        const auto carry = [=](uint64_t a, uint64_t b, bool carry_in) {
            return static_cast<uint64_t>((Wide{a & t.mask()} + b + carry_in) >> t.bits);
        };
        family.add(format("add.cc.{0} d, a, b; addc.{0} d, c, e;", name), types,
                   [=](In in) { return in.c + in.e + carry(in.a, in.b, false); });
        family.add(format("add.cc.{0} d, c, e; addc.cc.{0} d, a, b; addc.{0} d, d, 0;", name), types, [=](In in) {
            const bool first = carry(in.c, in.e, false);
            return in.a + in.b + first + carry(in.a, in.b, first);
        });
        family.add(format("sub.cc.{0} d, a, b; subc.{0} d, c, e;", name), types,
                   [](In in) { return in.c - in.e - (in.a < in.b); });
        family.add(format("sub.cc.{0} d, c, e; subc.cc.{0} d, a, b; subc.{0} d, d, 0;", name), types, [](In in) {
            const bool first = in.c < in.e;
            return in.a - in.b - first - (in.a < Wide{in.b} + first);
        });
        family.add(format("mad.lo.cc.{0} d, a, b, c; madc.hi.{0} d, a, b, e;", name), types,
                   [=](In in) { return (product(t, in) >> t.bits) + in.e + carry(in.a * in.b, in.c, false); });
        family.add(format("mad.hi.cc.{0} d, a, b, c; madc.lo.cc.{0} d, a, b, e; addc.{0} d, d, 0;", name), types,
                   [=](In in) {
                       const bool first = carry(product(t, in) >> t.bits, in.c, false);
                       return in.a * in.b + in.e + first + carry(in.a * in.b, in.e, first);
                   });
    }
}

uint64_t extract_field(const Type& type, In in) {
    const unsigned position = in.b & 255, length = in.c & 255, top = type.bits - 1;
    const uint64_t sign = type.is_signed && length ? in.a >> std::min(position + length - 1, top) & 1 : 0;
    uint64_t result = 0;
    for (unsigned i = 0; i <= top; ++i) {
        result |= (i < length && position + i <= top ? in.a >> (position + i) & 1 : sign) << i;
    }
    return result;
}

uint64_t insert_field(const Type& type, In in) {
    const unsigned position = in.c & 255, length = in.e & 255;
    uint64_t result = in.b;
    for (unsigned i = 0; i < length && position + i < type.bits; ++i) {
        result = (result & ~(1ULL << (position + i))) | (in.a >> i & 1) << (position + i);
    }
    return result;
}

uint64_t permute(In in, unsigned selectors) {
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; ++i) {
        const unsigned selector = selectors >> (4 * i), byte = (in.b << 32 | in.a) >> (8 * (selector & 7)) & 255;
        result |= (selector & 8 ? (byte >> 7) * 255 : byte) << (8 * i);
    }
    return result;
}

FORM_FAMILY(logic_and_shifts) {
    for (const std::string name : {"pred", "b16", "b32", "b64"}) {
        family.add("and." + name, repeated(name, 3), [](In in) { return in.a & in.b; });
        family.add("or." + name, repeated(name, 3), [](In in) { return in.a | in.b; });
        family.add("xor." + name, repeated(name, 3), [](In in) { return in.a ^ in.b; });
        family.add("not." + name, repeated(name, 2), [](In in) { return ~in.a; });
        family.add("mov." + name, repeated(name, 2), [](In in) { return in.a; });
        if (name == "pred") continue;
        family.add("cnot." + name, repeated(name, 2), [](In in) { return in.a == 0; });
        family.add("shl." + name, repeated(name, 2) + "count", [](In in) { return in.b < 64 ? in.a << in.b : 0; });
    }
    for (const std::string name : integer_types) {
        const Type t = type_named(name);
        family.add("shr." + name, repeated(name, 2) + "count",
                   [=](In in) { return t.integer(in.a) >> std::min<uint64_t>(in.b, 64); });
        family.add(format("shr.{} d, a, 40;", name), repeated(name, 2), [=](In in) { return t.integer(in.a) >> 40; });
    }
    for (const bool clamp : {false, true}) {
        const std::string mode = clamp ? "clamp" : "wrap";
        const auto count = [=](uint64_t value) { return clamp ? std::min<uint64_t>(value, 32) : value % 32; };
        family.add("shf.l." + mode + ".b32", "b32 b32 b32 count",
                   [=](In in) { return (in.b << 32 | in.a) << count(in.c) >> 32; });
        family.add("shf.r." + mode + ".b32", "b32 b32 b32 count",
                   [=](In in) { return (in.b << 32 | in.a) >> count(in.c); });
        family.add("bmsk." + mode + ".b32", "b32 count count",
                   [=](In in) { return ((1ULL << count(in.b)) - 1) << count(in.a); });
        for (const bool is_signed : {false, true}) {
            family.add(format("szext.{}.{}32", mode, is_signed ? 's' : 'u'), "b32 b32 count", [=](In in) {
                return count(in.b) ? Type{"", static_cast<unsigned>(count(in.b)), is_signed}.integer(in.a) : 0;
            });
        }
    }
    for (const unsigned table : {0x00, 0x1b, 0x80, 0x96, 0xca, 0xe8, 0xfe, 0xff}) {
        family.add(format("lop3.b32 d, a, b, c, {};", table), repeated("b32", 4), [=](In in) {
            uint64_t result = 0;
            for (unsigned i = 0; i < 32; ++i) {
                result |= (table >> ((in.a >> i & 1) * 4 + (in.b >> i & 1) * 2 + (in.c >> i & 1)) & 1) << i;
            }
            return result;
        });
    }
    family.add("mov.b64 d, {a, b};", "b64 b32 b32", [](In in) { return in.b << 32 | in.a; });
    family.add("mov.b32 d, {a, b};", "b32 b16 b16", [](In in) { return in.b << 16 | in.a; });
    family.add("mov.b64 d, {a, b, c, e};", "b64 b16 b16 b16 b16",
               [](In in) { return in.e << 48 | in.c << 32 | in.b << 16 | in.a; });
    family.add("mov.b64 {_, d}, a;", "b32 b64", [](In in) { return in.a >> 32; });
    family.add("mov.b64 {h, i, d, _}, a;", "b16 b64", [](In in) { return in.a >> 32; });
}

FORM_FAMILY(bit_fields) {
    for (const std::string name : {"b32", "b64"}) {
        const Type t = type_named(name);
        family.add("popc." + name, "u32 " + name, [](In in) { return std::popcount(in.a); });
        family.add("clz." + name, "u32 " + name, [=](In in) { return t.bits - std::bit_width(in.a); });
        family.add("brev." + name, repeated(name, 2), [=](In in) {
            uint64_t result = 0;
            for (unsigned i = 0; i < t.bits; ++i) result = result << 1 | (in.a >> i & 1);
            return result;
        });
        family.add("bfi." + name, repeated(name, 3) + "count count", [=](In in) -> Expected {
            if (in.c > 255 || in.e > 255) return Expected::anything();
            return insert_field(t, in);
        });
    }
    for (const std::string name : {"u32", "s32", "u64", "s64"}) {
        const Type t = type_named(name);
        const auto width = [=](In in) { return std::bit_width(t.integer(in.a) < 0 ? ~in.a & t.mask() : in.a); };
        family.add("bfind." + name, "u32 " + name, [=](In in) { return width(in) - 1; });
        family.add("bfind.shiftamt." + name, "u32 " + name,
                   [=](In in) { return width(in) ? t.bits - width(in) : 0xffffffff; });
        family.add("bfe." + name, repeated(name, 2) + "count count", [=](In in) -> Expected {
            if (in.b > 255 || in.c > 255) return Expected::anything();
            return extract_field(t, in);
        });
    }
    family.add("prmt.b32", repeated("b32", 4), [](In in) { return permute(in, in.c); });
    for (const unsigned selectors : {0x3210, 0x5410, 0x0123, 0xba98, 0x7777}) {
        family.add(format("prmt.b32 d, a, b, {};", selectors), repeated("b32", 3),
                   [=](In in) { return permute(in, selectors); });
    }
    // The selectors for each value of c, from 3 down to 0.
    const std::pair<const char*, uint64_t> modes[] = {{"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670},
                                                      {"rc8", 0x3333'2222'1111'0000}, {"ecl", 0x3333'3222'3211'3210},
                                                      {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
    for (const auto& mode : modes) {
        family.add(format("prmt.b32.{}", mode.first), repeated("b32", 4),
                   [=](In in) { return permute(in, mode.second >> (16 * (in.c & 3))); });
    }
}

}  // namespace
}  // namespace conformance
