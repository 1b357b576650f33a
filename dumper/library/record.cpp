#include "dumper/library/record.h"

#include <charconv>
#include <cmath>

#include "support/format.h"

namespace zluda::dumper {
namespace {

template <typename Number, typename... Base>
void append_number(std::string& text, Number value, Base... base) {
    char digits[32];
    text.append(digits, std::to_chars(digits, std::end(digits), value, base...).ptr);
}

}  // namespace

const char* find_name(std::span<const Enumerator> all, int64_t value) {
    for (const Enumerator& enumerator : all) {
        if (enumerator.value == value) return enumerator.name;
    }
    return nullptr;
}

void Record::key(const char* name) {
    if (text_.empty() || text_.back() == '\n') {
        text_ = '{';
    } else if (text_.back() != '{' && text_.back() != '[') {
        text_ += ',';
    }
    if (name) text_.append(1, '"').append(name).append("\":");
}

void Record::signed_number(const char* name, int64_t value) {
    key(name);
    append_number(text_, value);
}

void Record::unsigned_number(const char* name, uint64_t value) {
    key(name);
    append_number(text_, value);
}

void Record::real(const char* name, float value) {
    if (!std::isfinite(value)) return text(name, std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    key(name);
    append_number(text_, value);
}

void Record::address(const char* name, uint64_t value) {
    key(name);
    text_ += "\"0x";
    append_number(text_, value, 16);
    text_ += '"';
}

void Record::text(const char* name, const char* value) {
    key(name);
    if (!value) {
        text_ += "null";
        return;
    }
    text_ += '"';
    const char* end = value;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\') ++end;
    text_.append(value, end);
    for (const char letter : *end ? printable(end) : "") {
        if (letter == '"' || letter == '\\' || letter == '\n' || letter == '\t') text_ += '\\';
        text_ += letter == '\n' ? 'n' : letter == '\t' ? 't' : letter;
    }
    text_ += '"';
}

void Record::choice(const char* name, const char* known, int64_t value) {
    known ? text(name, known) : signed_number(name, value);
}

void Record::open(const char* name, char bracket) {
    key(name);
    text_ += bracket;
}

std::string_view Record::line() { return text_ += "}\n"; }

}  // namespace zluda::dumper
