// A small front for LLVM's IR builder. It lets the lowering read like arithmetic, and keeps LLVM's headers out of it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ptx/lower/primitives.h"

namespace llvm {
class BasicBlock;
class DILocation;
}  // namespace llvm

namespace zluda::ptx::ir {

struct Type {
    enum class Kind : uint8_t { none, integer, floating, pointer };

    Kind kind = Kind::none;
    uint32_t size = 0;  ///< bits, or a pointer's address space

    bool operator==(const Type&) const = default;
};

constexpr Type integer(uint32_t bits) { return {Type::Kind::integer, bits}; }
constexpr Type floating(uint32_t bits) { return {Type::Kind::floating, bits}; }
constexpr Type pointer(uint32_t space) { return {Type::Kind::pointer, space}; }

inline constexpr Type none{}, i1 = integer(1), i16 = integer(16), i32 = integer(32), i64 = integer(64);
inline constexpr Type f16 = floating(16), f32 = floating(32), f64 = floating(64);

/// What a comparison of floats accepts. They combine.
enum Outcome : unsigned { equal = 1, greater = 2, less = 4, unordered = 8 };

class Builder;
struct Term;

/// Arithmetic works on integers and floats alike. `>>`, `/` and `%` are unsigned.
class Value {
public:
    Value() = default;
    Value(Builder* builder, llvm::Value* raw) : builder_(builder), raw_(raw) {}

    explicit operator bool() const { return raw_; }
    llvm::Value* raw() const { return raw_; }
    Builder& builder() const { return *builder_; }
    Type type() const;
    uint32_t bits() const { return type().size; }
    std::optional<uint64_t> constant() const;
    /// `term` in this value's type.
    Value like(const Term& term) const;

    Value operator+(const Term& other) const;
    Value operator-(const Term& other) const;
    Value operator*(const Term& other) const;
    Value operator/(const Term& other) const;
    Value operator%(const Term& other) const;
    Value operator&(const Term& other) const;
    Value operator|(const Term& other) const;
    Value operator^(const Term& other) const;
    Value operator<<(const Term& other) const;
    Value operator>>(const Term& other) const;
    Value operator-() const;
    Value operator~() const;
    Value shift_right(const Term& other, bool is_signed) const;
    Value divide(const Term& other, bool is_signed) const;
    Value remainder(const Term& other, bool is_signed) const;
    Value min(const Term& other, bool is_signed = false) const;
    Value max(const Term& other, bool is_signed = false) const;

    Value equals(const Term& other) const;
    Value differs(const Term& other) const;
    Value below(const Term& other, bool is_signed = false) const;
    Value above(const Term& other, bool is_signed = false) const;
    Value compares(unsigned outcomes, const Term& other) const;
    Value is_nan() const;
    /// At least one of the two is a Value.
    Value select(const Term& if_true, const Term& if_false) const;

    /// Extends or truncates an integer.
    Value resize(uint32_t bits, bool is_signed = false) const;
    Value field(uint32_t first_bit, uint32_t bits) const;
    /// The same bits.
    Value as(Type type) const;
    Value as_integer() const { return as(integer(bits())); }
    /// The same number, between floats or between a float and an integer, by LLVM's rules.
    Value convert(Type type, bool is_signed = false) const;
    /// A pointer, moved by bytes.
    Value offset(const Term& bytes) const;
    Value in_space(unsigned space) const;
    /// A pointer's generic address.
    Value address() const;

private:
    Builder* builder_ = nullptr;
    llvm::Value* raw_ = nullptr;
};

/// A value, or a number that takes the type of the value it meets.
struct Term {
    Term(Value value) : value(value) {}
    Term(double real) : real(real) {}
    template <std::integral Integer>
    Term(Integer number) : number(static_cast<int64_t>(number)), real(static_cast<double>(number)) {}

    Value value;
    int64_t number = 0;
    double real = 0;
};

using Values = std::vector<Value>;
using Block = llvm::BasicBlock*;

/// The parts side by side, the first lowest.
Value join(const Values& parts);
Values split(Value whole, uint32_t parts);

enum class Ordering : uint8_t { plain, relaxed, acquire, release, acquire_release, sequential };
enum class Scope : uint8_t { block, device, system };

struct Access {
    uint32_t alignment = 1;
    Ordering ordering = Ordering::plain;
    Scope scope = Scope::device;
    bool is_volatile = false;
    bool is_invariant = false;
    bool bypasses_cache = false;  ///< a load that a loop may repeat until another thread writes
};

enum class Update : uint8_t {
    exchange,
    add,
    bit_and,
    bit_or,
    bit_xor,
    signed_min,
    signed_max,
    unsigned_min,
    unsigned_max,
    increment,
    decrement,
    float_add,
};

class Builder {
public:
    explicit Builder(llvm::Module& module);
    ~Builder();

    llvm::Function* add_function(std::string_view name, Type result, const std::vector<Type>& parameters);
    /// Starts its body, and returns its arguments.
    Values begin_function(llvm::Function* function);

    /// For all that is added from now on.
    void set_location(llvm::DILocation* location);
    /// See `aligned_marker`.
    void mark_aligned(Value barrier);

    Value constant(Type type, const Term& value);
    Value word(uint32_t value) { return constant(i32, value); }

    /// Memory for the life of the function: a slot for a register, or bytes.
    Value allocate(Type type);
    Value allocate(uint64_t bytes, uint32_t alignment);
    Value allocate_dynamically(Value bytes, uint32_t alignment);
    Value save_stack();
    void restore_stack(Value pointer);

    Value load(Type type, Value pointer, const Access& access);
    void store(Value value, Value pointer, const Access& access);
    /// One access of several elements.
    Values load(Type element, uint32_t count, Value pointer, const Access& access);
    void store(const Values& elements, Value pointer, const Access& access);
    Value update(Update operation, Value pointer, Value operand, const Access& access);
    Value compare_and_swap(Value pointer, Value expected, Value replacement, const Access& access);
    void fence(Ordering ordering, Scope scope);

    /// PTX's addresses are integers. These say what is known of one, for recover_pointers.
    Value pointer_to(Value address, unsigned space);
    Value global_address(Value address);
    Value shared_to_generic(Value offset);
    Value generic_to_shared(Value address);

    /// "llvm.<name>", overloaded on the type of the first argument.
    Value intrinsic(std::string_view name, const Values& arguments);
    Value primitive(Primitive primitive, const Values& arguments = {});
    /// A function of the device library.
    Value library(std::string_view name, Type result, const Values& arguments);
    Value call(llvm::Function* function, const Values& arguments);

    Block add_block();
    /// The current block falls through to it.
    void continue_in(Block block);
    /// These end the current block. What is added before the next `continue_in` is unreachable.
    void jump(Block target);
    void branch(Value condition, Block if_true, Block if_false);
    void choose(Value key, const std::vector<std::pair<uint64_t, Block>>& cases, Block otherwise);
    void return_value(Value result = {});
    void end_unreachably();

private:
    friend class Value;
    struct State;
    Value wrap(llvm::Value* raw) { return {this, raw}; }

    std::unique_ptr<State> state_;
};

}  // namespace zluda::ptx::ir
