// The initializers of .texref, .samplerref and .surfref variables.
#pragma once

#include "ptx/syntax/declaration.h"

namespace zluda::ptx {

/// Reads what follows '=', and returns its ImageSettings. Sizes and formats come from what the program binds.
uint32_t parse_image_settings(Lexer& lexer);

/// What such a variable holds until the program binds something to it.
uint64_t unbound_handle(Opaque opaque, uint32_t settings);

}  // namespace zluda::ptx
