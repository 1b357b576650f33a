// What the lanes of a warp and the threads of a block do together, and the special registers.
#include <algorithm>

#include "tests/conformance/form.h"

namespace conformance {
namespace {

using In = const Inputs&;

uint32_t lanes_where(In in, const std::function<bool(In)>& condition) {
    uint32_t lanes = 0;
    for (unsigned lane = 0; lane < 32; ++lane) lanes |= uint32_t{condition(in.of_lane(lane))} << lane;
    return lanes;
}

/// The lane that a shuffle reads, if it is in range.
std::optional<unsigned> shuffle_source(std::string_view mode, int lane, uint64_t b, uint64_t c) {
    const int offset = static_cast<int>(b & 31), segment = static_cast<int>(c >> 8 & 31);
    const int first = lane & segment, limit = first | (static_cast<int>(c & 31) & ~segment);
    const int source = mode == "up"     ? lane - offset
                       : mode == "down" ? lane + offset
                       : mode == "bfly" ? lane ^ offset
                                        : first | (offset & ~segment);
    if (mode == "up" ? source >= limit : source <= limit) return source;
    return std::nullopt;
}

FORM_FAMILY(shuffles) {
    for (const std::string_view mode : {"up", "down", "bfly", "idx"}) {
        const auto value = [=](In in, uint64_t b, uint64_t c) {
            return in.of_lane(shuffle_source(mode, in.lane(), b, c).value_or(in.lane())).a;
        };
        family.add(format("shfl.sync.{}.b32 d, a, b, c, -1;", mode), "b32 b32 count b32",
                   [=](In in) { return value(in, in.b, in.c); });
        family.add(format("shfl.sync.{}.b32 r|d, a, b, c, -1;", mode), "pred b32 count b32",
                   [=](In in) { return shuffle_source(mode, in.lane(), in.b, in.c).has_value(); });
        for (const unsigned width : {32, 16, 4}) {
            const unsigned c = (32 - width) << 8 | (mode == "up" ? 0 : 31);
            for (const unsigned b : {0, 1, 2, 8, 16, 31}) {
                family.add(format("shfl.sync.{}.b32 d, a, {}, {}, 0xffffffff;", mode, b, c), "b32 b32",
                           [=](In in) { return value(in, b, c); });
            }
        }
    }
}

FORM_FAMILY(votes) {
    // Each form runs on whole warps, then on the two groups that c splits each warp into, side by side.
    for (const bool split : {false, true}) {
        const std::string start = split ? "vote.sync.ballot.b32 u, c, -1; @!c not.b32 u, u; " : "mov.b32 u, -1; ";
        const auto members = [=](In in) {
            return lanes_where(in, [&](In other) { return !split || other.c == in.c; });
        };
        const auto ballot = [=](In in) { return members(in) & lanes_where(in, [](In other) { return other.b == 0; }); };
        const std::string test = start + "setp.ne.u32 p, b, 0; ";
        family.add(test + "vote.sync.ballot.b32 d, !p, u;", "b32 u32 count pred", ballot);
        family.add(test + "vote.sync.any.pred d, !p, u;", "pred u32 count pred",
                   [=](In in) { return ballot(in) != 0; });
        family.add(test + "vote.sync.all.pred d, p, u;", "pred u32 count pred", [=](In in) { return ballot(in) == 0; });
        family.add(test + "vote.sync.uni.pred d, p, u;", "pred u32 count pred",
                   [=](In in) { return ballot(in) == 0 || ballot(in) == members(in); });
        for (const char* name : {"b32", "b64"}) {
            const auto same = [=](In in) {
                return members(in) & lanes_where(in, [&](In other) { return other.b == in.b; });
            };
            const std::string types = format(" u32 {} pred", name);
            family.add(start + format("match.any.sync.{} d, b, u;", name), "b32" + types, same);
            family.add(start + format("match.all.sync.{} d, b, u;", name), "b32" + types,
                       [=](In in) { return same(in) == members(in) ? members(in) : 0; });
            family.add(start + format("match.all.sync.{} r|d, b, u;", name), "pred" + types,
                       [=](In in) { return same(in) == members(in); });
        }
        const auto reduce = [&](const char* operation, const char* name, Wide (*combine)(Wide, Wide)) {
            const Type t = type_named(name);
            family.add(start + format("redux.sync.{}.{} d, a, u;", operation, name), "b32 b32 b32 pred", [=](In in) {
                Wide total = t.integer(in.a);
                const uint32_t others = members(in) & ~(1U << in.lane());
                for (unsigned lane = 0; lane < 32; ++lane) {
                    if (others >> lane & 1) total = combine(total, t.integer(in.of_lane(lane).a));
                }
                return total;
            });
        };
        for (const char* name : {"u32", "s32"}) {
            reduce("add", name, [](Wide a, Wide b) { return a + b; });
            reduce("min", name, [](Wide a, Wide b) { return std::min(a, b); });
            reduce("max", name, [](Wide a, Wide b) { return std::max(a, b); });
        }
        reduce("and", "b32", [](Wide a, Wide b) { return a & b; });
        reduce("or", "b32", [](Wide a, Wide b) { return a | b; });
        reduce("xor", "b32", [](Wide a, Wide b) { return a ^ b; });
    }
}

FORM_FAMILY(barriers) {
    const auto count = [](In in) {
        const Inputs* block = &in - in.thread % form_block_threads;
        return std::count_if(block, block + form_block_threads, [](In other) { return other.b != 0; });
    };
    const std::string test = "setp.ne.u32 p, b, 0; ";
    for (const auto& [barrier, aligned] : {std::pair("bar.cta", ""), {"barrier", ""}, {"barrier.cta", ".aligned"}}) {
        for (const char* operands : {"0", "3, 128"}) {
            family.add(test + format("{}.red.popc{}.u32 d, {}, p;", barrier, aligned, operands), "u32 u32 u32", count);
            family.add(test + format("{}.red.and{}.pred d, {}, p;", barrier, aligned, operands), "pred u32 u32",
                       [=](In in) { return count(in) == form_block_threads; });
            family.add(test + format("{}.red.or{}.pred d, {}, !p;", barrier, aligned, operands), "pred u32 u32",
                       [=](In in) { return count(in) != form_block_threads; });
        }
    }
    const std::pair<const char*, unsigned> exchanges[] = {{"bar.sync 0", 127},
                                                          {"barrier.sync.aligned 15", 64},
                                                          {"barrier.sync 1, 128", 96},
                                                          {"bar.warp.sync 0xffffffff", 31},
                                                          {"shr.u32 s, t, 6; add.u32 s, s, 4; bar.sync s, 64", 32}};
    for (const auto& exchange : exchanges) {
        family.add(format("st.shared.b32 [shared_slot], a; mov.u32 t, %tid.x; {}; xor.b32 t, t, {}; "
                          "mov.u32 r, shared_slots; mad.lo.u32 r, t, 32, r; ld.shared.b32 d, [r]; bar.sync 0;",
                          exchange.first, exchange.second),
                   "b32 b32", [=](In in) { return (&in - in.thread)[in.thread ^ exchange.second].a; });
    }
}

FORM_FAMILY(special_registers) {
    family.target = "sm_90";
    const auto add = [&](const char* name, const Reference& reference) {
        family.add(format("mov.u32 d, {};", name), "u32", reference);
    };
    add("%tid.x", [](In in) { return in.thread % form_block_threads; });
    add("%tid.y", [](In) { return 0; });
    add("%ntid.x", [](In) { return form_block_threads; });
    add("%ntid.z", [](In) { return 1; });
    add("%ctaid.x", [](In in) { return in.thread / form_block_threads; });
    add("%nctaid.x", [](In) { return form_blocks; });
    add("%laneid", [](In in) { return in.lane(); });
    add("WARP_SZ", [](In) { return 32; });
    add("%dynamic_smem_size", [](In) { return 0; });
    add("%envreg0", [](In) { return Expected::anything(); });
    add("%pm3", [](In) { return Expected::anything(); });
    add("%lanemask_eq", [](In in) { return 1U << in.lane(); });
    add("%lanemask_lt", [](In in) { return (1U << in.lane()) - 1; });
    add("%lanemask_le", [](In in) { return (2U << in.lane()) - 1; });
    add("%lanemask_gt", [](In in) { return -(2U << in.lane()); });
    add("%lanemask_ge", [](In in) { return -(1U << in.lane()); });
    const auto holds = [](In) { return 1; };
    family.add("mov.u32 r, %smid; mov.u32 s, %nsmid; setp.lt.u32 d, r, s;", "pred", holds);
    family.add("mov.u32 r, %warpid; mov.u32 s, %nwarpid; setp.lt.u32 d, r, s;", "pred", holds);
    family.add("mov.u64 x, %clock64; mov.u64 y, %clock64; setp.le.u64 d, x, y;", "pred", holds);
    family.add("mov.u64 x, %globaltimer; mov.u64 y, %globaltimer; setp.le.u64 d, x, y;", "pred", holds);
    for (const char* name : {"clock", "globaltimer_lo"}) {
        family.add(
            format(
                "mov.u64 x, %{}; mov.u32 r, %{}; mov.u64 y, %{}; sub.u64 y, y, x; cvt.u32.u64 s, x; sub.u32 r, r, s; "
                "cvt.u64.u32 x, r; setp.le.u64 d, x, y;",
                *name == 'c' ? "clock64" : "globaltimer", name, *name == 'c' ? "clock64" : "globaltimer"),
            "pred", holds);
    }
    for (const auto& [whole, high] : {std::pair("clock64", "clock_hi"), {"globaltimer", "globaltimer_hi"}}) {
        family.add(
            format("mov.u64 x, %{0}; mov.u32 r, %{1}; mov.u64 y, %{0}; mov.b64 {{_, s}}, x; mov.b64 {{_, t}}, y; "
                   "setp.le.u32 p, s, r; setp.le.and.u32 d, r, t, p;",
                   whole, high),
            "pred", holds);
    }
    family.add("mov.u64 x, %gridid; match.all.sync.b64 r|d, x, -1;", "pred", holds);
    family.add("mov.u64 d, %current_graph_exec;", "u64", [](In) { return 0; });
    family.add(
        "mov.u32 r, %total_smem_size; mov.u32 s, %aggr_smem_size; setp.ge.u32 p, r, 4096; setp.ge.and.u32 d, s, r, p;",
        "pred", holds);
    family.add(
        "mov.u32 r, %reserved_smem_offset_begin; mov.u32 s, %reserved_smem_offset_end; mov.u32 t, "
        "%reserved_smem_offset_cap; "
        "mov.u32 u, %reserved_smem_offset_0; sub.u32 s, s, r; setp.le.u32 d, s, t;",
        "pred", holds);
    family.add("activemask.b32 r; shr.u32 r, r, lane; and.b32 d, r, 1;", "b32", holds);
}

}  // namespace
}  // namespace conformance
