// Values as bytes, for the compiler's protocol and the cache. Handles numbers, enumerations, strings, vectors,
// optionals and any structure that lists its members:
//     static auto fields(auto& self) { return std::tie(self.a, self.b); }
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include "support/error.h"

namespace zluda::wire {

template <typename T>
concept Structure = requires(T value) { T::fields(value); };
template <typename T>
concept Plain = std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !Structure<T>;

struct Writer {
    std::string bytes;

    template <Plain T>
    void put(const T& value) {
        bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    template <Structure T>
    void put(const T& value) {
        std::apply([&](const auto&... field) { (put(field), ...); }, T::fields(value));
    }
    void put(const std::string& text) {
        put(uint64_t{text.size()});
        bytes += text;
    }
    template <typename T>
    void put(const std::vector<T>& items) {
        put(uint64_t{items.size()});
        for (const T& item : items) put(item);
    }
    template <typename T>
    void put(const std::optional<T>& value) {
        put(uint8_t{value.has_value()});
        if (value) put(*value);
    }
};

struct Reader {
    std::string_view rest;

    template <Plain T>
    void get(T& value) {
        std::memcpy(static_cast<void*>(&value), take(sizeof value).data(), sizeof value);
    }
    template <Structure T>
    void get(T& value) {
        std::apply([&](auto&... field) { (get(field), ...); }, T::fields(value));
    }
    void get(std::string& text) { text = take(count()); }
    template <typename T>
    void get(std::vector<T>& items) {
        items.clear();
        for (uint64_t left = count(); left > 0; --left) get(items.emplace_back());
    }
    template <typename T>
    void get(std::optional<T>& value) {
        value.reset();
        if (take(1)[0]) get(value.emplace());
    }

private:
    uint64_t count() {
        uint64_t value = 0;
        get(value);
        return value;
    }
    std::string_view take(uint64_t size) {
        if (size > rest.size()) fail(Status::invalid_image, "the data ends early");
        const std::string_view taken = rest.substr(0, size);
        rest.remove_prefix(size);
        return taken;
    }
};

template <typename T>
std::string encode(const T& value) {
    Writer writer;
    writer.put(value);
    return std::move(writer.bytes);
}

template <typename T>
T decode(std::string_view bytes) {
    Reader reader{bytes};
    T value{};
    reader.get(value);
    if (!reader.rest.empty()) fail(Status::invalid_image, "the data has {} bytes too many", reader.rest.size());
    return value;
}

}  // namespace zluda::wire
