#pragma once

#include "backend/device.h"
#include "hip_backend/runtime/api.h"

namespace zluda::hip {

std::unique_ptr<backend::Device> create_device(Gpu gpu, const ::hip::DeviceProperties& properties,
                                               backend::TargetName target);

}  // namespace zluda::hip
