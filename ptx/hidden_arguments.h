// The arguments that every kernel gets beside its own. The device library includes this too, so it includes nothing.
#pragma once

namespace zluda::ptx {

struct HiddenArguments {
    // From the driver. Addresses are of device memory, and may be 0 where KernelFacts shows no need.
    unsigned long long variables;  ///< a table of 64-bit addresses, which does not change
    unsigned long long messages;   ///< see messages.h
    unsigned long long heap;       ///< zeroed before its first use
    unsigned long long heap_bytes;
    unsigned long long grid_workspace;  ///< %envreg1 (high half) and %envreg2; 0 unless the launch is cooperative
    unsigned long long grid_id;         ///< %gridid
    unsigned dynamic_shared_bytes;
    unsigned multiprocessors;

    // From the back end, for its own code generator.
    unsigned grid[3];
    unsigned block[3];
    unsigned first_block[3];  ///< where a grid is run in parts
    unsigned spill_stride;
    unsigned long long spill;  ///< global memory that stands in for shared memory
};

}  // namespace zluda::ptx
