// Calls any function of the driver API, and throws std::runtime_error if it fails.
#pragma once

#include <cuda.h>

// The header turns some names into those of their current versions, so the name is expanded before it is quoted.
#define QUOTED(name) #name
#define DRIVER(name) reinterpret_cast<decltype(&name)>(entry_point(QUOTED(name)))
#define CALL(name, ...) ::conformance::check(DRIVER(name)(__VA_ARGS__), #name)

namespace conformance {

void* entry_point(const char* name);
void check(CUresult result, const char* call);

}  // namespace conformance
