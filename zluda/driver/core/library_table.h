#pragma once

#include "zluda/common/library_tables.h"

namespace zluda::driver {

const DriverTable& library_table();

}  // namespace zluda::driver
