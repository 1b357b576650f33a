// Switching between stacks.
#pragma once

#include <cstdint>

#include "cpu_backend/abi.h"

namespace zluda::cpu {

/// A suspended fiber: its stack pointer, with its registers saved there.
using Suspended = void*;

/// Prepares a stack to call `start(argument)`, which must not return.
Suspended start_fiber(uint64_t stack_top, void (*start)(void*), void* argument);

extern "C" ZLUDA_KERNEL_ABI void zluda_switch_fiber(Suspended* from, Suspended to);

}  // namespace zluda::cpu
