#include "zluda/common/exports.h"

#include <algorithm>

namespace zluda {

FoundExport find_export(std::span<const Export> table, std::string_view family, int version, bool per_thread) {
    // The CUDA 12.0 runtime asks for one name with its suffix.
    if (constexpr std::string_view suffix = "_ptsz"; family.ends_with(suffix)) {
        family.remove_suffix(suffix.size());
        per_thread = true;
    }
    const auto by_family = [](const Export& a, const Export& b) { return a.family < b.family; };
    const auto [first, last] = std::equal_range(table.begin(), table.end(), Export{family}, by_family);
    FoundExport found{.family_exists = first != last};
    for (const Export& candidate : std::span(first, last)) {
        if (candidate.version <= version && (per_thread || !candidate.per_thread)) found.function = candidate.function;
    }
    return found;
}

}  // namespace zluda
