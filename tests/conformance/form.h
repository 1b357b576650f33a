// An instruction form: a few lines of PTX, and their result worked out on the host from the PTX manual.
#pragma once

#include <optional>

#include "tests/conformance/numbers.h"

namespace conformance {

/// One thread's operands, zero-extended.
struct Inputs {
    uint64_t a = 0, b = 0, c = 0, e = 0;
    unsigned thread = 0;  ///< in the grid

    unsigned lane() const { return thread % 32; }
    const Inputs& of_lane(unsigned other) const { return (this - lane())[other]; }
};

/// Where the result type is a float, any NaN stands for any other; a bit type demands the very bits.
struct Expected {
    Expected(uint64_t value) : bits(value) {}

    /// The manual leaves the result open; the instruction must only not fault.
    static Expected anything();
    static Expected either(uint64_t one, uint64_t other);
    static Expected near(Real value, Real tolerance);

    uint64_t bits;
    std::optional<uint64_t> alternative;
    std::optional<Real> tolerance;
    Real value = 0;
    bool is_open = false;
};

using Reference = std::function<Expected(const Inputs&)>;

inline constexpr unsigned form_block_threads = 128, form_blocks = 12;

struct Form {
    /// Reads the registers a, b, c and e and writes d. Also at hand: the scratch registers p, q (.pred), h, i (.b16),
    /// r, s, t, u (.b32), x, y, z, w (.b64); `lane`; and the addresses of 32 bytes of the thread's own in each space:
    /// global_slot, shared_slot, local_slot and their generic forms, generic_global_slot and so on.
    std::string ptx;
    std::string types;  ///< of d and then of the inputs, with spaces between
    Reference reference;
};

/// Forms that share kernels.
struct Family {
    std::string name;
    std::string declarations;  ///< at module scope
    std::string target = "sm_80";
    unsigned forms_per_kernel = 40;  ///< fewer where they wait: compilers take long over a kernel with many waits
    std::vector<Form> forms;

    /// A bare opcode, such as "add.s32", gets the operands d, a, b and so on.
    void add(std::string ptx, std::string types, Reference reference);
};

/// A static object of this type adds a family to the suite.
struct RegisterFamily {
    RegisterFamily(const char* name, void (*describe)(Family&));
};

/// The priority puts it ahead of suite.cpp's registration of the cases.
#define FORM_FAMILY(name)                                                                      \
    void describe_##name(Family& family);                                                      \
    [[gnu::init_priority(1000)]] const RegisterFamily register_##name(#name, describe_##name); \
    void describe_##name(Family& family)

/// "T T T" for a result and two inputs.
std::string repeated(std::string_view type, unsigned count);

}  // namespace conformance
