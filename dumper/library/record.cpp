#include "dumper/library/record.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "support/format.h"

namespace zluda::dumper {
namespace {

/// With its quotes, if it is an address.
constexpr size_t max_number_bytes = 32;

}  // namespace

const char* find_name(std::span<const Enumerator> all, int64_t value) {
    for (const Enumerator& enumerator : all) {
        if (enumerator.value == value) return enumerator.name;
    }
    return nullptr;
}

inline void Record::make_room(size_t bytes) {
    if (bytes <= static_cast<size_t>(end_ - next_)) [[likely]]
        return;
    const size_t capacity = 2 * (next_ - start_ + bytes);
    auto larger = std::make_unique<char[]>(capacity);
    next_ = std::copy(start_, next_, larger.get());
    larger_buffer_ = std::move(larger);
    start_ = larger_buffer_.get();
    end_ = start_ + capacity;
}

inline void Record::append(std::string_view piece) {
    make_room(piece.size());
    next_ = std::copy(piece.begin(), piece.end(), next_);
}

void Record::key(Name name) {
    make_room(name.text.size() + sizeof ",\"\":" + max_number_bytes);
    char* next = next_;
    if (next == start_) {
        *next++ = '{';
    } else if (next[-1] != '{' && next[-1] != '[') {
        *next++ = ',';
    }
    if (!name.text.empty()) {
        *next++ = '"';
        next = std::copy(name.text.begin(), name.text.end(), next);
        *next++ = '"';
        *next++ = ':';
    }
    next_ = next;
}

void Record::signed_number(Name name, int64_t value) {
    key(name);
    next_ = std::to_chars(next_, end_, value).ptr;
}

void Record::unsigned_number(Name name, uint64_t value) {
    key(name);
    next_ = std::to_chars(next_, end_, value).ptr;
}

void Record::real(Name name, float value) {
    if (!std::isfinite(value)) return text(name, std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    key(name);
    next_ = std::to_chars(next_, end_, value).ptr;
}

void Record::address(Name name, uint64_t value) {
    key(name);
    append("\"0x");
    next_ = std::to_chars(next_, end_, value, 16).ptr;
    append("\"");
}

void Record::text(Name name, const char* value) {
    key(name);
    if (!value) return append("null");
    append("\"");
    const char* end = value;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\') ++end;
    append({value, end});
    if (*end) {
        for (const char& letter : printable(end)) {
            if (letter == '"' || letter == '\\' || letter == '\n' || letter == '\t') append("\\");
            append({letter == '\n' ? "n" : letter == '\t' ? "t" : &letter, 1});
        }
    }
    append("\"");
}

void Record::choice(Name name, const char* known, int64_t value) {
    known ? text(name, known) : signed_number(name, value);
}

void Record::open(Name name, char bracket) {
    key(name);
    *next_++ = bracket;
}

void Record::close(char bracket) { append({&bracket, 1}); }

std::string_view Record::line() {
    append("}\n");
    return {start_, std::exchange(next_, start_)};
}

}  // namespace zluda::dumper
