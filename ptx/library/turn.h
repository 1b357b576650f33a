// What a thread keeps between rounds (ptx/passes/rounds.h). Shared with the device library, so it includes nothing.
#pragma once

namespace zluda::ptx {

enum class Wait : unsigned { none, yielded, shuffle, ballot, barrier, arrival, exited, aborted };

struct Turn {
    Wait wait;
    unsigned arguments[3];  ///< of the primitive that it waits in
    unsigned result;
    unsigned early_arrivals;  ///< lane i counts the warps that have arrived at barrier i and gone on
    unsigned round;
};

/// A word for each warp, twice over, so that one barrier for each round is enough.
inline constexpr unsigned round_records = 64;

}  // namespace zluda::ptx
