// PTX's types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace zluda::ptx {

enum class TypeKind : uint8_t { bits, unsigned_integer, signed_integer, floating, predicate };

/// X(name, kind, bits of the register that holds it, packed elements)
#define ZLUDA_PTX_TYPES(X)            \
    X(pred, predicate, 1, 1)          \
    X(b1, bits, 1, 1)                 \
    X(b8, bits, 8, 1)                 \
    X(b16, bits, 16, 1)               \
    X(b32, bits, 32, 1)               \
    X(b64, bits, 64, 1)               \
    X(b128, bits, 128, 1)             \
    X(u2, unsigned_integer, 2, 1)     \
    X(u4, unsigned_integer, 4, 1)     \
    X(u8, unsigned_integer, 8, 1)     \
    X(u16, unsigned_integer, 16, 1)   \
    X(u32, unsigned_integer, 32, 1)   \
    X(u64, unsigned_integer, 64, 1)   \
    X(u16x2, unsigned_integer, 32, 2) \
    X(s2, signed_integer, 2, 1)       \
    X(s4, signed_integer, 4, 1)       \
    X(s8, signed_integer, 8, 1)       \
    X(s16, signed_integer, 16, 1)     \
    X(s32, signed_integer, 32, 1)     \
    X(s64, signed_integer, 64, 1)     \
    X(s16x2, signed_integer, 32, 2)   \
    X(f16, floating, 16, 1)           \
    X(f16x2, floating, 32, 2)         \
    X(bf16, floating, 16, 1)          \
    X(bf16x2, floating, 32, 2)        \
    X(tf32, floating, 32, 1)          \
    X(f32, floating, 32, 1)           \
    X(f32x2, floating, 64, 2)         \
    X(f64, floating, 64, 1)           \
    X(e4m3, floating, 8, 1)           \
    X(e5m2, floating, 8, 1)           \
    X(e4m3x2, floating, 16, 2)        \
    X(e5m2x2, floating, 16, 2)

enum class Type : uint8_t {
#define X(name, kind, bits, elements) name,
    ZLUDA_PTX_TYPES(X)
#undef X
};

struct TypeDescription {
    std::string_view name;
    TypeKind kind;
    uint32_t bits, elements;
};

inline constexpr TypeDescription type_descriptions[] = {
#define X(name, kind, bits, elements) {#name, TypeKind::kind, bits, elements},
    ZLUDA_PTX_TYPES(X)
#undef X
};

constexpr const TypeDescription& describe(Type type) { return type_descriptions[static_cast<size_t>(type)]; }
constexpr std::string_view name_of(Type type) { return describe(type).name; }
constexpr uint32_t bits_of(Type type) { return describe(type).bits; }
constexpr uint32_t bytes_of(Type type) { return (bits_of(type) + 7) / 8; }
constexpr bool is_float(Type type) { return describe(type).kind == TypeKind::floating; }
constexpr bool is_signed(Type type) { return describe(type).kind == TypeKind::signed_integer; }
constexpr bool is_packed(Type type) { return describe(type).elements > 1; }

constexpr std::optional<Type> type_named(std::string_view name) {
    for (size_t index = 0; index < std::size(type_descriptions); ++index) {
        if (type_descriptions[index].name == name) return static_cast<Type>(index);
    }
    return std::nullopt;
}

/// The type of each half of a packed type, or the type itself.
constexpr Type element_of(Type type) {
    return is_packed(type) ? *type_named(name_of(type).substr(0, name_of(type).size() - 2)) : type;
}

/// The integer type of twice the width, for types of 16 and 32 bits.
constexpr Type widened(Type type) { return static_cast<Type>(static_cast<uint8_t>(type) + 1); }

enum class Space : uint8_t { generic, reg, param, local, shared, global, constant };

/// Sub-qualifiers such as "::cta" make no difference: a cluster is one block.
constexpr std::optional<Space> space_named(std::string_view name) {
    name = name.substr(0, name.find("::"));
    if (name == "reg") return Space::reg;
    if (name == "param") return Space::param;
    if (name == "local") return Space::local;
    if (name == "shared") return Space::shared;
    if (name == "global") return Space::global;
    if (name == "const") return Space::constant;
    return std::nullopt;
}

}  // namespace zluda::ptx
