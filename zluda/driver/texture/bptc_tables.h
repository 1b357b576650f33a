#pragma once

#include "ptx/texture_abi.h"

namespace zluda::driver {

const ptx::BptcTables& bptc_tables();

}  // namespace zluda::driver
