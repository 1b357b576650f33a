// Where the lanes of a scheduled wave meet.
#include "hip_backend/library/request.h"
#include "hip_backend/library/wave.h"

namespace zluda::hip {

/// Every lane of the wave calls this together, those that have exited too. `uses` has a bit for each Request that the
/// kernel can make. `none` is a lane that only passes by, and `turn` one that waits for memory to change.
extern "C" u64 zluda_hip_meet(u32 uses, Request request, u32 members, u32 value, u32 source) {
    const auto can = [&](Request wanted)
                         __attribute__((always_inline)) { return (uses >> static_cast<u32>(wanted) & 1) != 0; };
    const u64 living = wave_ballot(request != Request::exited);
    const bool is_warp_operation = request >= Request::shuffle && request <= Request::warp_sync;
    bool ready = request <= Request::turn;
    u32 result = 0;
    if (can(Request::shuffle) || can(Request::ballot) || can(Request::warp_sync)) {
        // Lanes belong together if they ask for the same operation with the same members.
        u64 peers = 0;
        for (u64 rest = wave_ballot(is_warp_operation); rest;) {
            const s32 first = __builtin_ctzll(rest);
            const bool same =
                (static_cast<u32>(request) ==
                 static_cast<u32>(__builtin_amdgcn_readlane(static_cast<s32>(request), first))) &
                (members == static_cast<u32>(__builtin_amdgcn_readlane(static_cast<s32>(members), first)));
            const u64 group = wave_ballot(same);
            peers = pick(same, group, peers);
            rest &= ~group;
        }
        ready |= is_warp_operation & ((members & of_own_warp(living & ~peers)) == 0);
        // Masks that contradict each other would hang here, where hardware of NVIDIA's often goes on.
        if (wave_ballot(ready) == 0) ready = is_warp_operation;
        if (can(Request::ballot)) result = warp_ballot(value != 0) & of_own_warp(peers) & members;
        if (can(Request::shuffle)) result = pick(request == Request::shuffle, read_lane(value, source), result);
        zluda_hip_warp_sync(members);
    }
    const bool is_at_barrier = request == Request::barrier || request == Request::barrier_count;
    if ((can(Request::barrier) || can(Request::barrier_count)) && living && wave_ballot(is_at_barrier) == living) {
        if (can(Request::barrier_count) && wave_ballot(request == Request::barrier_count)) {
            result = zluda_hip_barrier_count(0, 0, is_at_barrier & (value != 0));
        } else {
            zluda_hip_barrier(0, 0);
        }
        ready = is_at_barrier;
    }
    if (can(Request::turn) && wave_ballot(request == Request::turn)) zluda_hip_yield();
    return result | pick(ready, may_resume, 0ULL) | pick(living == 0, all_exited, 0ULL);
}

}  // namespace zluda::hip
