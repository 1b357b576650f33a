// PTX text as tokens, with one token of look-ahead.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.h"

namespace zluda::ptx {

/// A stretch of text, and where it starts in its file.
struct Source {
    std::string_view text;
    std::string_view file;
    uint32_t line = 1, column = 1;

    /// "file:line:column" of a part of `text`.
    std::string position_of(std::string_view part) const;
};

struct Token {
    enum class Kind : uint8_t { end, name, directive, number, string, punctuation };

    Kind kind = Kind::end;
    uint32_t line = 0;
    std::string_view text;  ///< a directive includes its dot, a string its quotes
};

inline constexpr auto name_characters = [] {
    std::array<bool, 256> table{};
    for (int c = 0; c < 256; ++c) {
        table[c] = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$';
    }
    return table;
}();

constexpr bool is_name_character(char c) { return name_characters[static_cast<unsigned char>(c)]; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

class Lexer {
public:
    explicit Lexer(const Source& source);

    const Source& source() const { return source_; }
    const Token& peek() const { return token_; }
    bool at(Token::Kind kind) const { return token_.kind == kind; }
    bool at(std::string_view text) const { return token_.text == text; }
    bool at(char punctuation) const { return token_.text.size() == 1 && token_.text[0] == punctuation; }
    /// The end of the last token that was taken.
    const char* taken_end() const { return taken_end_; }

    Token take() {
        const Token taken = token_;
        advance();
        return taken;
    }
    template <typename Text>
    bool accept(const Text& text) {
        if (!at(text)) return false;
        advance();
        return true;
    }
    void expect(char punctuation);
    Token expect(Token::Kind kind, std::string_view what);
    /// Takes a name with the modifiers that follow it, as one token: "ld.global.f32".
    Token take_with_modifiers();
    /// Goes on from `position`, further on in the text, which lies `lines` below the next token.
    void skip_to(const char* position, uint32_t lines);

    [[noreturn]] void fail_expected(std::string_view what) const;
    [[noreturn]] void fail_at(std::string_view part, std::string_view message) const;
    template <typename... Arguments>
    [[noreturn]] void fail_at(const Token& token, fmt::format_string<Arguments...> pattern,
                              Arguments&&... arguments) const {
        fail_at(token.text, format_arguments(pattern, fmt::make_format_args(arguments...)));
    }

private:
    void advance();
    void skip_blanks();
    const char* end_of_word(const char* start) const;
    const char* end_of_number() const;
    bool starts_fraction() const;
    const char* end_of_string() const;

    Source source_;
    const char* next_;
    const char* end_;
    const char* taken_end_;
    uint32_t line_;
    Token token_;
};

}  // namespace zluda::ptx
