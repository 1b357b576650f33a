// Passes over a function's text that do not parse it.
#pragma once

#include <functional>
#include <vector>

#include "ptx/syntax/lexer.h"

namespace zluda::ptx {

struct Block {
    const char* end = nullptr;  ///< after the closing brace
    uint32_t lines = 0;
    /// The .shared, .global and .const directives that start declarations inside.
    std::vector<const char*> declarations;
};

/// Skips the block whose opening brace is the lexer's next token.
Block skip_block(Lexer& lexer);

/// Calls `visit` with each name in `text` that starts with one of `initials`, outside comments and strings.
void for_each_name(std::string_view text, std::string_view initials,
                   const std::function<void(std::string_view name)>& visit);

/// Whether `name`, which lies in `text`, may be part of a call or of a list of call targets.
bool may_be_in_call(std::string_view text, std::string_view name);
/// Whether it is certainly the target of a call, as opposed to a function whose address is taken.
bool is_called(std::string_view text, std::string_view name);

}  // namespace zluda::ptx
