#pragma once

#include "ze_backend/runtime/gpu.h"

namespace zluda::ze {

std::unique_ptr<backend::Device> make_device(Gpu gpu);

}  // namespace zluda::ze
