// A queue is a host thread, started with its first work. A kernel that waits for another queue therefore cannot
// starve it.
#pragma once

#include <memory>

#include "backend/device.h"
#include "cpu_backend/runtime/thread_pool.h"

namespace zluda::cpu {

std::unique_ptr<backend::Queue> make_queue(ThreadPool& pool, int priority);
std::unique_ptr<backend::Event> make_event();

}  // namespace zluda::cpu
