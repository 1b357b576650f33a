#include "ptx/index/scan.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace zluda::ptx {
namespace {

constexpr ptrdiff_t chunk_bytes = 64;
using Chunk = signed char __attribute__((vector_size(chunk_bytes)));
using ChunkBits = bool __attribute__((ext_vector_type(chunk_bytes)));

/// Up to 64 characters, which answer questions with a bit for each.
class Window {
public:
    Window(const char* start, const char* end) {
        if (end - start >= chunk_bytes) {
            std::memcpy(&chunk_, start, chunk_bytes);
        } else {
            std::memcpy(&chunk_, start, end - start);
        }
    }

    template <typename... Characters>
    uint64_t any_of(Characters... wanted) const {
        const Chunk matches = ((chunk_ == static_cast<signed char>(wanted)) | ...);
        return __builtin_bit_cast(uint64_t, __builtin_convertvector(matches, ChunkBits));
    }
    /// Blanks, and punctuation that can stand before a directive.
    uint64_t separators() const {
        return __builtin_bit_cast(uint64_t, __builtin_convertvector((chunk_ <= ' ') | (chunk_ == ';'), ChunkBits));
    }

private:
    Chunk chunk_{};
};

/// The end of the comment or string that starts at `at`, or `at` itself. A line comment leaves its line feed.
const char* skip_comment_or_string(const char* at, const char* end) {
    const std::string_view rest(at, end);
    size_t length = 0;
    if (rest.starts_with("//")) {
        length = rest.find('\n');
    } else if (rest.starts_with("/*")) {
        length = std::min(rest.find("*/", 2), rest.size()) + 2;
    } else if (rest.starts_with('"')) {
        length = std::min(rest.find_first_of("\"\n", 1), rest.size()) + 1;
    }
    return at + std::min(length, rest.size());
}

bool starts_declaration(std::string_view text) {
    return text.starts_with(".shared") || text.starts_with(".global") || text.starts_with(".const");
}

/// Tells a declaration from a modifier that a blank parts from its opcode.
bool starts_statement(const char* first, const char* at) {
    const std::string_view before(first, at);
    const size_t last = before.find_last_not_of(" \t");
    return !is_name_character(before[last]) || before.substr(0, last + 1).ends_with(".extern");
}

}  // namespace

Block skip_block(Lexer& lexer) {
    const char* const first = lexer.peek().text.data();
    const char* const end = lexer.source().text.data() + lexer.source().text.size();
    Block block;
    int64_t depth = 0;
    for (const char* start = first; start < end;) {
        const Window window(start, end);
        const uint64_t line_feeds = window.any_of('\n');
        const uint64_t braces_and_comments = window.any_of('{', '}', '/', '"');
        const uint64_t directives = window.any_of('.') & ((window.separators() | braces_and_comments) << 1 | 1);
        const char* next = start + chunk_bytes;
        uint32_t lines = std::popcount(line_feeds);
        for (uint64_t hits = braces_and_comments | directives; hits; hits &= hits - 1) {
            const char* at = start + std::countr_zero(hits);
            if (*at == '{') {
                ++depth;
            } else if (*at == '.') {
                if (starts_declaration({at, end}) && starts_statement(first, at)) block.declarations.push_back(at);
            } else if (*at != '}') {
                next = std::max(skip_comment_or_string(at, end), at + 1);
                lines = std::popcount(line_feeds & (hits ^ (hits - 1)));
                if (at + 1 < end && (at[0] != '/' || at[1] != '/')) lines += std::count(at, next, '\n');
                break;
            } else if (--depth == 0) {
                block.end = at + 1;
                block.lines += std::popcount(line_feeds & (hits ^ (hits - 1)));
                lexer.skip_to(block.end, block.lines);
                return block;
            }
        }
        block.lines += lines;
        start = next;
    }
    lexer.fail_at(lexer.peek(), "this '{{' has no '}}'");
}

void for_each_name(std::string_view text, std::string_view initials,
                   const std::function<void(std::string_view)>& visit) {
    const char* const end = text.data() + text.size();
    for (const char* start = text.data(); start < end;) {
        const Window window(start, end);
        uint64_t hits = window.any_of('/', '"');
        for (const char initial : initials) hits |= window.any_of(initial);
        const char* next = start + chunk_bytes;
        for (; hits; hits &= hits - 1) {
            const char* at = start + std::countr_zero(hits);
            if (*at == '/' || *at == '"') {
                next = std::max(skip_comment_or_string(at, end), at + 1);
                break;
            }
            if (at > text.data() && (is_name_character(at[-1]) || at[-1] == '.' || at[-1] == '%')) continue;
            next = std::find_if_not(at + 1, end, is_name_character);
            if (next == end || *next != '.') visit({at, next});  // else it is an opcode
            break;
        }
        start = next;
    }
}

bool may_be_in_call(std::string_view text, std::string_view name) {
    const std::string_view before = text.substr(0, name.data() - text.data());
    return before.substr(before.rfind(';') + 1).find("call") != std::string_view::npos;
}

bool is_called(std::string_view text, std::string_view name) {
    // A call's target is never the second operand of a move, or an element of a list.
    const std::string_view before = text.substr(0, name.data() - text.data());
    const size_t previous = before.find_last_not_of(" \t\r\n");
    if (previous == std::string_view::npos) return true;
    if (before[previous] == ',') return before[before.find_last_not_of(" \t\r\n", previous - 1)] == ')';
    const std::string_view word = before.substr(0, previous + 1);
    return word.ends_with("call") || word.ends_with(".uni") || word.ends_with(".func") || word.ends_with(')');
}

}  // namespace zluda::ptx
