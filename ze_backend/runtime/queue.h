// A queue is an immediate command list, with a barrier after each command to keep them in order.
#pragma once

#include "ze_backend/runtime/event.h"

namespace zluda::ze {

std::unique_ptr<backend::Queue> make_queue(const Gpu& gpu, MarkStore& marks, int priority);

}  // namespace zluda::ze
