// Asynchronous copies, mbarrier objects, the stack and the heap, and what newer targets add to memory.
#include <algorithm>

#include "tests/conformance/forms/rounding.h"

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
    family.add(start +
                   "createpolicy.fractional.L2::evict_last.b64 z, 1.0; "
                   "cp.async.cg.shared::cta.global.L2::cache_hint.L2::128B [shared_slot], [global_slot], 16, z; "
                   "cp.async.wait_all;" +
                   end,
               "b64 b64 b64", [](In in) { return in.a + in.b; });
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
        format("st.global.b{0} [global_slot+8], a; st.shared.b{0} [shared_slot+8], b; membar.gl; fence.proxy.async; "
               "{1} [global_slot], [shared_slot], 16{2}; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; "
               "fence.proxy.async; "
               "ld.relaxed.gpu.global.b{0} d, [global_slot+8];",
               bits, opcode, more),
        repeated(type, 3), reference);
}

FORM_FAMILY(bulk_copies) {
    family.target = "sm_90";
    family.add(
        "st.global.v2.b64 [global_slot], {a, b}; membar.gl; cp.async.bulk.prefetch.L2.global [global_slot], 16; " +
            awaited(16, "cp.async.bulk.shared::cluster.global" + completion +
                            " [shared_slot], [global_slot], 16, [shared_slot+16];") +
            "ld.shared.v2.b64 {x, y}, [shared_slot]; sub.u64 d, x, y;",
        "b64 b64 b64", [](In in) { return in.a - in.b; });
    add_copy_to_global(family, "cp.async.bulk.global.shared::cta.bulk_group", "", "b64", [](In in) { return in.b; });
    const std::string reduce = "cp.reduce.async.bulk.global.shared::cta.bulk_group";
    add_copy_to_global(family, reduce + ".xor.b64", "", "b64", [](In in) { return in.a ^ in.b; });
    add_copy_to_global(family, reduce + ".max.u32", "", "u32", [](In in) { return std::max(in.a, in.b); });
    for (const std::string name : {"f64", "bf16"}) {
        const Type t = type_named(name);
        add_copy_to_global(family, reduce + (t.bits == 16 ? ".add.noftz." : ".add.") + name, "", name,
                           [=](In in) { return t.round([&] { return t.real(in.a) + t.real(in.b); }, Rounding::rn); });
    }
}

/// Transfers within a cluster, which here is one block, and those that need sm_100.
FORM_FAMILY(newest_transfers) {
    family.target = "sm_100";
    family.declarations = ".shared .align 16 .b8 sources[2048];\n";
    const std::string start =
        "mov.u32 t, %tid.x; mov.u32 u, sources; mad.lo.u32 u, t, 16, u; st.shared.b32 [u+4], b; st.shared.b32 "
        "[shared_slot+4], a; ";
    const auto to_shared = [&](unsigned bytes, const std::string& transfer, const Reference& reference) {
        family.add(start + awaited(bytes, transfer + ", [shared_slot+16];") + "ld.shared.b32 d, [shared_slot+4];",
                   "u32 u32 u32", reference);
    };
    const auto second = [](In in) { return in.b; };
    const auto sum = [](In in) { return in.a + in.b; };
    to_shared(16, "cp.async.bulk.shared::cluster.shared::cta" + completion + " [shared_slot], [u], 16", second);
    to_shared(16, "cp.reduce.async.bulk.shared::cluster.shared::cta" + completion + ".add.u32 [shared_slot], [u], 16",
              sum);
    to_shared(8, "st.async.weak.shared::cluster" + completion + ".v2.b32 [shared_slot], {a, b}", second);
    to_shared(4, "red.async.relaxed.cluster.shared::cluster" + completion + ".add.u32 [shared_slot+4], b", sum);
    add_copy_to_global(family, "cp.async.bulk.global.shared::cta.bulk_group.cp_mask", ", 0x0500", "b32",
                       [](In in) { return (in.a & 0xff00ff00) | (in.b & 0xff00ff); });
    family.add(
        "st.async.release.gpu.global.u32 [global_slot], a; red.async.release.gpu.global.add.u32 [global_slot], b; "
        "membar.gl; "
        "ld.acquire.gpu.global.u32 d, [global_slot];",
        "u32 u32 u32", sum);
    // No block is left to cancel once all have started.
    family.add(
        "{ .reg .b128 answer; " +
            awaited(16, "clusterlaunchcontrol.try_cancel.async.shared::cta" + completion +
                            ".b128 [shared_slot], [shared_slot+16];") +
            "ld.shared.b128 answer, [shared_slot]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 d, answer; "
            "@d clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {r, s, t, _}, answer; "
            "@d clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 r, answer; }",
        "pred", [](In) { return 0; });
}

FORM_FAMILY(mbarriers) {
    family.target = "sm_90";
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
    for (const bool counts : {false, true}) {
        with_object(1,
                    format("st.global.b32 [global_slot], a; membar.gl; cp.async.ca.shared.global [shared_slot+8], "
                           "[global_slot], 4; "
                           "cp.async.mbarrier.arrive{}.shared.b64 [shared_slot]; {} "
                           "again: mbarrier.try_wait.parity.shared.b64 p, [shared_slot], 0; @!p bra again; "
                           "ld.shared.b32 d, [shared_slot+8];",
                           counts ? ".noinc" : "", counts ? "" : arrive),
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
    family.add("mov.u32 t, %tid.x; st.shared.b32 [shared_slot+16], a; barrier.cluster.arrive; barrier.cluster.wait; " +
                   exchange,
               "b32 b32", opposite);
    // The first two warps only arrive, and the last two wait for them.
    for (const char* opcode : {"bar", "barrier"}) {
        family.add(format("mov.u32 t, %tid.x; st.shared.b32 [shared_slot+16], a; setp.lt.u32 p, t, 64; @p {0}.arrive "
                          "2, 128; @!p {0}.sync 2, 128; "
                          "@p xor.b32 t, t, 127; ",
                          opcode) +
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
         {"prefetch.global.L2::evict_last [global_slot]", "prefetchu.L1 [generic_global_slot]", "fence.proxy.alias",
          "fence.proxy.async.global", "fence.acquire.sync_restrict::shared::cluster.cluster",
          "fence.release.sync_restrict::shared::cta.cluster", "pmevent 3", "griddepcontrol.wait",
          "griddepcontrol.launch_dependents",
          "and.b64 x, global_slot, -128; applypriority.global.L2::evict_normal [x], 128",
          "mov.u64 x, spare; discard.global.L2 [x], 128", "prefetch.tensormap [spare]",
          "createpolicy.range.L2::evict_last.b64 x, [global_slot], 16, 32",
          "mov.b64 x, 0; createpolicy.cvt.L2.b64 x, x"}) {
        family.add(
            format("st.global.b32 [global_slot], a; {}; ld.global.L1::no_allocate.L2::64B.b32 d, [global_slot];", hint),
            "b32 b32", first);
    }
    family.declarations = ".global .align 128 .b8 spare[128];\n.global .align 8 .u32 pair[2] = {11, 13};\n";
    family.add("st.mmio.relaxed.sys.global.b32 [global_slot], a; ld.mmio.relaxed.sys.global.b32 d, [global_slot];",
               "b32 b32", first);
    family.add("ldu.global.v2.u32 {r, s}, [pair]; mul.lo.u32 d, r, s;", "u32", [](In) { return 143; });
    family.add("ld.global.nc.u32 d, pair[1];", "u32", [](In) { return 13; });
    family.add("{ .reg .v4 .b32 v; mov.v4.b32 v, {a, b, 1, 2}; mov.v2.b32 {r, s}, {v.y, v.r}; sub.u32 d, r, s; }",
               "u32 u32 u32", [](In in) { return in.b - in.a; });
}

FORM_FAMILY(warps_before_sm_70) {
    family.target = "sm_60";
    const std::string start = "bar.warp.sync -1; ";
    family.add(start + "shfl.bfly.b32 d, a, 5, 31;", "b32 b32", [](In in) { return in.of_lane(in.lane() ^ 5).a; });
    const auto ballot = [](In in) {
        uint64_t lanes = 0;
        for (unsigned lane = 0; lane < 32; ++lane) lanes |= uint64_t{in.of_lane(lane).a == 0} << lane;
        return lanes;
    };
    family.add(start + "setp.eq.u32 p, a, 0; vote.ballot.b32 d, p;", "b32 count", ballot);
    family.add(start + "setp.eq.u32 p, a, 0; vote.any.pred d, p;", "pred count",
               [=](In in) { return ballot(in) != 0; });
}

FORM_FAMILY(wide_atomics) {
    family.target = "sm_90";
    const auto wide = [&](const char* body, const Reference& reference) {
        family.add(format("{{ .reg .b128 m, n, o; mov.b128 m, {{a, b}}; mov.b128 n, {{c, e}}; st.global.b128 "
                          "[global_slot], m; {} "
                          "mov.b128 {{x, y}}, o; ld.relaxed.gpu.global.b128 o, [global_slot]; mov.b128 {{z, w}}, o; "
                          "sub.u64 x, x, y; sub.u64 z, z, w; mad.lo.u64 d, x, 3, z; }}",
                          body),
                   repeated("b64", 5), reference);
    };
    const auto replaced = [](In in) { return 3 * (in.a - in.b) + in.c - in.e; };
    wide("atom.global.exch.b128 o, [global_slot], n;", replaced);
    wide("atom.cas.b128 o, [generic_global_slot], m, n;", replaced);
    wide("mov.b128 m, {a, a}; atom.global.cas.b128 o, [global_slot], m, n;",
         [=](In in) { return in.a == in.b ? replaced(in) : 4 * (in.a - in.b); });

    for (const std::string name : {"bf16", "bf16x2", "f16x2", "f32"}) {
        const Type t = type_named(name);
        const unsigned bits = t.bits * t.elements;
        const auto sum = elementwise(t, [=](In in) {
            const auto with = [&](Modifiers m) {
                return m.result(t, [&] { return m.input(t, in.a) + m.input(t, in.b); }).bits;
            };
            return Expected::either(with({}), with({.ftz = t.bits == 32}));
        });
        const std::string flag = t.bits == 16 ? ".noftz" : "", types = repeated(name, 4);
        const auto around = [=](const std::string& instruction) {
            return format("st.global.v2.b{0} [global_slot], {{c, a}}; {1} ld.global.b{0} d, [global_slot+{2}];", bits,
                          instruction, bits / 8);
        };
        family.add(around(format("red.global.add{}.v2.{} [global_slot], {{c, b}};", flag, name)), types, sum);
        family.add(around(format("atom.global.add{}.v2.{} {{d, c}}, [global_slot], {{c, b}};", flag, name)), types,
                   sum);
        if (t.bits != 16) continue;
        family.add(around(format("atom.add.noftz.{} d, [generic_global_slot+{}], b;", name, bits / 8)), types, sum);
        family.add(around(format("red.global.max.noftz.v2.{} [global_slot], {{c, b}};", name)), types,
                   elementwise(t, [=](In in) {
                       const uint64_t larger = t.is_nan(in.a) || t.real(in.b) > t.real(in.a) ? in.b : in.a;
                       return Expected::either(larger, t.real(in.a) == t.real(in.b) ? in.b : larger);
                   }));
    }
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
)";
    family.add("and.b32 r, a, 15; add.u32 r, r, 1; call (d), sum_on_stack, (r);", "u32 u32",
               [](In in) { return (in.a % 16 + 1) * (in.a % 16 + 2) / 2; });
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
