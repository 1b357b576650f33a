// Decides which threads go on after a round (ptx/passes/rounds.h). All lanes of a warp run this together.
#include "ptx/library/faults.h"
#include "ptx/library/turn.h"

namespace zluda::ptx {

void warp_sync(u32 members) asm("zluda.warp_sync");

namespace {

HELPER u32 lanes_where(bool truth) { return ballot(whole_warp, truth); }
HELPER u32 from_first(u32 lanes, u32 value) { return shuffle(whole_warp, value, __builtin_ctzg(lanes, 0)); }
HELPER bool has_ended(Wait wait) { return wait >= Wait::exited; }

/// What a warp tells the others.
struct Record {
    u32 word;

    HELPER static Record of(Wait wait, u32 number, u32 warps, u32 truths) {
        return {static_cast<u32>(wait) | (number & 15) << 3 | min(warps, 63U) << 7 | truths << 13};
    }
    HELPER Wait wait() const { return static_cast<Wait>(word & 7); }
    HELPER u32 number() const { return word >> 3 & 15; }
    HELPER u32 warps() const { return word >> 7 & 63; }
    HELPER u32 truths() const { return word >> 13; }
};

HELPER Record record_of(const Turn& turn) {
    const u32 live = lanes_where(!has_ended(turn.wait));
    const u32 at_barrier = lanes_where(turn.wait == Wait::barrier || turn.wait == Wait::arrival);
    const u32 truths = __builtin_popcount(lanes_where(turn.wait == Wait::barrier && turn.arguments[2]));
    const u32 own =
        from_first(live, Record::of(turn.wait, turn.arguments[0], (turn.arguments[1] + 31) / 32, truths).word);
    const u32 moving = pick(at_barrier == live, own, static_cast<u32>(Wait::yielded));
    const u32 ended = static_cast<u32>(pick(lanes_where(turn.wait == Wait::aborted), Wait::aborted, Wait::exited));
    return {pick(live == 0 || ended == static_cast<u32>(Wait::aborted), ended, moving)};
}

HELPER u32 sum_of_truths(Record record, bool counts) {
    u32 sum = 0;
    for (u32 left = lanes_where(counts && record.truths()); left; left &= left - 1)
        sum += from_first(left, record.truths());
    return sum;
}

}  // namespace

/// Completes the warp operations whose members have all come. Returns whether any did.
extern "C" u32 zluda_settle_warp(Turn* turn) {
    const bool meets = turn->wait == Wait::shuffle || turn->wait == Wait::ballot;
    const u32 meeting = lanes_where(meets);
    if (!meeting) return false;
    warp_sync(whole_warp);
    const u32 live = lanes_where(!has_ended(turn->wait)), members = turn->arguments[0];
    u32 ready = 0;
    for (u32 left = meeting; left;) {
        const u32 wanted = from_first(left, members);
        const u32 present = lanes_where(meets && members == wanted);
        ready |= pick(wanted & live & ~present, 0U, present);
        left &= ~present;
    }
    // Programs name lanes in a mask that never come, and hardware often lets them pass.
    const u32 yielded = lanes_where(turn->wait == Wait::yielded);
    ready = pick(ready || yielded, ready, meeting);

    const bool goes_on = ready >> lane() & 1;
    const u32 shuffled = shuffle(whole_warp, turn->arguments[1], turn->arguments[2] % 32);
    const u32 votes = lanes_where(goes_on && turn->arguments[1]) & members;
    turn->result = pick(goes_on, pick(turn->wait == Wait::shuffle, shuffled, votes), turn->result);
    turn->wait = pick(goes_on, Wait::none, turn->wait);
    return ready != 0;
}

/// Releases the barriers that are complete. Returns whether any thread of the block has more to do.
extern "C" u32 zluda_settle_block(Turn* turn, u32 __attribute__((address_space(3))) * records, u32 threads,
                                  u32 may_deadlock) {
    records += turn->round++ % 2 * (round_records / 2);
    const Record own = record_of(*turn);
    if (lane() == 0) records[thread_index() / 32] = own.word;
    barrier(0, 0);

    // Each lane stands for one warp, and every warp comes to the same conclusions.
    const Record other{pick(lane() * 32 < threads, records[lane()], static_cast<u32>(Wait::exited))};
    const u32 live = lanes_where(!has_ended(other.wait()));
    const u32 aborted = lanes_where(other.wait() == Wait::aborted);
    const bool is_at_barrier = other.wait() == Wait::barrier || other.wait() == Wait::arrival;
    bool goes_on = turn->wait == Wait::yielded || own.wait() == Wait::arrival;
    bool is_stuck = may_deadlock && live && lanes_where(other.wait() == Wait::barrier) == live;
    for (u32 left = lanes_where(is_at_barrier); left;) {
        const Record first{from_first(left, other.word)};
        const bool is_here = is_at_barrier && other.number() == first.number();
        const u32 here = lanes_where(is_here), passing = lanes_where(is_here && other.wait() == Wait::arrival);
        const u32 early = shuffle(whole_warp, turn->early_arrivals, first.number());
        const bool is_complete =
            (first.warps() && early + __builtin_popcount(here) >= first.warps()) || (here == live && !passing);
        const bool is_own =
            own.wait() == Wait::barrier && own.number() == first.number() && turn->wait == Wait::barrier;
        turn->result = pick(is_own, sum_of_truths(other, is_here), turn->result);
        goes_on |= is_own && is_complete;
        is_stuck &= !is_complete;
        turn->early_arrivals = pick(lane() == first.number(),
                                    pick(is_complete, 0U, early + __builtin_popcount(passing)), turn->early_arrivals);
        left &= ~here;
    }
    turn->wait = pick(goes_on && !has_ended(turn->wait), Wait::none, turn->wait);
    if (is_stuck && thread_index() == 0) record_fault(Fault::deadlock);
    return live && !aborted && !is_stuck;
}

}  // namespace zluda::ptx
