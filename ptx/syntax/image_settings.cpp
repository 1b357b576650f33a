#include "ptx/syntax/image_settings.h"

#include <algorithm>
#include <span>

#include "ptx/syntax/constant.h"
#include "ptx/texture_abi.h"

namespace zluda::ptx {
namespace {

/// One of the names, or its number.
size_t parse_choice(Lexer& lexer, std::span<const std::string_view> names) {
    if (!lexer.at(Token::Kind::name)) return parse_count(lexer, names.size() - 1);
    const auto found = std::ranges::find(names, lexer.peek().text);
    if (found == names.end()) lexer.fail_expected(format("a mode such as '{}'", names[0]));
    lexer.take();
    return found - names.begin();
}

uint32_t parse_field(Lexer& lexer) {
    const std::string_view name = lexer.expect(Token::Kind::name, "the name of a field").text;
    lexer.expect('=');
    if (name == "addr_mode_0" || name == "addr_mode_1" || name == "addr_mode_2") {
        using enum Image::Addressing;
        constexpr std::string_view names[] = {"wrap", "mirror", "clamp_ogl", "clamp_to_edge", "clamp_to_border"};
        constexpr Image::Addressing modes[] = {wrap, mirror, clamp_coordinate, clamp, border};
        return static_cast<uint32_t>(modes[parse_choice(lexer, names)]) << addressing_bits * (name.back() - '0');
    }
    if (name == "filter_mode") {
        constexpr std::string_view names[] = {"nearest", "linear"};
        return parse_choice(lexer, names) * sets_linear_filter;
    }
    if (parse_integer(lexer) == 0) return 0;
    return name == "normalized_coords" ? sets_normalized : name == "force_unnormalized_coords" ? sets_unnormalized : 0U;
}

}  // namespace

uint32_t parse_image_settings(Lexer& lexer) {
    uint32_t settings = 0;
    lexer.expect('{');
    if (lexer.accept('}')) return settings;
    do settings |= parse_field(lexer);
    while (lexer.accept(','));
    lexer.expect('}');
    return settings;
}

uint64_t unbound_handle(Opaque opaque, uint32_t settings) {
    const ImageKind kind = opaque == Opaque::texture   ? ImageKind::texture
                           : opaque == Opaque::surface ? ImageKind::surface
                                                       : ImageKind::sampler;
    return uint64_t{static_cast<uint32_t>(kind)} << 32 | settings;
}

}  // namespace zluda::ptx
