// Asynchronous copies, mbarrier objects, the stack and the heap, and what newer targets add to memory.
#include <algorithm>

#include "tests/conformance/forms/atomics.h"

namespace conformance {
namespace {

using In = const Inputs&;

uint64_t first(In in) { return in.a; }

FORM_FAMILY(asynchronous_copies) {
    const std::string start =
        "st.global.v2.b64 [global_slot], {a, b}; st.shared.v2.b64 [shared_slot], {-1, -1}; membar.gl; ";
    const std::string end = " ld.shared.v2.b64 {x, y}, [shared_slot]; add.u64 d, x, y;";
    for (const unsigned bytes : {4, 8, 16}) {
        // The sum of the two halves of the destination, after `present` bytes were copied and the rest zeroed.
        const auto sum = [=](In in, uint64_t present) {
            uint64_t total = 0;
            for (unsigned at = 0; at < 16; ++at) {
                const uint64_t byte = at >= bytes    ? 0xff
                                      : at < present ? (at < 8 ? in.a : in.b) >> at % 8 * 8 & 0xff
                                                     : 0;
                total += byte << at % 8 * 8;
            }
            return total;
        };
        const std::string copy =
            format("cp.async.{}.shared.global [shared_slot], [global_slot], {}", bytes == 16 ? "cg" : "ca", bytes);
        family.add(start + copy + "; cp.async.commit_group; cp.async.wait_group 0;" + end, "b64 b64 b64",
                   [=](In in) { return sum(in, bytes); });
        family.add(start + format("rem.u32 r, c, {}; ", bytes + 1) + copy + ", r; cp.async.wait_all;" + end,
                   "b64 b64 b64 u32", [=](In in) { return sum(in, in.c % (bytes + 1)); });
        family.add(start + copy + ", c; cp.async.wait_all;" + end, "b64 b64 b64 pred",
                   [=](In in) { return sum(in, in.c ? 0 : bytes); });
    }
    for (const unsigned bytes : {64, 128, 256}) {
        family.add(
            start + make_policy +
                format("cp.async.cg.shared::cta.global.L2::cache_hint.L2::{}B [shared_slot], [global_slot], 16, w; ",
                       bytes) +
                "cp.async.wait_all;" + end,
            "b64 b64 b64", [](In in) { return in.a + in.b; });
    }
}

/// Runs `transfer`, which reports its bytes to the mbarrier at shared_slot + 16, and waits for it.
std::string awaited(unsigned bytes, const std::string& transfer) {
    return format(
        "mbarrier.init.shared.b64 [shared_slot+16], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 x, "
        "[shared_slot+16], {}; {} "
        "again: mbarrier.try_wait.parity.shared.b64 p, [shared_slot+16], 0; @!p bra again; mbarrier.inval.shared.b64 "
        "[shared_slot+16]; ",
        bytes, transfer);
}

// The cases are described while other files are still being initialised.
[[gnu::init_priority(1000)]] const std::string completion = ".mbarrier::complete_tx::bytes";

void add_copy_to_global(Family& family, const std::string& opcode, const std::string& more, const std::string& type,
                        const Reference& reference) {
    const unsigned bits = type_named(type).bits;
    family.add(
        format("{3}st.global.b{0} [global_slot+8], a; st.shared.b{0} [shared_slot+8], b; membar.gl; fence.proxy.async; "
               "{1} [global_slot], [shared_slot], 16{2}; cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; "
               "cp.async.bulk.wait_group 0; fence.proxy.async; "
               "ld.relaxed.gpu.global.b{0} d, [global_slot+8];",
               bits, opcode, more, make_policy),
        repeated(type, 3), reference);
}

FORM_FAMILY(bulk_copies) {
    family.target = "sm_90";
    for (const bool has_hint : {false, true}) {
        const std::string hint = has_hint ? ".L2::cache_hint" : "", policy = has_hint ? ", w" : "";
        family.add(
            format("{}st.global.v2.b64 [global_slot], {{a, b}}; membar.gl; cp.async.bulk.prefetch.L2.global{} "
                   "[global_slot], 16{}; ",
                   make_policy, hint, policy) +
                awaited(
                    16,
                    format("cp.async.bulk.shared::{}.global{}{} [shared_slot], [global_slot], 16, [shared_slot+16]{};",
                           has_hint ? "cta" : "cluster", completion, hint, policy)) +
                "ld.shared.v2.b64 {x, y}, [shared_slot]; sub.u64 d, x, y;",
            "b64 b64 b64", [](In in) { return in.a - in.b; });
        add_copy_to_global(family, "cp.async.bulk.global.shared::cta.bulk_group" + hint, policy, "b64",
                           [](In in) { return in.b; });
    }
    std::vector<Atomic> all = all_atomics();
    std::ranges::copy(narrow_extremes(), std::back_inserter(all));
    std::erase_if(all, [](const Atomic& atomic) { return !atomic.is_reduction() || atomic.type.ends_with("x2"); });
    for (size_t turn = 0; turn < all.size(); ++turn) {
        const auto& [operation, type, update] = all[turn];
        add_copy_to_global(family,
                           format("cp.reduce.async.bulk.global.shared::cta.bulk_group{}.{}.{}",
                                  in_turn(turn, {"", ".L2::cache_hint"}), operation, type),
                           in_turn(turn, {"", ", w"}), type, update);
    }
}

/// Transfers within a cluster, which here is one block, and those that need sm_100.
FORM_FAMILY(newest_transfers) {
    family.target = "sm_100";
    family.forms_per_kernel = 6;
    family.declarations = ".shared .align 16 .b8 sources[2048];\n";
    // The destination holds a at byte 8, and the source b.
    const auto to_shared = [&](unsigned bytes, const std::string& transfer, const std::string& type,
                               const Reference& reference) {
        const unsigned bits = type_named(type).bits;
        family.add(
            format("mov.u32 t, %tid.x; mov.u32 u, sources; mad.lo.u32 u, t, 16, u; "
                   "st.shared.v4.b32 [u], {{t, t, t, t}}; st.shared.v4.b32 [shared_slot], {{t, t, t, t}}; "
                   "st.shared.b{0} [u+8], b; st.shared.b{0} [shared_slot+8], a; {1}ld.shared.b{0} d, [shared_slot+8];",
                   bits, awaited(bytes, transfer + ", [shared_slot+16];")),
            repeated(type, 3), reference);
    };
    const auto second = [](In in) { return in.b; };
    to_shared(16, "cp.async.bulk.shared::cluster.shared::cta" + completion + " [shared_slot], [u], 16", "b32", second);
    for (const std::string type : {"b32", "u32", "s32", "f32", "b64", "u64", "s64", "f64"}) {
        const bool is_wide = type.ends_with("64");
        to_shared(16,
                  format("st.async.{}.shared::cluster{}.v{}.{} [shared_slot], {}", is_wide ? "weak" : "cluster",
                         completion, is_wide ? 2 : 4, type, is_wide ? "{a, b}" : "{a, a, b, a}"),
                  type, second);
    }
    unsigned turn = 0;
    for (const Atomic& atomic : all_atomics()) {
        const bool adds = atomic.operation == "add";
        if (!atomic.is_reduction() || type_named(atomic.type).is_float() || (atomic.bits() == 64 && !adds)) continue;
        const std::string suffix = format("{}.{}.{}", completion, atomic.operation, atomic.type);
        to_shared(16, "cp.reduce.async.bulk.shared::cluster.shared::cta" + suffix + " [shared_slot], [u], 16",
                  atomic.type, atomic.update);
        to_shared(atomic.bits() / 8, "red.async.relaxed.cluster.shared::cluster" + suffix + " [shared_slot+8], b",
                  atomic.type, atomic.update);
    }
    for (const char* type : {"u32", "s32", "u64", "s64"}) {
        family.add(format("st.global.{0} [global_slot], a; red.async.{1}.global.add.{0} [global_slot], b; membar.gl; "
                          "ld.acquire.gpu.global.{0} d, [global_slot];",
                          type, in_turn(turn++, {"release.gpu", "mmio.release.sys"})),
                   repeated(type, 3), [](In in) { return in.a + in.b; });
    }
    add_copy_to_global(family, "cp.async.bulk.global.shared::cta.bulk_group.cp_mask", ", 0x0500", "b32",
                       [](In in) { return (in.a & 0xff00ff00) | (in.b & 0xff00ff); });
    // No block is left to cancel once all have started.
    family.add(
        "{ .reg .b128 answer; " +
            awaited(16, "clusterlaunchcontrol.try_cancel.async.shared::cta" + completion +
                            ".b128 [shared_slot], [shared_slot+16];") +
            "ld.shared.b128 answer, [shared_slot]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 d, answer; "
            "@d clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {r, s, t, _}, answer; "
            "@d clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 r, answer; "
            "@d clusterlaunchcontrol.query_cancel.get_first_ctaid::y.b32.b128 r, answer; "
            "@d clusterlaunchcontrol.query_cancel.get_first_ctaid::z.b32.b128 r, answer; }",
        "pred", [](In) { return 0; });
}

FORM_FAMILY(mbarriers) {
    family.target = "sm_90";
    family.forms_per_kernel = 6;
    const auto with_object = [&](unsigned count, const std::string& body, const std::string& types,
                                 const Reference& reference) {
        family.add(format("mbarrier.init.shared.b64 [shared_slot], {}; {} mbarrier.inval.shared.b64 [shared_slot];",
                          count, body),
                   types, reference);
    };
    const std::string arrive = "mbarrier.arrive.shared.b64 x, [shared_slot]; ",
                      test = "mbarrier.test_wait.shared.b64 d, [shared_slot], x;";
    const auto parity = [](unsigned which) {
        return format("mbarrier.test_wait.parity.shared.b64 d, [shared_slot], {};", which);
    };
    with_object(2, arrive + "@a " + arrive + test, "pred pred", first);
    with_object(3, "mbarrier.arrive.release.cta.b64 x, [generic_shared_slot], 2; @a " + arrive + parity(0), "pred pred",
                first);
    with_object(1, arrive + "@a " + arrive + parity(1), "pred pred", first);
    with_object(2, "mbarrier.arrive_drop.shared.b64 x, [shared_slot]; " + arrive + "@a " + arrive + parity(1),
                "pred pred", first);
    with_object(9,
                "mbarrier.arrive.noComplete.shared.b64 x, [shared_slot], 2; mbarrier.arrive.noComplete.shared.b64 x, "
                "[shared_slot], 3; "
                "mbarrier.pending_count.b64 d, x;",
                "u32", [](In) { return 7; });
    const std::string complete = "mbarrier.complete_tx.relaxed.cta.shared.b64 [shared_slot], 48; ";
    with_object(1,
                "mbarrier.arrive.expect_tx.shared.b64 x, [shared_slot], 48; @a " + complete + test + " @!a " + complete,
                "pred pred", first);
    with_object(1,
                "mbarrier.expect_tx.relaxed.cta.shared.b64 [shared_slot], 48; " + arrive + "@a " + complete + test +
                    " @!a " + complete,
                "pred pred", first);
    for (const bool is_cluster : {false, true}) {
        // Two arrivals and two transfers complete the phase. An address in the cluster gives no state.
        const std::string scope = is_cluster ? "cluster" : "cta", sink = is_cluster ? "_" : "x";
        const std::string order = is_cluster ? "relaxed" : "acquire", arrival = is_cluster ? "relaxed" : "release";
        const std::string body = format(
            "mbarrier.init.shared::cta.b64 [shared_slot], 3; mbarrier.arrive.shared.b64 y, [shared_slot]; "
            "mbarrier.expect_tx.relaxed.{0}.shared::{0}.b64 [shared_slot], 16; "
            "mbarrier.arrive_drop.expect_tx.{2}.{0}.shared::{0}.b64 {1}, [shared_slot], 32; "
            "mbarrier.complete_tx.relaxed.{0}.shared::{0}.b64 [shared_slot], 48; "
            "@a mbarrier.arrive.relaxed.{0}.shared::{0}.b64 {1}, [shared_slot]; ",
            scope, sink, arrival);
        for (const bool by_parity : {false, true}) {
            family.add(body +
                           format("mbarrier.test_wait{}.{}.{}.shared::cta.b64 d, [shared_slot], {}; ",
                                  by_parity ? ".parity" : "", order, scope, by_parity ? "0" : "y") +
                           "mbarrier.inval.shared::cta.b64 [shared_slot];",
                       "pred pred", first);
        }
    }
    for (const bool counts : {false, true}) {
        with_object(1,
                    format("st.global.b32 [global_slot], a; membar.gl; cp.async.ca.shared.global [shared_slot+8], "
                           "[global_slot], 4; "
                           "cp.async.mbarrier.arrive{}.b64 [shared_slot]; {} "
                           "again: mbarrier.try_wait.parity.shared.b64 p, [shared_slot], 0; @!p bra again; "
                           "ld.shared.b32 d, [shared_slot+8];",
                           counts ? ".noinc.shared" : ".shared::cta", counts ? "" : arrive),
                    "b32 b32", first);
    }
    const std::string exchange =
        "xor.b32 t, t, 127; mov.u32 r, shared_slots; mad.lo.u32 r, t, 32, r; ld.shared.b32 d, [r+16]; bar.sync 0;";
    const auto opposite = [](In in) { return (&in - in.thread)[in.thread ^ 127].a; };
    family.add(
        "bar.sync 0; mov.u32 t, %tid.x; setp.eq.u32 q, t, 0; @q mbarrier.init.shared.b64 [shared_slots], 128; "
        "fence.mbarrier_init.release.cluster; bar.sync 0; st.shared.b32 [shared_slot+16], a; "
        "mbarrier.arrive.shared.b64 x, [shared_slots]; "
        "again: mbarrier.try_wait.shared.b64 p, [shared_slots], x; @!p bra again; " +
            exchange + " @q mbarrier.inval.shared.b64 [shared_slots];",
        "b32 b32", opposite);
    for (const char* meeting :
         {"barrier.cluster.arrive; barrier.cluster.wait; ",
          "barrier.cluster.arrive.release.aligned; barrier.cluster.wait.acquire.aligned; ",
          "fence.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait; fence.acquire.cluster; "}) {
        family.add(format("mov.u32 t, %tid.x; st.shared.b32 [shared_slot+16], a; {}{}", meeting, exchange), "b32 b32",
                   opposite);
    }
    // The first two warps only arrive, and the last two wait for them.
    for (const auto& [opcode, aligned] : {std::pair("bar.cta", ""), {"barrier.cta", ".aligned"}}) {
        family.add(
            format("mov.u32 t, %tid.x; st.shared.b32 [shared_slot+16], a; setp.lt.u32 p, t, 64; @p {0}.arrive{1} "
                   "2, 128; @!p {0}.sync{1} 2, 128; "
                   "@p xor.b32 t, t, 127; ",
                   opcode, aligned) +
                exchange,
            "b32 b32", [=](In in) { return in.thread & 64 ? opposite(in) : in.a; });
    }
}

FORM_FAMILY(clusters_of_one_block) {
    family.target = "sm_90";
    const std::pair<const char*, unsigned> constants[] = {{"%cluster_ctaid.x", 0},
                                                          {"%cluster_nctaid.y", 1},
                                                          {"%cluster_ctarank", 0},
                                                          {"%cluster_nctarank", 1},
                                                          {"%nclusterid.x", form_blocks}};
    for (const auto& constant : constants)
        family.add(format("mov.u32 d, {};", constant.first), "u32", [=](In) { return constant.second; });
    family.add("mov.u32 d, %clusterid.x;", "u32", [](In in) { return in.thread / form_block_threads; });
    family.add("mov.pred d, %is_explicit_cluster;", "pred", [](In) { return 0; });
    family.add("getctarank.u64 d, generic_shared_slot;", "u32", [](In) { return 0; });
    family.add("mapa.u64 x, generic_shared_slot, 0; st.b32 [x], a; fence.acq_rel.cluster; ld.b32 d, [x];", "b32 b32",
               first);
    family.add(
        "elect.sync r|p, -1; setp.eq.u32 q, r, lane; xor.pred q, p, q; vote.sync.ballot.b32 s, p, -1; popc.b32 d, s; "
        "@q mov.b32 d, 9;",
        "u32", [](In) { return 1; });
}

FORM_FAMILY(hints) {
    family.target = "sm_90";
    for (const char* hint :
         {"prefetch.global.L2::evict_last [global_slot]",
          "prefetchu.L1 [generic_global_slot]",
          "fence.proxy.alias",
          "fence.proxy.async.global",
          "fence.acquire.sync_restrict::shared::cluster.cluster",
          "fence.release.sync_restrict::shared::cta.cluster",
          "pmevent 3",
          "griddepcontrol.wait",
          "griddepcontrol.launch_dependents",
          "and.b64 x, global_slot, -128; applypriority.global.L2::evict_normal [x], 128",
          "mov.u64 x, spare; discard.global.L2 [x], 128",
          "prefetch.tensormap [spare]",
          "createpolicy.range.L2::evict_last.b64 x, [global_slot], 16, 32",
          "mov.b64 x, 0; createpolicy.cvt.L2.b64 x, x",
          "pmevent.mask 5",
          "prefetch.local.L1 [local_slot]",
          "prefetch.global.L2::evict_normal [global_slot]",
          "prefetch.const.tensormap [fixed]",
          "prefetch.param.tensormap [slots_]",
          "fence.proxy.async.shared::cta",
          "fence.proxy.async.shared::cluster",
          "fence.proxy.async::generic.acquire.sync_restrict::shared::cluster.cluster",
          "fence.proxy.async::generic.release.sync_restrict::shared::cta.cluster",
          "createpolicy.fractional.L2::evict_normal.L2::evict_first.b64 x, 0.5",
          "createpolicy.fractional.L2::evict_unchanged.b64 x",
          "createpolicy.range.global.L2::evict_normal.L2::evict_unchanged.b64 x, [global_slot], 16, 32",
          "createpolicy.range.L2::evict_first.b64 x, [generic_global_slot], 16, 32"}) {
        family.add(
            format("st.global.b32 [global_slot], a; {}; ld.global.L1::no_allocate.L2::64B.b32 d, [global_slot];", hint),
            "b32 b32", first);
    }
    family.declarations =
        ".global .align 128 .b8 spare[128];\n.global .align 8 .u32 pair[2] = {11, 13};\n.const .align 128 .b8 "
        "fixed[128];\n";
    family.add("ld.global.nc.u32 d, pair[1];", "u32", [](In) { return 13; });
    family.add("{ .reg .v4 .b32 v; mov.v4.b32 v, {a, b, 1, 2}; mov.v2.b32 {r, s}, {v.y, v.r}; sub.u32 d, r, s; }",
               "u32 u32 u32", [](In in) { return in.b - in.a; });
}

FORM_FAMILY(warps_before_sm_70) {
    family.target = "sm_60";
    const std::string start = "bar.warp.sync -1; ";
    family.add(start + "shfl.bfly.b32 d, a, 5, 31;", "b32 b32", [](In in) { return in.of_lane(in.lane() ^ 5).a; });
    family.add(start + "shfl.idx.b32 d, a, b, 31;", "b32 b32 count", [](In in) { return in.of_lane(in.b % 32).a; });
    family.add(start + "shfl.up.b32 d, a, 3, 0;", "b32 b32",
               [](In in) { return in.lane() < 3 ? in.a : in.of_lane(in.lane() - 3).a; });
    family.add(start + "shfl.down.b32 d, a, 3, 31;", "b32 b32",
               [](In in) { return in.lane() > 28 ? in.a : in.of_lane(in.lane() + 3).a; });
    const auto ballot = [](In in) {
        uint64_t lanes = 0;
        for (unsigned lane = 0; lane < 32; ++lane) lanes |= uint64_t{in.of_lane(lane).a == 0} << lane;
        return lanes;
    };
    family.add(start + "setp.eq.u32 p, a, 0; vote.ballot.b32 d, p;", "b32 count", ballot);
    family.add(start + "setp.eq.u32 p, a, 0; vote.any.pred d, p;", "pred count",
               [=](In in) { return ballot(in) != 0; });
    family.add(start + "setp.ne.u32 p, a, 0; vote.all.pred d, p;", "pred count",
               [=](In in) { return ballot(in) == 0; });
    family.add(start + "setp.eq.u32 p, a, 0; vote.uni.pred d, p;", "pred count",
               [=](In in) { return ballot(in) == 0 || ballot(in) == 0xffffffff; });
}

FORM_FAMILY(stack_and_heap) {
    family.declarations = R"(
.extern .func (.param .b64 address) malloc(.param .b64 bytes);
.extern .func free(.param .b64 address);
.func (.reg .b32 result) sum_on_stack(.reg .b32 count) {
    .reg .b64 mark, start, at, bytes; .reg .b32 k, v; .reg .pred more;
    stacksave.u64 mark;
    mul.wide.u32 bytes, count, 4; alloca.u64 start, bytes, 16;
    mov.b32 k, 0;
    fill: mad.wide.u32 at, k, 4, start; add.u32 k, k, 1; st.local.b32 [at], k; setp.lt.u32 more, k, count; @more bra fill;
    cvt.u32.u64 result, start; and.b32 result, result, 15;
    drain: sub.u32 k, k, 1; mad.wide.u32 at, k, 4, start; ld.local.b32 v, [at]; add.u32 result, result, v; setp.ne.u32 more, k, 0; @more bra drain;
    stackrestore.u64 mark;
    ret;
}
.func (.reg .b32 result) keep_on_stack(.reg .b32 count) {
    .reg .b32 mark, at, bytes;
    stacksave.u32 mark;
    mad.lo.u32 bytes, count, 4, 4; alloca.u32 at, bytes;
    mad.lo.u32 at, count, 4, at; st.local.b32 [at], count; ld.local.b32 result, [at];
    stackrestore.u32 mark;
}
)";
    family.add("and.b32 r, a, 15; add.u32 r, r, 1; call (d), sum_on_stack, (r);", "u32 u32",
               [](In in) { return (in.a % 16 + 1) * (in.a % 16 + 2) / 2; });
    family.add("and.b32 r, a, 15; call (d), keep_on_stack, (r);", "u32 u32", [](In in) { return in.a % 16; });
    const std::string allocate =
        "{ .param .b64 bytes; .param .b64 address; st.param.b64 [bytes], y; call (address), malloc, (bytes); "
        "ld.param.b64 x, [address]; } ";
    const std::string release = " { .param .b64 address; st.param.b64 [address], x; call free, (address); }";
    // All the rounds together take more than the heap has, so what is freed must be used again.
    family.add("mov.u64 d, 0; mov.u32 u, 0; round: and.b64 y, a, 0x3f8; add.u64 y, y, 16; " + allocate +
                   "add.u64 z, x, y; st.b64 [x], a; st.b64 [z+-8], b; bar.sync 0; ld.b64 w, [x]; add.u64 d, d, w; "
                   "ld.b64 w, [z+-8]; add.u64 d, d, w; "
                   "and.b64 w, x, 15; add.u64 d, d, w;" +
                   release + " add.u32 u, u, 1; setp.lt.u32 p, u, 24; @p bra round;",
               "u64 u64 u64", [](In in) { return 24 * (in.a + in.b); });
    family.add("mov.u64 y, 0x10000000000; " + allocate + "mov.u64 d, x;" + release, "u64", [](In) { return 0; });
}

}  // namespace
}  // namespace conformance
