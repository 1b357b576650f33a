// Times indexing against parsing on the largest module of a library, and on that module made ten times as large.
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "bench/ptx/files.h"
#include "ptx/index/linked_units.h"
#include "ptx/syntax/parser.h"

namespace zluda::bench {
namespace {

using Clock = std::chrono::steady_clock;

std::string largest_module(std::string_view file) {
    ptx::StoredUnit largest;
    for (const ptx::ImageContents& image : images_in(file)) {
        for (const ptx::StoredUnit& unit : image.units) {
            if (unit.text_bytes > largest.text_bytes) largest = unit;
        }
    }
    if (largest.text_bytes == 0) fail(Status::no_ptx, "the file has no PTX");
    return ptx::text_of(largest);
}

std::vector<ptx::Unit> as_unit(std::string& text) {
    return {{"module", [&text] { return std::move(text); }}};
}

/// The module, and then its kernels again under new names.
std::string enlarged(const std::string& text, int times) {
    std::string result = text, copy = text;
    const ptx::LinkedUnits units(as_unit(copy), std::nullopt);
    for (int round = 1; round < times; ++round) {
        for (const ptx::Item& item : units.items()) {
            if (item.symbol.kind != ptx::Symbol::Kind::kernel || !item.symbol.defined) continue;
            std::string kernel(units.source_of(item).text);
            result +=
                kernel.insert(kernel.find(item.symbol.name) + item.symbol.name.size(), format("_copy{}", round)) + "\n";
        }
    }
    return result;
}

/// The most that the parsed form of a kernel takes for each byte of its text.
double memory_per_byte(std::string text) {
    const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const ptx::LinkedUnits units(as_unit(text), std::nullopt);
    ptx::Parser parser;
    double most = 0;
    for (const ptx::Item& item : units.items()) {
        if (item.symbol.kind != ptx::Symbol::Kind::kernel || !item.symbol.defined) continue;
        const auto lookup = [&](std::string_view name) {
            const auto found = units.find(item, name);
            return found ? &units.items()[*found].symbol : nullptr;
        };
        const ptx::Source source = units.source_of(item);
        parser.parse(source, lookup);  // the spellings that it learns are shared by all kernels
        const size_t before = in_use();
        const ptx::Function function = parser.parse(source, lookup);
        most = std::max(most, (static_cast<double>(in_use()) - static_cast<double>(before)) /
                                  static_cast<double>(source.text.size()));
    }
    return most;
}

void measure(const std::string& text) {
    constexpr int repeats = 5;
    std::chrono::duration<double> indexing = std::chrono::hours(1), parsing = indexing;
    size_t kernels = 0;
    for (int repeat = 0; repeat < repeats; ++repeat) {
        std::string copy = text;
        const Clock::time_point start = Clock::now();
        const ptx::Program program(as_unit(copy));
        const Clock::time_point indexed = Clock::now();
        program.check();
        parsing = std::min<decltype(parsing)>(parsing, Clock::now() - indexed);
        indexing = std::min<decltype(indexing)>(indexing, indexed - start);
        kernels = program.kernels().size();
    }
    const double megabytes = static_cast<double>(text.size()) / 1e6;
    std::puts(format("| {:.0f} | {} | {:.0f} | {:.0f} | {:.1f} | {:.1f} |", megabytes, kernels,
                     megabytes / indexing.count(), megabytes / parsing.count(), parsing / indexing,
                     memory_per_byte(text))
                  .c_str());
}

}  // namespace
}  // namespace zluda::bench

int main(int argc, char** argv) {
    using namespace zluda::bench;
    if (argc != 2) {
        std::fputs("usage: zluda-ptx-speed LIBRARY\n", stderr);
        return 2;
    }
    try {
        const std::string text = largest_module(read_file(argv[1]));
        std::puts(
            "| MB | Kernels | Index, MB/s | Parse, MB/s | Ratio | Bytes of memory per byte "
            "|\n|---|---|---|---|---|---|");
        measure(text);
        measure(enlarged(text, 10));
        return 0;
    } catch (const zluda::Error& error) {
        std::fprintf(stderr, "%s\n", zluda::printable(error.what()).c_str());
        return 1;
    }
}
