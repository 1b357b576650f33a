// Text formatting. Only fmt's small header is included; its implementation is compiled once, in format.cpp.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace zluda {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <typename... Arguments>
std::string format(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    return format_arguments(pattern, fmt::make_format_args(arguments...));
}

/// `text` with control characters and invalid UTF-8 written as \xNN, so that a terminal shows it as text.
/// Line feeds and tabs stay.
std::string printable(std::string_view text);

}  // namespace zluda
