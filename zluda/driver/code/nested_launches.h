// Kernels that start other kernels. zluda/device_runtime/ is their side of it.
#pragma once

#include "zluda/driver/code/module.h"
#include "zluda/driver/core/stream.h"

namespace zluda::driver {

bool may_launch(const ptx::KernelFacts& kernel);

/// Queues the kernel and all that it starts, which later work then waits for.
void launch_with_descendants(const KernelCommand& command, Stream& stream);

/// Queues the kernel alone.
void launch_grid(const KernelCommand& command, const LoadedKernel& loaded, Stream& stream);
/// The variant that `launch_grid` needs.
std::shared_ptr<const LoadedKernel> load_grid(const KernelCommand& command, const Context& context);

}  // namespace zluda::driver
