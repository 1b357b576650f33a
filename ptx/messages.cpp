#include "ptx/messages.h"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "ptx/message_record.h"

namespace zluda::ptx {
namespace {

/// Gives zeros and empty strings once a damaged record runs out.
class Arguments {
public:
    explicit Arguments(std::string_view bytes) : rest_(bytes) {}

    uint64_t number() {
        uint64_t value = 0;
        rest_.remove_prefix(rest_.copy(reinterpret_cast<char*>(&value), sizeof value));
        return value;
    }
    std::string string() {
        const std::string_view text = rest_.substr(0, rest_.find('\0'));
        rest_.remove_prefix(std::min(rest_.size(), text.size() + 1));
        return std::string(text);
    }

private:
    std::string_view rest_;
};

template <typename Value>
std::string print(const std::string& conversion, Value value) {
    const int length = std::snprintf(nullptr, 0, conversion.c_str(), value);
    if (length < 0) return conversion;
    std::string text(length, '\0');
    std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
    return text;
}

/// Rebuilds the conversion from its parts, so that the C library sees nothing but a well-formed one.
std::string convert(std::string_view text, const Conversion& conversion, Arguments& arguments) {
    constexpr int64_t widest = 1 << 16;
    std::string_view rest = text.substr(1);
    const auto take_all = [&](std::string_view characters) {
        const std::string_view taken = rest.substr(0, rest.find_first_not_of(characters));
        rest.remove_prefix(taken.size());
        return taken;
    };
    int32_t stars[2] = {};
    for (unsigned index = 0; index < conversion.stars; ++index)
        stars[index % 2] = static_cast<int32_t>(arguments.number());
    const int32_t* next_star = stars;
    const auto take_number = [&] {
        if (!take_all("*").empty()) return std::clamp<int64_t>(*next_star++, -widest, widest);
        int64_t value = 0;
        for (const char digit : take_all("0123456789")) value = std::min(value * 10 + (digit - '0'), widest);
        return value;
    };

    std::string clean = "%" + std::string(take_all("-+ #0"));
    if (const int64_t width = take_number()) clean += std::to_string(width);
    if (!take_all(".").empty()) {
        if (const int64_t precision = take_number(); precision >= 0) clean += "." + std::to_string(precision);
    }
    const char letter = conversion.letter;
    if (letter == 's') return print(clean + letter, arguments.string().c_str());
    const uint64_t value = arguments.number();
    if (letter == 'p') return print(clean + letter, reinterpret_cast<void*>(value));
    if (std::strchr("fFeEgGaA", letter)) return print(clean + letter, std::bit_cast<double>(value));
    if (conversion.argument_bytes == 8) return print(clean + "ll" + letter, static_cast<long long>(value));
    if (letter != 'c') clean += take_all("h").substr(0, 2);
    return print(clean + letter, static_cast<int>(value));
}

void print_record(const std::string& pattern, Arguments& arguments, std::string& out) {
    for (size_t at = 0; at < pattern.size();) {
        if (pattern[at] != '%') {
            out += pattern[at++];
            continue;
        }
        const Conversion conversion = read_conversion(pattern.c_str() + at);
        const std::string_view text = std::string_view(pattern).substr(at, conversion.length);
        if (conversion.argument_bytes) {
            out += convert(text, conversion, arguments);
        } else {
            out += conversion.letter == '%' ? "%" : text;
        }
        at += conversion.length;
    }
}

}  // namespace

Messages decode_messages(const MessageHeader& header, std::span<const std::byte> records) {
    Messages messages{.overflowed = header.used > header.capacity};
    std::string_view rest(reinterpret_cast<const char*>(records.data()), records.size());
    MessageRecord record{};
    while (rest.size() >= sizeof record) {
        std::memcpy(&record, rest.data(), sizeof record);
        if (record.bytes < sizeof record || record.bytes > rest.size()) break;
        Arguments arguments(rest.substr(sizeof record, record.bytes - sizeof record));
        if (record.kind == MessageRecord::assertion) {
            print_record("%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", arguments,
                         messages.diagnostics);
        } else {
            print_record(arguments.string(), arguments, messages.output);
        }
        rest.remove_prefix(record.bytes);
    }
    return messages;
}

}  // namespace zluda::ptx
