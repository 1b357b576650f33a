// Barriers, fences and mbarrier objects.
#include "ptx/lower/translator.h"

namespace zluda::ptx {
namespace {

Value meet(Translator& t, Primitive primitive, const Values& arguments) {
    const Value call = t.builder.primitive(primitive, arguments);
    if (t.is("bar") || t.has("aligned")) t.builder.mark_aligned(call);
    return call;
}

void reduce_at_barrier(Translator& t) {
    const size_t last = t.operand_count() - 1;
    const Value truth = t.has("and") ? ~t.read(last) : t.read(last);
    const Value threads = last == 3 ? t.read(2) : t.builder.word(0);
    const Value count = meet(t, Primitive::barrier_count, {t.read(1) & 15, threads, truth.resize(32)});
    t.write(t.has("popc") ? count : t.has("and") ? count.equals(0) : count.differs(0));
}

void barrier(Translator& t) {
    ir::Builder& builder = t.builder;
    if (t.has("warp")) {
        builder.primitive(Primitive::warp_sync, {t.read(0)});
    } else if (t.has("cluster")) {
        // The cluster is this block. Whoever waits has arrived, so the threads can meet at the wait.
        constexpr uint32_t last_barrier = 15;
        if (t.has("wait")) builder.primitive(Primitive::barrier, {builder.word(last_barrier), builder.word(0)});
    } else if (t.has("red")) {
        reduce_at_barrier(t);
    } else {
        const Value threads = t.operand_count() == 2 ? t.read(1) : builder.word(0);
        meet(t, t.has("arrive") ? Primitive::barrier_arrive : Primitive::barrier, {t.read(0) & 15, threads});
    }
}

void fence(Translator& t) {
    const ir::Access access = access_of(t, t.is("membar") ? ir::Ordering::sequential : ir::Ordering::acquire_release);
    t.builder.fence(access.ordering, access.scope);
}

void mbarrier(Translator& t) {
    ir::Builder& builder = t.builder;
    if (t.has("inval")) return;
    if (t.has("pending_count")) return t.write(builder.library("zluda_mbarrier_pending", ir::i32, {t.read(1)}));
    const size_t address = t.operand(0).is(Operand::Kind::address) ? 0 : 1;
    const Value object = t.pointer(t.operand(address), t.spelling().space).in_space(space::generic);
    const Value operand = t.operand_count() > address + 1 ? t.read(address + 1) : builder.word(1);
    const Value zero = builder.word(0);
    const auto update = [&](Value arrivals, Value drops, Value transfers) {
        return builder.library("zluda_mbarrier_update", ir::i64, {object, arrivals, drops, transfers});
    };
    if (t.has("init")) {
        builder.library("zluda_mbarrier_init", ir::none, {object, operand});
    } else if (t.has("test_wait") || t.has("try_wait")) {
        const Value parity = t.has("parity") ? operand & 1 : operand.field(63, 32);
        t.write(builder.library("zluda_mbarrier_test", ir::i32, {object, parity}).differs(0));
    } else if (t.is("cp")) {
        // The copies are done. Without .noinc the arrival only takes back what the instruction itself added.
        if (t.has("noinc")) update(operand, zero, zero);
    } else if (t.has("arrive") || t.has("arrive_drop")) {
        const Value arrivals = t.has("expect_tx") ? builder.word(1) : operand;
        t.write(update(arrivals, t.has("arrive_drop") ? arrivals : zero, t.has("expect_tx") ? operand : zero));
    } else {
        update(zero, zero, t.has("expect_tx") ? operand : -operand);
    }
}

}  // namespace

void translate_synchronization(Translator& t) {
    if (t.is("bar") || t.is("barrier")) return barrier(t);
    if (t.is("fence") || t.is("membar")) return fence(t);
    mbarrier(t);
}

}  // namespace zluda::ptx
