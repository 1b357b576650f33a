// startup-extract FOLDER COUNT LIBRARY...: takes kernels out of real libraries, for startup.py.
//
// A fixed sample of COUNT kernels goes to FOLDER/sample: each as a module of its own (N.ptx), and as the message that
// the driver would send to the compiler for each target (N.cpu, N.gfx1100, N.spirv). The kernel of median size in the
// largest module goes to FOLDER/median.ptx, and a line of JSON says where that module is.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "backend/discovery.h"
#include "hip_backend/abi.h"
#include "ptx/container.h"
#include "ptx/index/linked_units.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/os/file.h"
#include "ze_backend/abi.h"
#include "zluda/common/variants.h"

namespace zluda::bench {
namespace {

using ptx::Item;

/// A module of one unit, as nvcc writes them.
class Module {
public:
    explicit Module(const ptx::StoredUnit& unit)
        : text_(ptx::text_of(unit)), units_({{"module", [this] { return text_; }}}, std::nullopt) {}

    std::vector<const Item*> kernels() const {
        std::vector<const Item*> found;
        for (const Item& item : units_.items()) {
            if (item.symbol.kind == ptx::Symbol::Kind::kernel && item.symbol.defined) found.push_back(&item);
        }
        return found;
    }

    /// The module without all that the kernel does not reach.
    std::string reduced_to(const Item& kernel) const {
        std::set<std::string_view> reached{kernel.symbol.name};
        for (std::vector<const Item*> users{&kernel}; !users.empty();) {
            const Item& user = *users.back();
            users.pop_back();
            if (!user.symbol.defined) continue;
            for (const auto& use : units_.uses_in(user)) {
                if (reached.insert(use.name).second) users.push_back(&units_.items()[use.item]);
            }
        }
        std::string result = text_.substr(0, text_.find('\n', text_.find(".address_size")) + 1);
        for (const Item& item : units_.items()) {
            if (!item.owner.empty() || !reached.contains(item.symbol.name)) continue;
            constexpr const char* linkages[] = {"", ".visible ", ".weak ", ".extern "};
            const bool has_body = item.symbol.kind != ptx::Symbol::Kind::variable && item.symbol.defined;
            const size_t end = has_body ? item.end : text_.find(';', item.begin) + 1;
            result += linkages[static_cast<int>(item.linkage)] + text_.substr(item.begin, end - item.begin) + "\n";
        }
        return result;
    }

private:
    const std::string text_;
    const ptx::LinkedUnits units_;
};

void write_requests(const std::string& stem, const std::string& text) {
    static const backend::Discovery cpu = cpu::discover({});
    const ptx::Program program({{"kernel.ptx", [&] { return text; }}});
    const backend::LaunchShape shape{{}, {likely_block_threads}};
    const backend::Device& device = *cpu.devices[0];
    const auto write = [&](const char* name, const backend::TargetName& target, backend::Variant variant) {
        const backend::CompileRequest request{target, variant, backend::Output::code, {program.source_of(0)}};
        os::write_file(format("{}.{}", stem, name), wire::encode(wire::encode(request)));
    };
    os::write_file(stem + ".ptx", text);
    write("cpu", device.info().target, device.variant_for(shape, 0, false));
    write("gfx1100", {"amdgpu", "gfx1100"}, hip::Form().variant());
    write("spirv", {"spirv", "", ze::float_atomics_feature}, ze::Form::for_block(shape.block).variant());
}

class Extractor {
public:
    Extractor(std::string folder, size_t count) : folder_(std::move(folder)), count_(count) {}

    void read(const std::string& path) {
        const os::MappedFile file(path);
        for (const ptx::ImageContents& image : ptx::find_images(file.bytes())) {
            if (image.units.size() != 1) continue;
            const ptx::StoredUnit& unit = image.units[0];
            const Module module(unit);
            add_to_sample(module);
            if (unit.text_bytes <= largest_.value("text_bytes", uint64_t{0}) || module.kernels().empty()) continue;
            const size_t offset = file.bytes().rfind("\x50\xED\x55\xBA\x01", unit.bytes.data() - file.bytes().data());
            largest_ = {{"file", path}, {"offset", offset}, {"text_bytes", unit.text_bytes}};
            write_median(module);
        }
    }

    void finish() const {
        if (sample_.empty()) fail(Status::no_ptx, "the libraries have no PTX");
        std::filesystem::create_directories(folder_ + "/sample");
        for (const auto& [digest, text] : sample_)
            write_requests(format("{}/sample/{:.8}", folder_, format("{:016x}", digest.low)), text);
        std::puts(largest_.dump().c_str());
    }

private:
    /// The sample is the kernels whose names have the lowest digests.
    void add_to_sample(const Module& module) {
        for (const Item* kernel : module.kernels()) {
            const Digest digest = digest_of(kernel->symbol.name);
            if (sample_.size() == count_ && digest >= sample_.rbegin()->first) continue;
            sample_.emplace(digest, module.reduced_to(*kernel));
            if (sample_.size() > count_) sample_.erase(std::prev(sample_.end()));
        }
    }

    void write_median(const Module& module) {
        std::vector<const Item*> kernels = module.kernels();
        std::ranges::sort(kernels, {},
                          [](const Item* kernel) { return std::pair(kernel->end - kernel->begin, kernel); });
        const Item& median = *kernels[kernels.size() / 2];
        os::write_file(folder_ + "/median.ptx", module.reduced_to(median));
        largest_["kernel"] = median.symbol.name;
        largest_["kernels"] = kernels.size();
    }

    const std::string folder_;
    const size_t count_;
    std::map<Digest, std::string> sample_;
    nlohmann::json largest_ = nlohmann::json::object();
};

}  // namespace
}  // namespace zluda::bench

int main(int argc, char** argv) try {
    const int count = argc > 3 ? std::stoi(argv[2]) : 0;
    if (count <= 0) zluda::fail(zluda::Status::invalid_value, "usage: startup-extract FOLDER COUNT LIBRARY...");
    zluda::bench::Extractor extractor(argv[1], count);
    for (const char* path : std::span(argv + 3, argv + argc)) extractor.read(path);
    extractor.finish();
} catch (const std::exception& error) {
    zluda::tell_user(error.what());
    return 1;
}
