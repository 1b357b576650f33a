// Shared by the lowering and the device library, so it includes nothing.
#pragma once

namespace zluda::ptx {

enum class Rounding : unsigned {
    nearest,
    zero,
    down,
    up,
    odd,  ///< towards zero, then the last bit is set if any was lost: a step before rounding to fewer bits
};

}  // namespace zluda::ptx
