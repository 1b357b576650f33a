// A module: one or more PTX units, indexed and linked but not parsed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace zluda::ptx {

struct Unit {
    std::string name;  ///< for messages
    /// Called at most once, when the text is first needed.
    std::function<std::string()> load_text;
    bool overrides = false;  ///< its definitions take the place of those in earlier units
};

struct Parameter {
    uint32_t offset, bytes;
};

struct KernelInfo {
    std::string name;
    uint64_t function_id = 0;  ///< the value of a pointer to it
    std::vector<Parameter> parameters;
    uint32_t parameter_bytes = 0;
    uint32_t static_shared_bytes = 0;  ///< as the program declares it, with the functions that the kernel reaches
    uint32_t max_threads = 1024;       ///< from .maxntid or .reqntid
    uint32_t required_block[3] = {};   ///< from .reqntid, else zero
    uint32_t target = 0;               ///< 80 for sm_80

    static auto fields(auto& self) {
        return std::tie(self.name, self.function_id, self.parameters, self.parameter_bytes, self.static_shared_bytes,
                        self.max_threads, self.required_block, self.target);
    }
};

struct Variable {
    enum class Space : uint8_t { global, constant, managed, texture_reference, surface_reference, sampler };

    std::string name;
    std::string link_name;  ///< unique in the program: units may have private variables of one name
    Space space = Space::global;
    uint64_t bytes = 0;  ///< a reference or a sampler is 8 bytes, which ptx/texture_abi.h describes
    uint32_t alignment = 1;
    bool has_initializer = false;

    static auto fields(auto& self) {
        return std::tie(self.name, self.link_name, self.space, self.bytes, self.alignment, self.has_initializer);
    }
};

/// Thread-safe. Its functions throw Status::invalid_ptx, with "file:line:column: " before the message.
class Program {
public:
    explicit Program(std::vector<Unit> units);
    /// From `saved_index` of the same units, without loading their text. Throws Status::invalid_image.
    Program(std::vector<Unit> units, std::string_view saved_index);
    ~Program();
    std::string saved_index() const;

    std::span<const KernelInfo> kernels() const;
    std::optional<size_t> find_kernel(std::string_view name) const;
    std::span<const Variable> variables() const;

    /// The first bytes of a variable; the rest are zero. `addresses` has one entry for each of `variables()`.
    std::string initial_bytes(size_t variable, std::span<const uint64_t> addresses) const;

    /// All that the compiler needs for one kernel, self-contained: its text and that of what it reaches.
    std::string source_of(size_t kernel) const;

    /// Parses and checks everything. Returns a warning for each kernel that is valid but cannot be translated.
    std::vector<std::string> check() const;

private:
    struct Index;
    std::unique_ptr<Index> index_;
};

}  // namespace zluda::ptx
