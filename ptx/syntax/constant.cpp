#include "ptx/syntax/constant.h"

#include <bit>
#include <charconv>

namespace zluda::ptx {
namespace {

constexpr int max_nesting = 200;

Constant from_double(double value) { return {Type::f64, std::bit_cast<uint64_t>(value)}; }
Constant from_truth(bool truth) { return {Type::s64, truth}; }

template <typename Number, typename... Base>
Number read_whole(const Lexer& lexer, const Token& token, std::string_view digits, Base... base) {
    Number value{};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base...);
    if (error != std::errc() || end != digits.data() + digits.size()) {
        lexer.fail_at(token, "'{}' is not a number of at most 64 bits", token.text);
    }
    return value;
}

Constant parse_literal(Lexer& lexer) {
    const Token token = lexer.take();
    std::string_view text = token.text;
    const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : '\0';
    if (prefix == 'f' || prefix == 'd') {
        const size_t digits = prefix == 'f' ? 8 : 16;
        if (text.size() != digits + 2) lexer.fail_at(token, "'{}' needs exactly {} hexadecimal digits", text, digits);
        return {prefix == 'f' ? Type::f32 : Type::f64, read_whole<uint64_t>(lexer, token, text.substr(2), 16)};
    }
    if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
        return from_double(read_whole<double>(lexer, token, text));
    }
    const bool marked_unsigned = text.ends_with('U');
    text.remove_suffix(marked_unsigned);
    const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
    const auto value = read_whole<uint64_t>(lexer, token, text.substr(base == 16 || base == 2 ? 2 : 0), base);
    return {marked_unsigned || value > INT64_MAX ? Type::u64 : Type::s64, value};
}

int precedence_of(const Token& token) {
    if (token.kind != Token::Kind::punctuation) return 0;
    const bool single = token.text.size() == 1;
    switch (token.text[0]) {
    case '*':
    case '/':
    case '%': return 10;
    case '+':
    case '-': return 9;
    case '<':
    case '>': return !single && token.text[1] != '=' ? 8 : 7;
    case '=':
    case '!': return single ? 0 : 6;
    case '&': return single ? 5 : 2;
    case '^': return 4;
    case '|': return single ? 3 : 1;
    default: return 0;
    }
}

template <typename Number>
std::optional<Constant> compare(std::string_view operation, Number a, Number b) {
    if (operation == "<") return from_truth(a < b);
    if (operation == ">") return from_truth(a > b);
    if (operation == "<=") return from_truth(a <= b);
    if (operation == ">=") return from_truth(a >= b);
    if (operation == "==") return from_truth(a == b);
    if (operation == "!=") return from_truth(a != b);
    return std::nullopt;
}

Constant apply_to_floats(const Lexer& lexer, const Token& token, double a, double b) {
    if (token.text == "+") return from_double(a + b);
    if (token.text == "-") return from_double(a - b);
    if (token.text == "*") return from_double(a * b);
    if (token.text == "/") return from_double(a / b);
    if (const auto truth = compare(token.text, a, b)) return *truth;
    lexer.fail_at(token, "'{}' needs integers", token.text);
}

Constant apply(const Lexer& lexer, const Token& token, Constant left, Constant right) {
    if (is_float(left.type) || is_float(right.type)) {
        return apply_to_floats(lexer, token, left.as_double(), right.as_double());
    }
    const std::string_view operation = token.text;
    const Type type = left.type == Type::u64 ? Type::u64 : right.type;
    const uint64_t a = left.bits, b = right.bits;
    const auto signed_a = static_cast<int64_t>(a), signed_b = static_cast<int64_t>(b);
    if (const auto truth = is_signed(type) ? compare(operation, signed_a, signed_b) : compare(operation, a, b)) {
        return *truth;
    }
    if (operation == "&&") return from_truth(a && b);
    if (operation == "||") return from_truth(a || b);
    if (b == 0 && (operation == "/" || operation == "%")) lexer.fail_at(token, "division by zero");
    switch (operation[0]) {
    case '+': return {type, a + b};
    case '-': return {type, a - b};
    case '*': return {type, a * b};
    case '/': return {type, !is_signed(type) ? a / b : signed_b == -1 ? -a : uint64_t(signed_a / signed_b)};
    case '%': return {Type::s64, a % b};
    case '<': return {left.type, a << (b & 63)};
    case '>': return {left.type, is_signed(left.type) ? uint64_t(signed_a >> (b & 63)) : a >> (b & 63)};
    case '&': return {type, a & b};
    case '^': return {type, a ^ b};
    default: return {type, a | b};
    }
}

Constant parse_conditional(Lexer& lexer, int depth);

Constant parse_unary(Lexer& lexer, int depth) {
    if (lexer.at(Token::Kind::number)) return parse_literal(lexer);
    if (lexer.accept("WARP_SZ")) return {Type::s64, 32};
    if (depth > max_nesting) lexer.fail_at(lexer.peek(), "the expression is nested more than {} deep", max_nesting);
    if (!at_constant(lexer)) lexer.fail_expected("a number");
    const Token token = lexer.take();
    if (token.text == "(") {
        const bool casts = lexer.at(".s64") || lexer.at(".u64");
        const Constant inner =
            casts ? Constant{*type_named(lexer.take().text.substr(1))} : parse_conditional(lexer, depth + 1);
        lexer.expect(')');
        return casts ? Constant{inner.type, parse_unary(lexer, depth + 1).bits} : inner;
    }
    const Constant value = parse_unary(lexer, depth + 1);
    if (token.text == "+") return value;
    if (token.text == "-") {
        const uint64_t sign = uint64_t{1} << (bits_of(value.type) - 1);
        return {value.type, is_float(value.type) ? value.bits ^ sign : -value.bits};
    }
    if (is_float(value.type)) lexer.fail_at(token, "'{}' needs an integer", token.text);
    return token.text == "!" ? from_truth(!value.bits) : Constant{Type::u64, ~value.bits};
}

Constant parse_binary(Lexer& lexer, int weakest, int depth) {
    Constant left = parse_unary(lexer, depth);
    while (precedence_of(lexer.peek()) >= weakest) {
        const Token token = lexer.take();
        left = apply(lexer, token, left, parse_binary(lexer, precedence_of(token) + 1, depth));
    }
    return left;
}

Constant parse_conditional(Lexer& lexer, int depth) {
    if (depth > max_nesting) lexer.fail_at(lexer.peek(), "the expression is nested more than {} deep", max_nesting);
    const Constant condition = parse_binary(lexer, 1, depth);
    if (!lexer.accept('?')) return condition;
    const Constant chosen = parse_conditional(lexer, depth + 1);
    lexer.expect(':');
    const Constant otherwise = parse_conditional(lexer, depth + 1);
    return condition.bits ? chosen : otherwise;
}

}  // namespace

double Constant::as_double() const {
    switch (type) {
    case Type::f32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case Type::f64: return std::bit_cast<double>(bits);
    case Type::s64: return static_cast<double>(static_cast<int64_t>(bits));
    default: return static_cast<double>(bits);
    }
}

uint64_t Constant::bits_as(Type wanted) const {
    if (wanted == Type::pred) return bits != 0;
    if (is_float(type) && !is_float(wanted)) wanted = bits_of(wanted) == 64 ? Type::f64 : Type::f32;
    if (wanted == type) return bits;
    if (wanted == Type::f32) return std::bit_cast<uint32_t>(static_cast<float>(as_double()));
    return wanted == Type::f64 ? std::bit_cast<uint64_t>(as_double()) : bits;
}

bool at_constant(const Lexer& lexer) {
    return lexer.at(Token::Kind::number) || lexer.at('-') || lexer.at('+') || lexer.at('(') || lexer.at('~') ||
           lexer.at('!') || lexer.at("WARP_SZ");
}

Constant parse_constant(Lexer& lexer) { return parse_conditional(lexer, 0); }

int64_t parse_integer(Lexer& lexer) {
    const Token start = lexer.peek();
    const Constant value = parse_constant(lexer);
    if (is_float(value.type)) lexer.fail_at(start, "expected an integer");
    return static_cast<int64_t>(value.bits);
}

uint64_t parse_count(Lexer& lexer, uint64_t most) {
    const Token start = lexer.peek();
    const Constant value = parse_unary(lexer, 0);
    if (is_float(value.type) || value.bits > most) lexer.fail_at(start, "expected an integer from 0 to {}", most);
    return value.bits;
}

}  // namespace zluda::ptx
