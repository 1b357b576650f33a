#define FMT_HEADER_ONLY
#include "support/format.h"

#include <fmt/format.h>

namespace zluda {
namespace {

/// The length of the printable character that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
    const auto byte = [&](size_t index) { return static_cast<unsigned char>(text[index]); };
    const unsigned lead = byte(0);
    if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\n' || lead == '\t' ? 1 : 0;
    const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
    for (size_t index = 1; index < length; ++index) {
        if ((byte(index) & 0xc0) != 0x80) return 0;
    }
    const bool is_c1_control = lead == 0xc2 && byte(1) < 0xa0;
    return is_c1_control ? 0 : length;
}

}  // namespace

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const size_t length = printable_length(text);
        result += length ? std::string(text.substr(0, length)) : format("\\x{:02x}", static_cast<uint8_t>(text[0]));
        text.remove_prefix(length ? length : 1);
    }
    return result;
}

}  // namespace zluda
