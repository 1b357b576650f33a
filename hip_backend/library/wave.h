// What the AMDGPU library is written with. Like the portable device library, it must define no variables.
#pragma once

#include "hip_backend/abi.h"
#include "ptx/library/device.h"

#define LDS __attribute__((address_space(3)))

namespace zluda::hip {

using ptx::lane;
using ptx::pick;
using ptx::s32;
using ptx::u32;
using ptx::u64;
using ptx::whole_warp;

// Constants, by the time that code is generated.
u32 wave_size() asm("zluda.hip.wave_size");
u32 generation() asm("zluda.hip.generation");  ///< 9 for gfx942, 11 for gfx1100
u32 flushes() asm("zluda.hip.flushes");        ///< whether every f32 instruction has .ftz
u32 has_messages() asm("zluda.hip.has_messages");

/// The lanes that are running and for which it holds.
u64 wave_ballot(bool truth) asm("llvm.amdgcn.ballot.i64");
void warp_sync(u32 members) asm("zluda.warp_sync");

HELPER const Arguments __attribute__((address_space(4))) & arguments() {
    return *reinterpret_cast<const Arguments __attribute__((address_space(4)))*>(ptx::hidden_arguments());
}

HELPER LDS BarrierState& barrier_state() { return *reinterpret_cast<LDS BarrierState*>(arguments().barrier_state); }

/// A wave of 64 lanes is two warps. This is the first lane of the caller's.
HELPER u32 warp_start() { return pick(wave_size() == 64, ptx::thread_index() & 32, 0U); }
HELPER u32 of_own_warp(u64 lanes) { return lanes >> warp_start(); }
HELPER u32 warp_ballot(bool truth) { return of_own_warp(wave_ballot(truth)); }

HELPER u32 read_lane(u32 value, u32 source) {
    return __builtin_amdgcn_ds_bpermute(static_cast<s32>((warp_start() | source) * 4), static_cast<s32>(value));
}

HELPER bool is_first_running_lane() { return (warp_ballot(true) & ((1U << lane()) - 1)) == 0; }

// The primitives for lanes that run in lockstep.
extern "C" {
void zluda_hip_barrier(u32 number, u32 threads);
u32 zluda_hip_barrier_count(u32 number, u32 threads, u32 truth);
void zluda_hip_warp_sync(u32 members);
void zluda_hip_yield();
void zluda_hip_abort();
}

}  // namespace zluda::hip
