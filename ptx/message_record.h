// The records that follow the MessageHeader. Shared with the device library, so it includes nothing.
#pragma once

namespace zluda::ptx {

/// After this come values: 8 bytes for a number, and the characters and a NUL for a string. A print has its format and
/// the arguments that it asks for. An assertion has the file, line, function, block, thread and condition.
/// A record's size is a multiple of 8.
struct MessageRecord {
    enum Kind : unsigned { print = 1, assertion = 2 };

    unsigned bytes;  ///< with this header; 0 marks where the records end in a full buffer
    Kind kind;
};

/// One conversion of a printf format, as both the device and the host read it.
struct Conversion {
    unsigned length = 1;  ///< of its text, from the '%'
    unsigned stars = 0;   ///< widths and precisions that come as arguments
    unsigned argument_bytes = 0;
    char letter = 0;
};

[[gnu::always_inline]] constexpr Conversion read_conversion(const char* percent) {
    Conversion result{};
    bool is_long = false;
    for (;; ++result.length) {
        const char c = percent[result.length];
        if (c == 'l' || c == 'z' || c == 'j' || c == 't' || c == 'L') {
            is_long = true;
        } else if (c == '*') {
            ++result.stars;
        } else if ((c < '0' || c > '9') && c != '.' && c != '-' && c != '+' && c != ' ' && c != '#' && c != 'h') {
            result.letter = c;
            break;
        }
    }
    const char c = result.letter;
    const char small = static_cast<char>(c | 0x20);
    if (c == 's' || c == 'p' || small == 'f' || small == 'e' || small == 'g' || small == 'a') {
        result.argument_bytes = 8;
    } else if (c == 'd' || c == 'i' || c == 'u' || c == 'o' || small == 'x' || c == 'c') {
        result.argument_bytes = is_long && c != 'c' ? 8 : 4;
    }
    if (result.argument_bytes == 0) result.stars = 0;
    if (c) ++result.length;
    return result;
}

}  // namespace zluda::ptx
