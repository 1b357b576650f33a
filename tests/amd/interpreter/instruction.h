// Instructions, decoded from the text that LLVM's disassembler gives.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tests/amd/interpreter/processor.h"

namespace amdgpu {

/// Scalar registers have the numbers of the encoding.
namespace sgpr {
inline constexpr unsigned flat_scratch = 102, vcc = 106, ttmp = 108, m0 = 124, exec = 126, count = 128;
}
inline constexpr unsigned first_accumulator = 256;

inline constexpr uint64_t shared_aperture = uint64_t{0x10000} << 32, private_aperture = uint64_t{0x20000} << 32;

struct Operand {
    enum class Kind : uint8_t { none, scalar, vector, integer, literal, real, scc, aperture, symbol };

    Kind kind = Kind::none;  ///< "null" and "off" are `none`
    unsigned index = 0, count = 1;
    int64_t integer = 0;
    double real = 0;
    bool negate = false, absolute = false, sign_extend = false, high_half = false;
    std::string text;
};

struct Instruction {
    std::string name;  ///< in one spelling for all generations, without the suffix of its encoding
    std::vector<Operand> operands;
    /// "offset:16" gives "16", "vmcnt(0)" gives "0", and "clamp" nothing.
    std::map<std::string, std::string, std::less<>> modifiers;

    /// The functions below take the modifier out, so that one that nothing models is noticed.
    std::optional<std::string> take(std::string_view modifier);
    int64_t take_number(std::string_view modifier, int64_t fallback = 0);
    std::vector<unsigned> take_list(std::string_view modifier);
    /// Removes `prefix` from the name if it is there.
    bool consume(std::string_view prefix);
};

struct Wave;
using Action = std::function<void(Wave&)>;

enum class Category : uint8_t { scalar, vector, memory, scratch, flat, bookkeeping, count };

struct Decoded {
    std::string text;
    unsigned bytes = 0;
    Category category = Category::scalar;
    Action action;
};

class Decoder {
public:
    explicit Decoder(Processor processor);
    Decoder(const Decoder&) = delete;
    ~Decoder();

    /// Throws Violation for what it does not know.
    Decoded decode(std::span<const std::byte> code) const;

private:
    Processor processor_;
    void* disassembler_;
};

// Each returns nothing for an instruction of another kind.
Action bind_control(Instruction& instruction, const Processor& processor);
Action bind_scalar(Instruction& instruction);
Action bind_memory(Instruction& instruction, const Processor& processor);
Action bind_cross_lane(Instruction& instruction);
Action bind_matrix(Instruction& instruction, const Processor& processor);
/// Takes one instruction, or the two halves of a dual one.
Action bind_vector(std::span<Instruction> instructions, const Processor& processor);

}  // namespace amdgpu
