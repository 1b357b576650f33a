// The search behind cuGetProcAddress.
#pragma once

#include <span>
#include <string_view>

namespace zluda {

struct Export {
    std::string_view family;  ///< the name without suffixes
    int version;
    bool per_thread;
    void* function;
};

struct FoundExport {
    void* function = nullptr;
    bool family_exists = false;
};

/// The newest form that `version` has. `table` is sorted by family, then version, with per-thread forms last.
FoundExport find_export(std::span<const Export> table, std::string_view family, int version, bool per_thread);

}  // namespace zluda
