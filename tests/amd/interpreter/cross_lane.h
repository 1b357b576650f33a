#pragma once

#include "tests/amd/interpreter/wave.h"

namespace amdgpu {

/// DPP: the first source of a vector instruction comes from another lane.
class LanePattern {
public:
    static std::optional<LanePattern> take(Instruction& instruction);

    /// Moves the values, and returns the lanes that write a result.
    uint64_t apply(uint64_t exec, PerLane<uint64_t>& values) const;

private:
    PerLane<int> sources_{};  ///< -1 for none
    uint64_t enabled_ = 0;
    bool reads_zero_ = false;  ///< from a missing lane, instead of leaving the result unwritten
};

}  // namespace amdgpu
