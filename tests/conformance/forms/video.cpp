// Video instructions, and the other integer forms that work on parts of a register.
#include <algorithm>

#include "tests/conformance/form.h"

namespace conformance {
namespace {

using In = const Inputs&;

struct Operation {
    std::string_view opcode;
    Wide (*evaluate)(Wide a, Wide b);
};

constexpr Operation operations[] = {
    {"vadd", [](Wide a, Wide b) { return a + b; }},
    {"vsub", [](Wide a, Wide b) { return a - b; }},
    {"vabsdiff", [](Wide a, Wide b) { return a < b ? b - a : a - b; }},
    {"vmin", [](Wide a, Wide b) { return std::min(a, b); }},
    {"vmax", [](Wide a, Wide b) { return std::max(a, b); }},
    {"vavrg", [](Wide a, Wide b) { return a + b >= 0 ? (a + b + 1) >> 1 : (a + b) >> 1; }},
};

const char* word(bool is_signed) { return is_signed ? ".s32" : ".u32"; }
Wide part(uint64_t value, unsigned bits, unsigned index, bool is_signed) {
    return Type{"", bits, is_signed}.integer(value >> bits * index);
}

void add_scalar(Family& family, const Operation& operation, bool sign) {
    const std::string opcode = format("{0}{1}{1}{1}", operation.opcode, word(sign));
    const std::string two = repeated("b32", 3), three = repeated("b32", 4);
    const auto whole = [=](In in) { return operation.evaluate(part(in.a, 32, 0, sign), part(in.b, 32, 0, sign)); };
    const auto parts = [=](In in) { return operation.evaluate(part(in.a, 8, 2, sign), part(in.b, 16, 1, sign)); };
    family.add(opcode, two, whole);
    family.add(opcode + ".sat", two, [=](In in) { return Type{"", 32, sign}.saturate(whole(in)); });
    family.add(opcode + ".add d, a.b2, b.h1, c;", three, [=](In in) { return parts(in) + in.c; });
    family.add(opcode + ".sat.max d, a.b2, b.h1, c;", three, [=](In in) {
        return std::max(part(Type{"", 32, sign}.saturate(parts(in)), 32, 0, sign), part(in.c, 32, 0, sign));
    });
    family.add(opcode + " d.b1, a.b2, b.h1, c;", three,
               [=](In in) { return (in.c & ~0xff00) | (parts(in) & 0xff) << 8; });
    family.add(opcode + ".sat d.h0, a.b2, b.h1, c;", three,
               [=](In in) { return (in.c & ~0xffff) | (Type{"", 16, sign}.saturate(parts(in)) & 0xffff); });
}

FORM_FAMILY(scalar_video) {
    for (const bool sign : {false, true}) {
        for (const Operation& operation : operations) {
            if (operation.opcode != "vavrg") add_scalar(family, operation, sign);
        }
        const auto a = [=](In in) { return part(in.a, 32, 0, sign); };
        const std::string types = format("{0}{0}", word(sign));
        family.add(format("vshl{}.u32.wrap", types), "b32 b32 count", [=](In in) { return in.a << in.b % 32; });
        family.add(format("vshr{}.u32.clamp", types), "b32 b32 count",
                   [=](In in) { return a(in) >> std::min<uint64_t>(in.b, 32); });
        family.add(format("vshr{}.u32.wrap.add d, a.h1, b.b0, c;", types), "b32 b32 count b32",
                   [=](In in) { return (part(in.a, 16, 1, sign) >> in.b % 32) + in.c; });
        family.add(format("vset{}.lt", types), repeated("b32", 3),
                   [=](In in) { return a(in) < part(in.b, 32, 0, sign); });
        family.add(format("vset{}.ge.add d, a.b3, b.b0, c;", types), repeated("b32", 4),
                   [=](In in) { return in.c + (part(in.a, 8, 3, sign) >= part(in.b, 8, 0, sign)); });

        const std::string mad = format("vmad{}{}", types, word(sign));
        const auto product = [=](In in) { return part(in.a, 16, 0, sign) * part(in.b, 16, 1, sign); };
        const auto c = [=](In in) { return part(in.c, 32, 0, sign); };
        family.add(mad, repeated("b32", 4), [](In in) { return in.a * in.b + in.c; });
        family.add(mad + " d, -a.h0, b.h1, c;", repeated("b32", 4), [=](In in) { return in.c - product(in); });
        family.add(mad + " d, a.h0, b.h1, -c;", repeated("b32", 4), [=](In in) { return product(in) - in.c; });
        family.add(mad + ".po.shr7 d, a.h0, b.h1, c;", repeated("b32", 4),
                   [=](In in) { return (product(in) + c(in) + 1) >> 7; });
        family.add(mad + ".sat d, a.h0, b.h1, c;", repeated("b32", 4),
                   [=](In in) { return Type{"", 32, sign}.saturate(product(in) + c(in)); });
    }
    family.add("vsub.s32.u32.s32.sat", repeated("b32", 3),
               [](In in) { return type_named("s32").saturate(Wide{in.a} - part(in.b, 32, 0, true)); });
}

void add_packed(Family& family, const Operation& operation, unsigned lanes, bool sign) {
    const unsigned bits = 32 / lanes;
    const bool compares = operation.opcode == "vset";
    const std::string opcode =
        format("{0}{1}{2}{2}{3}", operation.opcode, lanes, word(sign), compares ? ".le" : word(sign));
    const Type element{"", bits, sign};
    const auto lane_result = [=](In in, unsigned a, unsigned b) {
        return operation.evaluate(part(in.b << 32 | in.a, bits, a, sign), part(in.b << 32 | in.a, bits, b, sign));
    };
    for (const std::string mode : {"", ".sat", ".add"}) {
        if (compares && mode == ".sat") continue;
        family.add(opcode + mode, repeated("b32", 4), [=](In in) {
            uint64_t result = mode == ".add" ? in.c : 0;
            for (unsigned lane = 0; lane < lanes; ++lane) {
                const Wide value = lane_result(in, lane, lanes + lane);
                result += mode == ".add"
                              ? value
                              : ((mode == ".sat" ? element.saturate(value) : value) & element.mask()) << bits * lane;
            }
            return result;
        });
    }
    family.add(
        opcode + (lanes == 2 ? " d.h1, a.h21, b.h03, c;" : " d.b1, a.b7620, b.b1103, c;"), repeated("b32", 4),
        [=](In in) { return (in.c & ~(element.mask() << bits)) | (lane_result(in, 2, 0) & element.mask()) << bits; });
}

FORM_FAMILY(packed_video) {
    for (const unsigned lanes : {2, 4}) {
        for (const bool sign : {false, true}) {
            for (const Operation& operation : operations) add_packed(family, operation, lanes, sign);
            add_packed(family, {"vset", [](Wide a, Wide b) -> Wide { return a <= b; }}, lanes, sign);
        }
    }
}

uint64_t nth_set_bit(In in) {
    const int base = static_cast<int>(in.b % 32), offset = static_cast<int>(in.c % 16) - 8;
    if (offset == 0) return in.a >> base & 1 ? base : 0xffffffff;
    int left = std::abs(offset);
    for (int place = base; place >= 0 && place < 32; place += offset > 0 ? 1 : -1) {
        if ((in.a >> place & 1) && --left == 0) return place;
    }
    return 0xffffffff;
}

FORM_FAMILY(packed_integers) {
    family.target = "sm_90";
    for (const bool sign : {false, true}) {
        const auto add = [&](const char* opcode, Wide (*operation)(Wide, Wide)) {
            family.add(format("{}.{}16x2", opcode, sign ? 's' : 'u'), repeated("b32", 3), [=](In in) {
                const auto half = [&](unsigned index) {
                    return operation(part(in.a, 16, index, sign), part(in.b, 16, index, sign)) & 0xffff;
                };
                return half(1) << 16 | half(0);
            });
        };
        add("add", operations[0].evaluate);
        add("min", operations[3].evaluate);
        add("max", operations[4].evaluate);
        if (sign) add("min.relu", [](Wide a, Wide b) { return std::max<Wide>(std::min(a, b), 0); });
        for (const unsigned bits : {2, 4, 8, 16}) {
            const Type t{"", bits, sign};
            const auto clamped = [=](uint64_t value) { return t.saturate(part(value, 32, 0, true)) & t.mask(); };
            family.add(format("cvt.pack.sat.{}{}.s32{}", sign ? 's' : 'u', bits, bits < 16 ? ".b32" : ""),
                       repeated("b32", bits < 16 ? 4 : 3),
                       [=](In in) { return in.c << 2 * bits | clamped(in.a) << bits | clamped(in.b); });
        }
    }
    family.add("max.relu.s32", repeated("s32", 3),
               [](In in) { return std::max<Wide>({part(in.a, 32, 0, true), part(in.b, 32, 0, true), 0}); });
    family.add("mad24.hi.sat.s32", repeated("s32", 4), [](In in) {
        return type_named("s32").saturate((part(in.a, 24, 0, true) * part(in.b, 24, 0, true) >> 16) +
                                          part(in.c, 32, 0, true));
    });
    family.add("and.b32 r, b, 31; and.b32 s, c, 15; sub.s32 s, s, 8; fns.b32 d, a, r, s;", repeated("b32", 4),
               nth_set_bit);
    family.add("lop3.or.b32 r|d, a, b, c, 0x80, e;", "pred b32 b32 b32 pred",
               [](In in) { return (in.a & in.b & in.c) || in.e; });
    family.add("lop3.and.b32 _|d, a, b, c, 0x40, e;", "pred b32 b32 b32 pred",
               [](In in) { return (in.a & in.b & ~in.c) && in.e; });
    // A subtraction leaves the carry set unless it borrows. nvcc's 128-bit division relies on that.
    family.add("sub.cc.u32 d, a, b; addc.u32 d, c, 0;", repeated("u32", 4),
               [](In in) { return in.c + (in.a >= in.b); });
    family.add("add.cc.u32 d, a, b; subc.u32 d, c, 0;", repeated("u32", 4),
               [](In in) { return in.c - 1 + ((in.a + in.b) >> 32); });
    family.add("shr.b64", "b64 b64 count", [](In in) { return in.b < 64 ? in.a >> in.b : 0; });
}

}  // namespace
}  // namespace conformance
