// State spaces, generic addresses, fences and calls.
#include "tests/conformance/form.h"

namespace conformance {
namespace {

using In = const Inputs&;

struct Place {
    const char* space;
    const char* address;
};

constexpr Place places[] = {{".global", "global_slot"},  {".shared", "shared_slot"}, {"", "generic_global_slot"},
                            {"", "generic_shared_slot"}, {".local", "local_slot"},   {"", "generic_local_slot"}};

FORM_FAMILY(loads_and_stores) {
    for (const Place& place : places) {
        const auto text = [&](std::string_view pattern) {
            return zluda::format_arguments(pattern, fmt::make_format_args(place.space, place.address));
        };
        for (const char* name : {"u8", "s8", "u16", "s16", "u32", "s32"}) {
            const Type t = type_named(name);
            family.add(text("st{0}.b64 [{1}+8], a; ld{0}." + format("{} d, [{{1}}+12];", name)), "b64 b64",
                       [=](In in) { return t.integer(in.a >> 32); });
        }
        family.add(text("st{0}.b64 [{1}], a; st{0}.u8 [{1}+1], b; st{0}.b16 [{1}+4], b; ld{0}.b64 d, [{1}];"),
                   "b64 b64 b32",
                   [](In in) { return (in.a & 0xffff0000ffff00ff) | (in.b & 255) << 8 | (in.b & 0xffff) << 32; });
        family.add(text("st{0}.v4.b32 [{1}+16], {{a, b, c, e}}; ld{0}.v2.b64 {{x, y}}, [{1}+16]; sub.u64 d, x, y;"),
                   "b64 b32 b32 b32 b32", [](In in) { return (in.b << 32 | in.a) - (in.e << 32 | in.c); });
        family.add(text("st{0}.v2.f64 [{1}], {{a, b}}; ld{0}.v4.f32 {{r, s, t, u}}, [{1}]; mov.b64 d, {{u, s}};"),
                   "b64 b64 b64", [](In in) { return in.a >> 32 << 32 | in.b >> 32; });
        family.add(text("st{0}.v4.u8 [{1}], {{a, b, b, a}}; ld{0}.v2.s16 {{r, d}}, [{1}];"), "b32 b16 b16",
                   [](In in) { return type_named("s16").integer(in.a << 8 | (in.b & 255)); });
        family.add(
            text("st{0}.b64 [{1}], a; and.b64 x, b, 7; add.u64 x, x, {1}; add.u64 x, x, 64; ld{0}.u8 d, [x+-64];"),
            "b32 b64 b64", [](In in) { return in.a >> (8 * (in.b & 7)) & 255; });
        family.add(text("st{0}.b32 [{1}], a; @c st{0}.b32 [{1}], b; mov.b32 d, 5; @e ld{0}.b32 d, [{1}];"),
                   "b32 b32 b32 pred pred", [](In in) { return !in.e  ? 5
                                                               : in.c ? in.b
                                                                      : in.a; });
    }
    const std::pair<const char*, const char*> qualified[] = {{"volatile", "volatile"},
                                                             {"relaxed.cta", "relaxed.gpu"},
                                                             {"release.gpu", "acquire.gpu"},
                                                             {"release.sys", "acquire.sys"},
                                                             {"weak", "weak"},
                                                             {"global.wb", "global.ca"},
                                                             {"global.cg", "global.cg"},
                                                             {"global.cs", "global.cs"},
                                                             {"global.wt", "global.cv"}};
    for (const auto& [store, load] : qualified) {
        for (const char* name : {"b16", "b32", "b64"}) {
            family.add(format("st.{0}.{2} [global_slot], a; ld.{1}.{2} d, [global_slot];", store, load, name),
                       repeated(name, 2), [](In in) { return in.a; });
        }
    }
    for (const char* fence : {"membar.cta", "membar.gl", "membar.sys", "fence.sc.gpu", "fence.acq_rel.cta",
                              "fence.acq_rel.sys", "prefetch.global.L2 [global_slot]", "nanosleep.u32 20"}) {
        family.add(format("st.global.b32 [global_slot], a; {}; ld.global.b32 d, [global_slot];", fence), "b32 b32",
                   [](In in) { return in.a; });
    }
}

FORM_FAMILY(addresses) {
    family.declarations = R"(
.const .align 4 .u32 primes[4] = {2, 3, 5, 7};
.global .align 4 .u32 squares[6] = {0, 1, 4, 9};
.global .align 8 .u64 pointers[2] = {generic(squares)+8, generic(primes)};
.global .align 4 .f32 half = 0f3F000000;
)";
    const std::string choose =
        "selp.b64 x, generic_global_slot, generic_shared_slot, a; selp.b64 x, x, generic_local_slot, b; ";
    family.add(choose + "isspacep.global d, x;", "pred pred pred", [](In in) { return in.a && in.b; });
    family.add(choose + "isspacep.shared d, x;", "pred pred pred", [](In in) { return !in.a && in.b; });
    family.add(choose + "isspacep.local d, x;", "pred pred pred", [](In in) { return !in.b; });
    family.add(choose +
                   "st.global.b32 [global_slot], 1; st.shared.b32 [shared_slot], 2; st.local.b32 [local_slot], 3; "
                   "ld.b32 d, [x];",
               "b32 pred pred", [](In in) { return !in.b  ? 3
                                                   : in.a ? 1
                                                          : 2; });
    family.add(choose + "st.shared.b32 [shared_slot], 2; st.b32 [x], c; ld.shared.b32 d, [shared_slot];",
               "b32 pred pred b32", [](In in) { return !in.a && in.b ? in.c : 2; });
    for (const char* space : {"global", "shared", "local"}) {
        family.add(
            format("cvta.to.{0}.u64 x, generic_{0}_slot; st.{0}.b32 [x+4], a; ld.b32 d, [generic_{0}_slot+4];", space),
            "b32 b32", [](In in) { return in.a; });
        // An address that passes through memory loses all that the compiler knew of it.
        family.add(
            format("st.volatile.global.b64 [global_slot+8], {0}_slot; ld.volatile.global.b64 x, [global_slot+8]; "
                   "st.{0}.b32 [x], a; cvta.{0}.u64 y, x; ld.b32 d, [y];",
                   space),
            "b32 b32", [](In in) { return in.a; });
    }
    family.add("cvt.u32.u64 r, shared_slot; st.shared.b32 [r+4], a; ld.shared.b32 d, [shared_slot+4];", "b32 b32",
               [](In in) { return in.a; });
    const std::string index = "and.b32 r, a, 3; mad.wide.u32 x, r, 4, x; ";
    const auto prime = [](In in) { return 0x7532 >> (4 * (in.a & 3)) & 15; };
    const auto square = [](In in) { return (in.a & 3) * (in.a & 3); };
    family.add("mov.u64 x, primes; " + index + "ld.const.u32 d, [x];", "u32 u32", prime);
    family.add("cvta.const.u64 x, primes; " + index + "ld.u32 d, [x];", "u32 u32", prime);
    family.add("ld.global.u64 x, [pointers+8]; " + index + "ld.u32 d, [x];", "u32 u32", prime);
    family.add("mov.u64 x, squares; " + index + "ld.global.nc.u32 d, [x];", "u32 u32", square);
    family.add("ld.global.u64 x, [pointers]; " + index + "ld.u32 d, [x+-8];", "u32 u32", square);
    // Compilers may keep constant and local addresses in 32 bits too.
    const std::string hidden = "st.volatile.global.b32 [global_slot], s; ld.volatile.global.b32 s, [global_slot]; ";
    const std::string short_prime = "mov.u32 s, primes; and.b32 r, a, 3; mad.lo.u32 s, r, 4, s; ";
    family.add(short_prime + "ld.const.u32 d, [s];", "u32 u32", prime);
    family.add(short_prime + hidden + "ld.const.u32 d, [s];", "u32 u32", prime);
    family.add(short_prime + hidden + "cvt.u64.u32 x, s; cvta.const.u64 x, x; ld.u32 d, [x];", "u32 u32", prime);
    const std::string short_local = "st.local.b32 [local_slot+4], a; cvt.u32.u64 s, local_slot; " + hidden;
    family.add(short_local + "ld.local.b32 d, [s+4];", "b32 b32", [](In in) { return in.a; });
    family.add(short_local + "cvt.u64.u32 x, s; cvta.local.u64 x, x; ld.b32 d, [x+4];", "b32 b32",
               [](In in) { return in.a; });
    family.add("ld.global.u32 d, [squares+20];", "u32", [](In) { return 0; });
    family.add("ldu.global.f32 d, [half];", "f32", [](In) { return 0x3f000000; });
    family.add("ld.const.v2.u32 {r, d}, [primes+8];", "u32", [](In) { return 7; });
}

FORM_FAMILY(calls) {
    family.declarations = R"(
.func (.reg .b32 sum) add_registers(.reg .b32 one, .reg .b32 other) { add.u32 sum, one, other; ret; }
.func (.param .b32 out) twice(.param .b32 in) {
    .reg .b32 v; ld.param.b32 v, [in]; add.u32 v, v, v; st.param.b32 [out], v; ret;
}
.func (.param .b32 out) invert(.param .b32 in) {
    .reg .b32 v; ld.param.b32 v, [in]; not.b32 v, v; st.param.b32 [out], v; ret;
}
.func (.param .align 8 .b8 out[16]) swap(.param .align 8 .b8 in[16]) {
    .reg .b64 v; .reg .b16 n;
    ld.param.b64 v, [in]; ld.param.u8 n, [in+9]; st.param.b64 [out+8], v; st.param.b16 [out+2], n; ret;
}
.func store(.param .b64 place, .param .b32 value) {
    .reg .b64 at; .reg .b32 v; ld.param.b64 at, [place]; ld.param.b32 v, [value]; st.b32 [at], v; ret;
}
.global .align 8 .u64 functions[2] = {twice, invert};
)";
    const auto call = [](std::string_view target) {
        return format(
            "{{ .param .b32 in; .param .b32 out; st.param.b32 [in], a; "
            "signature: .callprototype (.param .b32 _) _ (.param .b32 _); {}; ld.param.b32 d, [out]; }}",
            target);
    };
    const auto chosen = [](In in) { return in.b & 1 ? ~in.a : 2 * in.a; };
    family.add("call (d), add_registers, (a, b);", "u32 u32 u32", [](In in) { return in.a + in.b; });
    family.add(call("call.uni (out), twice, (in)"), "u32 u32", [](In in) { return 2 * in.a; });
    family.add("mov.u64 x, twice; @b mov.u64 x, invert; " + call("call (out), x, (in), signature"), "u32 u32 pred",
               chosen);
    family.add("and.b32 r, b, 1; mov.u64 y, functions; mad.wide.u32 y, r, 8, y; ld.global.u64 x, [y]; " +
                   call("call (out), x, (in), signature"),
               "u32 u32 u32", chosen);
    family.add(
        "{ .param .align 8 .b8 in[16]; .param .align 8 .b8 out[16]; st.param.b64 [in], a; "
        "st.param.b64 [in+8], b; call (out), swap, (in); ld.param.b64 x, [out+8]; ld.param.u16 y, [out+2]; "
        "add.u64 d, x, y; }",
        "u64 u64 u64", [](In in) { return in.a + (in.b >> 8 & 255); });
    for (const char* space : {"global", "shared", "local"}) {
        family.add(
            format("st.{0}.b32 [{0}_slot], 9; @!b bra over; {{ .param .b64 place; .param .b32 value; "
                   "st.param.b64 [place], generic_{0}_slot; st.param.b32 [value], a; call store, (place, value); }} "
                   "over: ld.{0}.b32 d, [{0}_slot];",
                   space),
            "b32 b32 pred", [](In in) { return in.b ? in.a : 9; });
    }
    family.add(
        "and.b32 r, a, 3; targets: .branchtargets zero, one, two, one; brx.idx r, targets; "
        "zero: mov.b32 d, 10; bra done; one: mov.b32 d, 20; bra done; two: mov.b32 d, 30; done:",
        "u32 u32", [](In in) { return in.a & 1   ? 20
                                      : in.a & 2 ? 30
                                                 : 10; });
    family.add(
        "mov.u32 r, %ctaid.x; and.b32 r, r, 1; targets: .branchtargets even, odd; mov.b32 d, a; brx.idx.uni r, "
        "targets; "
        "odd: not.b32 d, d; even:",
        "u32 u32", [](In in) { return in.thread / form_block_threads % 2 ? ~in.a : in.a; });
}

}  // namespace
}  // namespace conformance
