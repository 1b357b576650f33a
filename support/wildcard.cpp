#include "support/wildcard.h"

namespace zluda {
namespace {

/// The length of the pattern's first element if it takes `c`, else 0.
size_t match_one(std::string_view pattern, char c) {
    if (pattern[0] == '?') return 1;
    if (pattern[0] == '\\' && pattern.size() > 1) return pattern[1] == c ? 2 : 0;
    const bool is_negated = pattern.starts_with("[!") || pattern.starts_with("[^");
    const size_t first = is_negated ? 2 : 1, end = pattern[0] == '[' ? pattern.find(']', first + 1) : pattern.npos;
    if (end == pattern.npos) return pattern[0] == c;
    bool is_listed = false;
    for (size_t at = first; at < end; ++at) {
        const char low = pattern[at];
        if (at + 2 < end && pattern[at + 1] == '-') at += 2;
        is_listed |= c >= low && c <= pattern[at];
    }
    return is_listed != is_negated ? end + 1 : 0;
}

}  // namespace

bool matches_wildcards(std::string_view pattern, std::string_view text) {
    // After a mismatch, the latest star takes one more character.
    size_t place = 0, after_star = pattern.npos, star_end = 0;
    for (size_t at = 0; at < text.size();) {
        if (place < pattern.size() && pattern[place] == '*') {
            after_star = ++place;
            star_end = at;
        } else if (const size_t length = place < pattern.size() ? match_one(pattern.substr(place), text[at]) : 0) {
            place += length;
            ++at;
        } else if (after_star != pattern.npos) {
            place = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    return pattern.find_first_not_of('*', place) == pattern.npos;
}

}  // namespace zluda
