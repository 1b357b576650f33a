#pragma once

#include <cstdint>
#include <memory>
#include <span>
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
    /// A member's name, whose length the compiler works out. Null for an element of an array.
    struct Name {
        Name(const char* name) : text(name ? name : "") {}  // NOLINT(google-explicit-constructor)
        std::string_view text;
    };

    Record() {}  // NOLINT(modernize-use-equals-default): the buffer is not to be zeroed
    Record(const Record&) = delete;

    template <typename Integer>
    void number(Name name, Integer value) {
        if constexpr (std::is_signed_v<Integer>) {
            signed_number(name, value);
        } else {
            unsigned_number(name, value);
        }
    }
    void real(Name name, float value);
    /// As a string, because JSON's numbers have only 53 bits.
    void address(Name name, uint64_t value);
    void text(Name name, const char* value);
    void choice(Name name, const char* known, int64_t value);

    /// A member that is an object, or with '[' an array, whose own members then have no names.
    void open(Name name, char bracket = '{');
    void close(char bracket = '}');

    /// Closes it. The text lasts until the next member starts a new one.
    std::string_view line();

private:
    /// Leaves room for a number after it.
    void key(Name name);
    void signed_number(Name name, int64_t value);
    void unsigned_number(Name name, uint64_t value);
    void make_room(size_t bytes);
    void append(std::string_view piece);

    char first_buffer_[1024];
    std::unique_ptr<char[]> larger_buffer_;
    char *start_ = first_buffer_, *next_ = start_, *end_ = start_ + sizeof first_buffer_;
};

}  // namespace zluda::dumper
