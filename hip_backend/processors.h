#pragma once

#include <algorithm>
#include <string_view>

namespace zluda::hip {

/// Those that LLVM 22 can generate code for, from Vega on. A test holds this to LLVM's own list.
inline constexpr std::string_view processors[] = {
    "gfx900",  "gfx902",  "gfx904",  "gfx906",  "gfx908",  "gfx909",  "gfx90a",  "gfx90c",  "gfx942",
    "gfx950",  "gfx1010", "gfx1011", "gfx1012", "gfx1013", "gfx1030", "gfx1031", "gfx1032", "gfx1033",
    "gfx1034", "gfx1035", "gfx1036", "gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151",
    "gfx1152", "gfx1153", "gfx1200", "gfx1201", "gfx1250", "gfx1251",
};

constexpr bool is_known_processor(std::string_view name) { return std::ranges::count(processors, name) != 0; }

}  // namespace zluda::hip
