#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace zluda::dumper {

struct Enumerator {
    int64_t value;
    const char* name;
};

/// Null if there is none.
const char* find_name(std::span<const Enumerator> all, int64_t value);

/// One JSON object, built member by member. Every call makes two, so it costs no more than its text.
class Record {
public:
    Record() { text_.reserve(512); }

    template <typename Integer>
    void number(const char* name, Integer value) {
        if constexpr (std::is_signed_v<Integer>) {
            signed_number(name, value);
        } else {
            unsigned_number(name, value);
        }
    }
    void real(const char* name, float value);
    /// As a string, because JSON's numbers have only 53 bits.
    void address(const char* name, uint64_t value);
    void text(const char* name, const char* value);
    void choice(const char* name, const char* known, int64_t value);

    /// A member that is an object, or with '[' an array, whose own members then have no names.
    void open(const char* name, char bracket = '{');
    void close(char bracket = '}') { text_ += bracket; }

    /// Closes it. The text lasts until the next member starts a new one.
    std::string_view line();

private:
    void key(const char* name);
    void signed_number(const char* name, int64_t value);
    void unsigned_number(const char* name, uint64_t value);

    std::string text_;
};

}  // namespace zluda::dumper
