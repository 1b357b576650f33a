// printf, assert and trap, which write to the message buffer.
#include "ptx/library/faults.h"
#include "ptx/message_record.h"

namespace zluda::ptx {
namespace {

/// Writes a record's values, or with no room only measures them.
struct Writer {
    char* start = nullptr;
    u32 room = 0;
    u32 size = sizeof(MessageRecord);

    HELPER void put(char c) {
        if (size < room) start[size] = c;
        ++size;
    }
    HELPER void put_bytes(u64 value, u32 count) {
#pragma nounroll
        for (; count > 0; --count, value >>= 8) put(static_cast<char>(value));
    }
    HELPER void put_number(u64 value) { put_bytes(value, 8); }
    HELPER void put_string(const char* text) {
        constexpr u64 null_in_parentheses = 0x29'6c'6c'75'6e'28;
        if (!text) return put_bytes(null_in_parentheses, 7);
        do put(*text);
        while (*text++);
    }
};

/// Runs `fill` to measure the record, and again to write it if there is room.
template <typename Fill>
HELPER void add_record(MessageRecord::Kind kind, Fill fill) {
    MessageHeader& buffer = message_header();
    Writer writer{};
#pragma nounroll
    for (;;) {
        fill(writer);
        if (writer.start) return;
        // Once the buffer is full `used` stops growing, so that it cannot wrap.
        if (__scoped_atomic_load_n(&buffer.used, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) > buffer.capacity) return;
        const u32 bytes = (min(writer.size, buffer.capacity + 1) + 7) & ~7U;
        const u64 offset = __scoped_atomic_fetch_add(&buffer.used, bytes, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
        if (offset + sizeof(MessageRecord) > buffer.capacity) return;
        char* start = reinterpret_cast<char*>(&buffer + 1) + offset;
        const bool fits = offset + bytes <= buffer.capacity;
        auto& record = *reinterpret_cast<MessageRecord*>(start);
        record.bytes = pick(fits, bytes, 0U);
        record.kind = kind;
        if (!fits) return;
        writer.start = start;
        writer.room = bytes;
        writer.size = sizeof(MessageRecord);
    }
}

/// Each argument is aligned to its size.
HELPER u64 next_argument(u64 arguments, u32& offset, u32 bytes) {
    offset = (offset + bytes - 1) & ~(bytes - 1);
    const auto* words = reinterpret_cast<const u32*>(arguments + offset);
    offset += bytes;
    return bytes == 8 ? words[0] | static_cast<u64>(words[1]) << 32 : words[0];
}

[[noreturn]] HELPER void end_launch(Fault fault) {
    record_fault(fault);
    abort_launch();
}

}  // namespace

/// Returns the number of arguments, as CUDA's does.
extern "C" [[gnu::noinline]] s32 zluda_printf(u64 format_address, u64 arguments) {
    const auto* format = reinterpret_cast<const char*>(format_address);
    if (!format) return -1;
    s32 count = 0;
    add_record(MessageRecord::print, [&](Writer& writer) __attribute__((always_inline)) {
        writer.put_string(format);
        count = 0;
        u32 offset = 0;
        for (const char* at = format; *at;) {
            if (*at != '%') {
                ++at;
                continue;
            }
            const Conversion conversion = read_conversion(at);
            at += conversion.length;
            for (u32 index = 0; conversion.argument_bytes && index <= conversion.stars; ++index, ++count) {
                const bool is_star = index < conversion.stars;
                const u64 value =
                    arguments ? next_argument(arguments, offset, pick(is_star, 4U, conversion.argument_bytes)) : 0;
                if (conversion.letter == 's' && !is_star) {
                    writer.put_string(reinterpret_cast<const char*>(value));
                } else {
                    writer.put_number(value);
                }
            }
        }
    });
    return count;
}

extern "C" [[gnu::noinline]] void zluda_record_assertion(u64 condition, u64 file, u32 line, u64 function) {
    add_record(MessageRecord::assertion, [&](Writer& writer) __attribute__((always_inline)) {
        writer.put_string(reinterpret_cast<const char*>(file));
        writer.put_number(line);
        writer.put_string(reinterpret_cast<const char*>(function));
#pragma unroll
        for (u32 axis = 0; axis < 3; ++axis) writer.put_number(block_id(axis));
#pragma unroll
        for (u32 axis = 0; axis < 3; ++axis) writer.put_number(thread_id(axis));
        writer.put_string(reinterpret_cast<const char*>(condition));
    });
}

/// Small, because some targets have to inline whatever ends a thread.
extern "C" [[noreturn]] void zluda_fail_assertion(u64 condition, u64 file, u32 line, u64 function,
                                                  u64 /*character_bytes*/) {
    zluda_record_assertion(condition, file, line, function);
    end_launch(Fault::failed_assertion);
}

void zluda_trap() { end_launch(Fault::trap); }
extern "C" [[noreturn]] void zluda_stack_overflow() { end_launch(Fault::stack_overflow); }

}  // namespace zluda::ptx
