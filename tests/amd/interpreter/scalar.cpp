// The scalar unit's integer instructions. Its floating-point ones are the vector unit's, on one lane.
#include <algorithm>

#include "tests/amd/interpreter/operations.h"

namespace amdgpu {
namespace {

/// Sources are extended as their formats say. `d` is what the destination held.
struct State {
    uint64_t a, b, d;
    bool scc;
    unsigned bits;

    int64_t signed_a() const { return static_cast<int64_t>(a); }
    int64_t signed_b() const { return static_cast<int64_t>(b); }
    uint64_t nonzero(uint64_t value) { return set(value, (value & low_bits(bits)) != 0); }
    uint64_t carrying(uint64_t value) { return set(value, value >> 32); }
    uint64_t overflowing(uint64_t value) { return set(value, sign_extend(value, 32) != static_cast<int64_t>(value)); }
    uint64_t choose(bool first) { return set(first ? a : b, first); }
    uint64_t set(uint64_t value, bool condition) {
        scc = condition;
        return value;
    }
};
using S = State&;

struct ScalarOperation {
    std::string formats;  ///< of the destination ('-' for none) and the sources
    std::function<uint64_t(S)> evaluate;
};
using Table = std::map<std::string, ScalarOperation>;

void add_bitwise(Table& table, unsigned bits) {
    const char u = bits == 64 ? 'U' : 'u', i = bits == 64 ? 'I' : 'i';
    const auto add = [&](const char* stem, const std::string& formats, std::function<uint64_t(S)> evaluate) {
        table[format("s_{}{}", stem, bits)] = {formats, std::move(evaluate)};
    };
    add("mov_b", {u, u}, [](S s) { return s.a; });
    add("cmov_b", {u, u}, [](S s) { return s.scc ? s.a : s.d; });
    add("cselect_b", {u, u, u}, [](S s) { return s.scc ? s.a : s.b; });
    add("not_b", {u, u}, [](S s) { return s.nonzero(~s.a); });
    add("and_b", {u, u, u}, [](S s) { return s.nonzero(s.a & s.b); });
    add("or_b", {u, u, u}, [](S s) { return s.nonzero(s.a | s.b); });
    add("xor_b", {u, u, u}, [](S s) { return s.nonzero(s.a ^ s.b); });
    add("andn1_b", {u, u, u}, [](S s) { return s.nonzero(~s.a & s.b); });
    add("andn2_b", {u, u, u}, [](S s) { return s.nonzero(s.a & ~s.b); });
    add("orn2_b", {u, u, u}, [](S s) { return s.nonzero(s.a | ~s.b); });
    add("nand_b", {u, u, u}, [](S s) { return s.nonzero(~(s.a & s.b)); });
    add("nor_b", {u, u, u}, [](S s) { return s.nonzero(~(s.a | s.b)); });
    add("xnor_b", {u, u, u}, [](S s) { return s.nonzero(~(s.a ^ s.b)); });
    add("lshl_b", {u, u, 'u'}, [](S s) { return s.nonzero(s.a << s.b % s.bits); });
    add("lshr_b", {u, u, 'u'}, [](S s) { return s.nonzero(s.a >> s.b % s.bits); });
    add("ashr_i", {i, i, 'u'}, [](S s) { return s.nonzero(s.signed_a() >> s.b % s.bits); });
    add("bfm_b", {u, 'u', 'u'}, [](S s) { return low_bits(s.a % s.bits) << s.b % s.bits; });
    add("bfe_u", {u, u, 'u'}, [](S s) { return s.nonzero(s.a >> s.b % s.bits & low_bits(s.b >> 16 & 127)); });
    add("bfe_i", {i, i, 'u'}, [](S s) {
        return s.nonzero(sign_extend(s.signed_a() >> s.b % s.bits, std::min<unsigned>(s.b >> 16 & 127, 64)));
    });
    add("brev_b", {u, u}, [](S s) { return __builtin_bitreverse64(s.a) >> (64 - s.bits); });
    add("bitset0_b", {u, 'u'}, [](S s) { return s.d & ~(uint64_t{1} << s.a % s.bits); });
    add("bitset1_b", {u, 'u'}, [](S s) { return s.d | uint64_t{1} << s.a % s.bits; });
    add("bitcmp0_b", {'-', u, 'u'}, [=](S s) { return s.set(0, !(s.a >> s.b % bits & 1)); });
    add("bitcmp1_b", {'-', u, 'u'}, [=](S s) { return s.set(0, s.a >> s.b % bits & 1); });
    add("bcnt0_i32_b", {'u', u}, [=](S s) { return s.nonzero(bits - std::popcount(s.a)); });
    add("bcnt1_i32_b", {'u', u}, [](S s) { return s.nonzero(std::popcount(s.a)); });
    add("ctz_i32_b", {'u', u}, [](S s) { return s.a ? std::countr_zero(s.a) : -1; });
    add("clz_i32_u", {'u', u}, [=](S s) { return s.a ? bits - std::bit_width(s.a) : ~0U; });
    table[bits == 64 ? "s_cls_i32_i64" : "s_cls_i32"] = {{'u', i}, [=](S s) {
                                                             const uint64_t magnitude = s.signed_a() < 0 ? ~s.a : s.a;
                                                             return magnitude ? bits - std::bit_width(magnitude) : ~0U;
                                                         }};
}

Table make_table() {
    Table table = {
        {"s_add_u32", {"uuu", [](S s) { return s.carrying(s.a + s.b); }}},
        {"s_addc_u32", {"uuu", [](S s) { return s.carrying(s.a + s.b + s.scc); }}},
        {"s_sub_u32", {"uuu", [](S s) { return s.carrying(s.a - s.b); }}},
        {"s_subb_u32", {"uuu", [](S s) { return s.carrying(s.a - s.b - s.scc); }}},
        {"s_add_i32", {"iii", [](S s) { return s.overflowing(s.a + s.b); }}},
        {"s_sub_i32", {"iii", [](S s) { return s.overflowing(s.a - s.b); }}},
        {"s_add_u64", {"UUU", [](S s) { return s.a + s.b; }}},
        {"s_sub_u64", {"UUU", [](S s) { return s.a - s.b; }}},
        {"s_mul_u64", {"UUU", [](S s) { return s.a * s.b; }}},
        {"s_mul_i32", {"iii", [](S s) { return s.a * s.b; }}},
        {"s_mul_hi_u32", {"uuu", [](S s) { return s.a * s.b >> 32; }}},
        {"s_mul_hi_i32", {"iii", [](S s) { return s.a * s.b >> 32; }}},
        {"s_min_u32", {"uuu", [](S s) { return s.choose(s.a < s.b); }}},
        {"s_max_u32", {"uuu", [](S s) { return s.choose(s.a >= s.b); }}},
        {"s_min_i32", {"iii", [](S s) { return s.choose(s.signed_a() < s.signed_b()); }}},
        {"s_max_i32", {"iii", [](S s) { return s.choose(s.signed_a() >= s.signed_b()); }}},
        {"s_abs_i32", {"ii", [](S s) { return s.nonzero(std::abs(s.signed_a())); }}},
        {"s_absdiff_i32", {"iii", [](S s) { return s.nonzero(std::abs(sign_extend(s.a - s.b, 32))); }}},
        {"s_sext_i32_i8", {"ii", [](S s) { return sign_extend(s.a, 8); }}},
        {"s_sext_i32_i16", {"ii", [](S s) { return sign_extend(s.a, 16); }}},
        {"s_movk_i32", {"is", [](S s) { return s.a; }}},
        {"s_cmovk_i32", {"is", [](S s) { return s.scc ? s.a : s.d; }}},
        {"s_addk_i32", {"is", [](S s) { return s.overflowing(sign_extend(s.d, 32) + s.a); }}},
        {"s_mulk_i32", {"is", [](S s) { return s.d * s.a; }}},
        {"s_pack_ll_b32_b16", {"uuu", [](S s) { return (s.a & 0xffff) | s.b << 16; }}},
        {"s_pack_lh_b32_b16", {"uuu", [](S s) { return (s.a & 0xffff) | (s.b & 0xffff0000); }}},
        {"s_pack_hl_b32_b16", {"uuu", [](S s) { return s.a >> 16 | s.b << 16; }}},
        {"s_pack_hh_b32_b16", {"uuu", [](S s) { return s.a >> 16 | (s.b & 0xffff0000); }}},
    };
    for (const unsigned shift : {1, 2, 3, 4}) {
        table[format("s_lshl{}_add_u32", shift)] = {"uuu", [=](S s) { return s.carrying((s.a << shift) + s.b); }};
    }
    for (const auto& [name, orders] : integer_comparisons) {
        const auto compare = [orders](S s) { return s.set(0, order_of(s.signed_a(), s.signed_b()) & orders); };
        table[format("s_cmp_{}_u32", name)] = {"-uu", compare};
        table[format("s_cmp_{}_i32", name)] = {"-ii", compare};
        table[format("s_cmp_{}_u64", name)] = {"-UU", compare};
        table[format("s_cmpk_{}_u32", name)] = {"-uw", compare};
        table[format("s_cmpk_{}_i32", name)] = {"-is", compare};
    }
    add_bitwise(table, 32);
    add_bitwise(table, 64);
    return table;
}

}  // namespace

Action bind_scalar(Instruction& instruction) {
    static const Table table = make_table();
    std::string name = instruction.name;
    if (name.starts_with("s_movrel")) {
        return [operands = instruction.operands, moved = name.starts_with("s_movrels")](Wave& wave) {
            std::vector<Operand> places = operands;
            places[moved].index += wave.scalars[sgpr::m0];
            wave.set_scalar(places[0], wave.scalar(places[1], {'U'}));
        };
    }
    const size_t suffix = name.find("_saveexec");
    if (suffix != std::string::npos) name.erase(suffix, 9);
    const auto found = table.find(name);
    if (found == table.end()) return nullptr;
    const ScalarOperation& operation = found->second;
    const Format result{operation.formats[0]};
    if (suffix != std::string::npos) {
        return [&operation, result, operands = instruction.operands](Wave& wave) {
            State state{wave.scalar(operands[1], result), wave.exec(), 0, wave.scc, result.bits()};
            wave.set_mask_at(sgpr::exec, operation.evaluate(state));
            wave.set_scalar(operands[0], state.b);
            wave.scc = state.scc;
        };
    }
    return [&operation, result, operands = instruction.operands](Wave& wave) {
        const bool writes = result.letter != '-';
        const auto source = [&](size_t number) -> uint64_t {
            if (number + 1 >= operation.formats.size()) return 0;
            const Format format{operation.formats[number + 1]};
            const uint64_t value = wave.scalar(operands.at(number + writes), format) & low_bits(format.bits());
            return format.is_signed() ? sign_extend(value, format.bits()) : value;
        };
        State state{source(0), source(1), writes ? wave.scalar(operands[0], result) : 0, wave.scc, result.bits()};
        const uint64_t value = operation.evaluate(state);
        if (writes) wave.set_scalar(operands[0], value);
        wave.scc = state.scc;
    };
}

}  // namespace amdgpu
