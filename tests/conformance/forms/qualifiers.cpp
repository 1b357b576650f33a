// Every type of every kind of load, store and move, with the orders, scopes and hints that change nothing for one
// thread.
#include <array>

#include "tests/conformance/forms/atomics.h"

namespace conformance {
namespace {

using In = const Inputs&;

struct Data {
    std::string type;
    unsigned count = 1;

    unsigned bits() const { return std::stoi(type.substr(1)); }
    std::string suffix() const { return format("{}.{}", count > 1 ? format(".v{}", count) : "", type); }
    std::string registers() const {
        std::string text;
        for (unsigned index = 0; index < count; ++index) text += format("{}m{}", index ? ", " : "{", index);
        return count > 1 ? text + "}" : "m0";
    }
    /// What `copy_of` gives, where `source` holds four words.
    uint64_t checksum(const std::array<uint64_t, 4>& source) const {
        uint64_t sum = 0;
        for (unsigned index = 0; 64 * index < bits() * count; ++index)
            sum += (2 * index + 1) * (source[index] & Type{"", std::min(bits() * count, 64U)}.mask());
        return sum;
    }
};

std::string type_in_turn(unsigned turn) {
    return in_turn(
        turn, {"b8", "u16", "s32", "f64", "u8", "s16", "f32", "b64", "s8", "b16", "u32", "s64", "b128", "b32", "u64"});
}
constexpr unsigned types = 15;

/// Each type once, in vectors of all sizes up to `most_bits`.
Data data_in_turn(unsigned turn, unsigned most_bits) {
    Data data{type_in_turn(turn), 1U << turn % 3};
    if (data.type == "f32" && most_bits == 256) data.count = 8;
    while (data.count > 1 && (data.bits() * data.count > most_bits || data.bits() == 128)) data.count /= 2;
    return data;
}

/// Loads from `source`, stores into the cleared slot, and sums the slot's words.
std::string copy_of(const Data& data, const std::string& space, const std::string& load, const std::string& source,
                    const std::string& store) {
    const auto policy = [](const std::string& opcode) { return opcode.find("hint") == std::string::npos ? "" : ", w"; };
    return format("{{ .reg .b{} m<8>; {}", data.bits(), make_policy) +
           format("st.{0}.v2.b64 [{0}_slot], {{a, b}}; st.{0}.v2.b64 [{0}_slot+16], {{c, e}}; ", space) +
           format("{}{} {}, [{}]{}; ", load, data.suffix(), data.registers(), source, policy(load)) +
           format("st.{0}.v2.b64 [{0}_slot], {{0, 0}}; st.{0}.v2.b64 [{0}_slot+16], {{0, 0}}; ", space) +
           format("{}{} [{}_slot], {}{}; fence.acq_rel.gpu; ", store, data.suffix(), space, data.registers(),
                  policy(store)) +
           format("ld.{0}.v2.b64 {{d, x}}, [{0}_slot]; ld.{0}.v2.b64 {{y, z}}, [{0}_slot+16]; ", space) +
           "mad.lo.u64 d, x, 3, d; mad.lo.u64 d, y, 5, d; mad.lo.u64 d, z, 7, d; }";
}

void add_copy(Family& family, const Data& data, const std::string& load, const std::string& store) {
    const std::string space = load.find("shared") == std::string::npos ? "global" : "shared";
    family.add(copy_of(data, space, load, space + "_slot", store), repeated("b64", 5),
               [=](In in) { return data.checksum({in.a, in.b, in.c, in.e}); });
}

/// For loads that need memory which the kernel does not write.
void add_copy_of_constants(Family& family, const Data& data, const std::string& load, const std::string& store) {
    family.declarations = ".global .align 32 .u64 fixed[4] = {0x0123456789abcdef, 0xf1e2d3c4b5a69788, 77, -5};\n";
    family.add(copy_of(data, "global", load, "fixed", store), repeated("b64", 5),
               [=](In) { return data.checksum({0x0123456789abcdef, 0xf1e2d3c4b5a69788, 77, -uint64_t{5}}); });
}

std::string eviction(unsigned turn) {
    return ".L1::" + in_turn(turn, {"evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate"}) +
           in_turn(turn, {".L2::cache_hint", ""});
}
std::string prefetch(unsigned turn) { return in_turn(turn, {".L2::64B", ".L2::128B", ".L2::256B", ""}); }
std::string scope(unsigned turn) { return in_turn(turn, {".cta", ".cluster", ".gpu", ".sys"}); }

FORM_FAMILY(qualified_accesses) {
    family.target = "sm_100";
    for (unsigned turn = 0; turn < types; ++turn) {
        const Data data = data_in_turn(turn, 256), single{data.type};
        const std::string order = in_turn(turn / 2, {"relaxed", "acquire"}) + scope(turn),
                          store_order = in_turn(turn / 2, {"relaxed", "release"}) + scope(turn);
        add_copy(family, data, "ld.global" + eviction(turn) + prefetch(turn), "st.global" + eviction(turn));
        add_copy(family, data, "ld.volatile.global" + prefetch(turn), "st.volatile.global");
        add_copy(family, data, "ld." + order + ".global" + eviction(turn) + prefetch(turn),
                 "st." + store_order + ".global" + eviction(turn));
        add_copy(family, single, "ld.mmio.relaxed.sys.global", "st.mmio.relaxed.sys.global");
        add_copy_of_constants(
            family, data,
            "ld.global.nc" + (turn < 3 ? in_turn(turn, {".ca", ".cg", ".cs"}) : eviction(turn)) + prefetch(turn),
            "st.global");
        add_copy_of_constants(family, data_in_turn(turn, 128), "ldu.global", "st.global");
        if (data.type != "b128")
            add_copy(family, single, "ld.global.lu",
                     "st.async" + in_turn(turn, {".release.gpu", ".mmio.release.sys"}) + ".global");
    }
    unsigned turn = 0;
    for (const std::string space : {".shared", ".shared::cta", ".shared::cluster"}) {
        add_copy(family, data_in_turn(turn++, 128), "ld" + space, "st" + space);
        add_copy(family, data_in_turn(turn++, 128), "ld.volatile" + space, "st.volatile" + space);
        add_copy(family, data_in_turn(turn++, 128), "ld.acquire.cta" + space, "st.release.cluster" + space);
    }
    for (const std::string type : {"b32", "u32", "s32", "f32", "b64", "u64", "s64", "f64"}) {
        const Data data{type, type.ends_with("32") ? 8U : 4U};
        ++turn;
        const std::string hints =
            ".global" + eviction(turn) + in_turn(turn, {".L2::evict_normal", ".L2::evict_first", ".L2::evict_last"});
        const std::string where = turn % 3 ? scope(turn) : "";
        add_copy(family, data, in_turn(turn, {"ld.weak", "ld.relaxed", "ld.acquire"}) + where + hints + prefetch(turn),
                 in_turn(turn, {"st.weak", "st.relaxed", "st.release"}) + where + hints);
    }
    add_copy_of_constants(family, {"b32", 8}, "ld.global.nc.L2::evict_last", "st.global");
}

FORM_FAMILY(moves) {
    family.target = "sm_90";
    const Type single = type_named("f32");
    for (const std::string name : {"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64", "f32", "f64"}) {
        const std::string three = repeated(name, 3);
        family.add("mov." + name, repeated(name, 2), [](In in) { return in.a; });
        family.add(format("mov.v2.{} {{b, d}}, {{a, b}};", name), three, [](In in) { return in.b; });
        if (!name.ends_with("64"))
            family.add(format("mov.v4.{} {{a, b, d, c}}, {{c, c, a, b}};", name), repeated(name, 4),
                       [](In in) { return in.a; });
        family.add("selp." + name, three + "pred", [](In in) { return in.c ? in.a : in.b; });
        family.add("slct." + name + ".s32", three + "s32", [](In in) { return in.c >> 31 ? in.b : in.a; });
        const bool flushes = name[0] == 's' || name == "f32";
        family.add(format("slct{}.{}.f32", flushes ? ".ftz" : "", name), three + "f32",
                   [=](In in) { return single.real(flushes ? single.flush(in.c) : in.c) >= 0 ? in.a : in.b; });
    }
    const auto first = [](In in) { return in.a; };
    for (const char* space : {"shared::cta", "shared::cluster"}) {
        family.add(format("cvta.{}.u64 x, shared_slot; st.b32 [x], a; ld.shared.b32 d, [shared_slot];", space),
                   "b32 b32", first);
        family.add(format("selp.b64 x, generic_shared_slot, generic_local_slot, a; isspacep.{} d, x;", space),
                   "pred pred", first);
    }
    family.add(
        "mov.u64 y, slots_; cvta.param::entry.u64 x, y; selp.b64 x, x, generic_local_slot, a; isspacep.param::entry d, "
        "x;",
        "pred pred", first);
    family.add("ld.param::entry.u64 y, [slots_]; sub.u64 d, generic_global_slot, y;", "u64",
               [](In in) { return 32 * in.thread; });
    family.declarations = R"(.func (.param .b32 out) same(.param .b32 in) {
    .reg .b32 v; ld.param::func.b32 v, [in]; st.param::func.b32 [out], v;
}
)";
    family.add("call (d), same, (a);", "b32 b32", first);
    for (const std::string type : {"u32", "s32", "u64", "s64"}) {
        const char* address = type.ends_with("32") ? "r" : "x";
        const std::string start = "mov.b64 x, shared_slot; cvt.u32.u64 r, x; ";
        family.add(start + format("mapa.shared::cluster.{0} {1}, {1}, 0; st.shared::cluster.b32 [{1}], a; "
                                  "ld.shared.b32 d, [shared_slot];",
                                  type, address),
                   "b32 b32", first);
        family.add(start + format("getctarank.shared::cluster.{} d, {};", type, address), "u32", [](In) { return 0; });
    }
}

}  // namespace
}  // namespace conformance
