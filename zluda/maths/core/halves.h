// Fast conversion of runs of 16-bit floats, on the host.
#pragma once

#include "zluda/maths/kernels/element.h"

namespace zluda::maths {

void widen(Address from, Type type, float* to, Index count);
void narrow(const float* from, Address to, Type type, Index count);

}  // namespace zluda::maths
