// What Program::source_of gives the compiler, in wire encoding: one kernel and all that it reaches.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "ptx/syntax/symbol.h"

namespace zluda::ptx {

struct KernelSource {
    static constexpr uint32_t current_version = 2;

    struct Reference {
        std::string name;  ///< as the text spells it
        uint32_t part = 0;

        static auto fields(auto& self) { return std::tie(self.name, self.part); }
    };

    /// What a .file directive names.
    struct File {
        uint32_t unit = 0, number = 0;
        std::string name;

        static auto fields(auto& self) { return std::tie(self.unit, self.number, self.name); }
    };

    struct Part {
        Symbol symbol;
        bool indirect_target = false;
        // For a function that is defined.
        std::string text, file;
        uint32_t unit = 0, line = 1, column = 1;
        std::vector<Reference> references;

        static auto fields(auto& self) {
            return std::tie(self.symbol, self.indirect_target, self.text, self.file, self.unit, self.line, self.column,
                            self.references);
        }
    };

    uint32_t version = current_version;
    std::vector<Part> parts;  ///< the kernel is first
    std::vector<File> files;  ///< of the units whose parts have .loc
    /// If not empty, the link names for KernelFacts::variables. They are the whole program's, so that large kernels
    /// agree on the code of the functions that they share.
    std::vector<std::string> variables;

    static auto fields(auto& self) { return std::tie(self.version, self.parts, self.files, self.variables); }
};

}  // namespace zluda::ptx
