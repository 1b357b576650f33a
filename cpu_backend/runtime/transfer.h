// Copies and fills, shared between threads when they are large.
#pragma once

#include "backend/device.h"
#include "cpu_backend/runtime/thread_pool.h"

namespace zluda::cpu {

void run_copy(const backend::Copy& copy, ThreadPool& pool);
void run_fill(const backend::Fill& fill, ThreadPool& pool);

}  // namespace zluda::cpu
