#include "dumper/library/modules.h"

#include <filesystem>
#include <mutex>
#include <unordered_map>

#include "dumper/format.h"
#include "dumper/library/call.h"
#include "support/error.h"
#include "support/os/file.h"
#include "support/os/process.h"
#include "zluda/common/link_result.h"

namespace zluda::dumper {
namespace {

struct Known {
    std::mutex mutex;
    std::unordered_map<const void*, std::vector<std::string>> units;  ///< by module or library
    std::unordered_map<const void*, std::shared_ptr<const KnownKernel>> kernels;
};

Known& known() {
    static Known& all = *new Known;
    return all;
}

std::vector<std::string> units_of(const void* module) {
    const std::lock_guard lock(known().mutex);
    const auto found = known().units.find(module);
    return found == known().units.end() ? std::vector<std::string>() : found->second;
}

void remember(const void* module, std::vector<std::string> units) {
    const std::lock_guard lock(known().mutex);
    known().units[module] = std::move(units);
    // A driver may use the handles of an unloaded module's kernels again.
    known().kernels.clear();
}

/// Saves each unit of PTX that the dump does not have yet.
void save(const void* module, const std::function<ptx::ImageContents()>& read, const std::string& origin) {
    const std::string folder = dump_folder();
    if (folder.empty()) return;
    Record record;
    record.address("module", reinterpret_cast<uint64_t>(module));
    record.text("origin", origin.c_str());
    std::vector<std::string> files, names;
    try {
        const ptx::ImageContents contents = read();
        if (contents.units.empty()) record.text("other_code", contents.other_code.c_str());
        for (const ptx::StoredUnit& unit : contents.units) {
            files.push_back(unit_identity(unit) + ".ptx");
            names.push_back(unit.name);
            const std::string path = format("{}/{}/{}", folder, modules_folder, files.back());
            if (!std::filesystem::exists(path)) os::replace_file(path, ptx::text_of(unit));
        }
    } catch (const Error& error) {
        if (error.status() != Status::invalid_image && error.status() != Status::not_found) throw;
        record.text("problem", error.what());
        files.clear();
    }
    record.open("units", '[');
    for (const std::string& file : files) record.text(nullptr, file.c_str());
    record.close(']');
    record.open("names", '[');
    for (const std::string& name : names) record.text(nullptr, name.c_str());
    record.close(']');
    write_to_log(record);
    if (module) remember(module, std::move(files));
}

void note_file(const void* module, const char* path) {
    std::string bytes;
    const auto read = [&] {
        try {
            bytes = os::read_file(path);
        } catch (const Error& error) {
            // That is the program's problem, not the dump's.
            throw Error(Status::not_found, error.what());
        }
        return contents_of(bytes);
    };
    if (path) save(module, read, path);
}

}  // namespace

void note_module(const void* handle, const void* image) {
    if (image) save(handle, [&] { return contents_at(image); }, os::file_containing(image));
}

std::shared_ptr<const KnownKernel> kernel_of(const void* handle) {
    {
        const std::lock_guard lock(known().mutex);
        if (const auto found = known().kernels.find(handle); found != known().kernels.end()) return found->second;
    }
    const auto kernel = std::make_shared<KnownKernel>();
    LoggedCall::observing([&] {
        const Driver& d = driver();
        if (!d.cuKernelGetLibrary) return;
        const auto as_kernel = static_cast<CUkernel>(const_cast<void*>(handle));
        const auto as_function = static_cast<CUfunction>(const_cast<void*>(handle));
        const char* name = nullptr;
        CUlibrary library = nullptr;
        CUmodule module = nullptr;
        kernel->is_of_library = !d.cuKernelGetLibrary(&library, as_kernel) && !d.cuKernelGetName(&name, as_kernel);
        if (!kernel->is_of_library && (d.cuFuncGetModule(&module, as_function) || d.cuFuncGetName(&name, as_function)))
            return;
        kernel->name = name;
        kernel->units = kernel->is_of_library ? units_of(library) : units_of(module);
    });
    const std::lock_guard lock(known().mutex);
    if (!kernel->name.empty()) known().kernels[handle] = kernel;
    return kernel;
}

// A load that fails is observed too, with no handle, since its PTX is the one that a report needs most.

void observe::cuModuleLoad(CUmodule* module, const char* path) { note_file(module ? *module : nullptr, path); }
void observe::cuModuleLoadData(CUmodule* module, const void* image) { note_module(module ? *module : nullptr, image); }
void observe::cuModuleLoadFatBinary(CUmodule* module, const void* image) { observe::cuModuleLoadData(module, image); }

void observe::cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
    observe::cuModuleLoadData(module, image);
}

void observe::cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
                                CUlibraryOption*, void**, unsigned) {
    note_module(library ? *library : nullptr, image);
}

void observe::cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option*, void**, unsigned,
                                    CUlibraryOption*, void**, unsigned) {
    note_file(library ? *library : nullptr, path);
}

void observe::cuLibraryGetModule(CUmodule* module, CUlibrary library) {
    if (module) remember(*module, units_of(library));
}

void observe::cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
    CUmodule module = nullptr;
    if (!function || driver().cuFuncGetModule(&module, *function) || !units_of(module).empty()) return;
    remember(module, kernel_of(kernel)->units);
}

}  // namespace zluda::dumper
