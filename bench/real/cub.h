// Each queues its work on the default stream, and returns whether it could.
#pragma once

#include <cstddef>

bool cub_sort(unsigned* out, const unsigned* in, int count, void* scratch, size_t scratch_bytes);
bool cub_scan(unsigned* out, const unsigned* in, int count, void* scratch, size_t scratch_bytes);
