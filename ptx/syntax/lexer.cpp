#include "ptx/syntax/lexer.h"

#include <algorithm>

namespace zluda::ptx {

std::string Source::position_of(std::string_view part) const {
    const std::string_view before = text.substr(0, part.data() - text.data());
    const size_t line_start = before.rfind('\n');
    return format("{}:{}:{}", file, line + std::ranges::count(before, '\n'),
                  line_start == std::string_view::npos ? column + before.size() : before.size() - line_start);
}

Lexer::Lexer(const Source& source)
    : source_(source),
      next_(source.text.data()),
      end_(next_ + source.text.size()),
      taken_end_(next_),
      line_(source.line) {
    advance();
}

void Lexer::skip_blanks() {
    while (next_ < end_) {
        const char c = *next_;
        const char following = next_ + 1 < end_ ? next_[1] : '\0';
        if (c == ' ' || (c >= '\t' && c <= '\r')) {
            line_ += c == '\n';
            ++next_;
        } else if ((c == '/' && following == '/') || (c == '#' && (following == ' ' || following == 'l'))) {
            next_ = std::find(next_, end_, '\n');  // a comment, or a preprocessor's line marker
        } else if (c == '@' && std::string_view(next_, end_).starts_with("@@DWARF")) {
            next_ = std::find(next_, end_, '\n');  // the oldest form of debugging data
        } else if (c == '/' && following == '*') {
            const size_t length = std::string_view(next_, end_).find("*/", 2);
            if (length == std::string_view::npos) fail_at(std::string_view(next_, end_), "this comment has no end");
            line_ += std::count(next_, next_ + length, '\n');
            next_ += length + 2;
        } else {
            return;
        }
    }
}

const char* Lexer::end_of_word(const char* start) const {
    const char* at = start + 1;
    for (;;) {
        while (at < end_ && is_name_character(*at)) ++at;
        if (*start != '.' || end_ - at < 2 || at[0] != ':' || at[1] != ':') return at;
        at += 2;
    }
}

const char* Lexer::end_of_number() const {
    const bool decimal = end_ - next_ < 2 || std::string_view("xXfFdDbB").find(next_[1]) == std::string_view::npos;
    const char* at = next_ + 1;
    while (at < end_ && (is_name_character(*at) || *at == '.' ||
                         (decimal && (*at == '+' || *at == '-') && (at[-1] == 'e' || at[-1] == 'E')))) {
        ++at;
    }
    return at;
}

/// ".5" is a number, but ".2d" is a modifier.
bool Lexer::starts_fraction() const {
    const char* at = std::find_if_not(next_ + 1, end_, is_digit);
    return at == end_ || !is_name_character(*at) || *at == 'e' || *at == 'E';
}

const char* Lexer::end_of_string() const {
    for (const char* at = next_ + 1; at < end_ && *at != '\n'; ++at) {
        if (*at == '"') return at + 1;
    }
    fail_at(std::string_view(next_, end_), "this string has no end");
}

void Lexer::advance() {
    taken_end_ = next_;
    skip_blanks();
    const char* start = next_;
    Token::Kind kind = Token::Kind::end;
    if (next_ < end_) {
        const char c = *next_;
        const char following = next_ + 1 < end_ ? next_[1] : '\0';
        if (is_digit(c) || (c == '.' && is_digit(following) && starts_fraction())) {
            kind = Token::Kind::number;
            next_ = end_of_number();
        } else if (is_name_character(c) || (c == '%' && is_name_character(following))) {
            kind = Token::Kind::name;
            next_ = end_of_word(start);
        } else if (c == '.' && is_name_character(following)) {
            kind = Token::Kind::directive;
            next_ = end_of_word(start);
        } else if (c == '"') {
            kind = Token::Kind::string;
            next_ = end_of_string();
        } else {
            kind = Token::Kind::punctuation;
            const bool doubled = c == following && (c == '<' || c == '>' || c == '&' || c == '|');
            const bool compares = following == '=' && (c == '<' || c == '>' || c == '=' || c == '!');
            next_ += doubled || compares ? 2 : 1;
        }
    }
    token_ = {kind, line_, {start, next_}};
}

void Lexer::expect(char punctuation) {
    if (!accept(punctuation)) fail_expected(format("'{}'", punctuation));
}

Token Lexer::expect(Token::Kind kind, std::string_view what) {
    if (!at(kind)) fail_expected(what);
    return take();
}

Token Lexer::take_with_modifiers() {
    Token word = take();
    while (at(Token::Kind::directive)) advance();
    word.text = source_.text.substr(word.text.data() - source_.text.data(), taken_end_ - word.text.data());
    return word;
}

void Lexer::skip_to(const char* position, uint32_t lines) {
    next_ = position;
    line_ = token_.line + lines;
    advance();
}

void Lexer::fail_expected(std::string_view what) const {
    constexpr size_t longest_quote = 60;
    if (at(Token::Kind::end)) fail_at(token_, "expected {}, but the text ends", what);
    fail_at(token_, "expected {}, found '{}'", what, printable(token_.text.substr(0, longest_quote)));
}

void Lexer::fail_at(std::string_view part, std::string_view message) const {
    fail(Status::invalid_ptx, "{}: {}", source_.position_of(part), message);
}

}  // namespace zluda::ptx
