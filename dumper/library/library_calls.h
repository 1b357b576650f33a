#pragma once

#include "zluda/common/library_tables.h"

namespace zluda::dumper {

/// Through which our maths libraries put their calls into the log.
const DumperTable& library_table();

}  // namespace zluda::dumper
