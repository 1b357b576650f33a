// The private interfaces that NVIDIA's runtime and libraries get through cuGetExportTable. They have no header; the
// names here are ours. Slot 0 of most holds the table's size in bytes.
#include <cstring>

#include "zluda/common/startup_check.h"
#include "zluda/driver/code/module.h"
#include "zluda/driver/core/library_table.h"

namespace zluda::driver {
namespace {

template <typename Body>
CUresult entry(const char* name, Body body) try {
    const Call call;
    body();
    return CUDA_SUCCESS;
} catch (...) {
    return report_failure(name);
}

std::shared_ptr<Context> named_or_current(CUcontext handle) {
    return handle ? try_find<Context>(handle) : current_context_if_any();
}

CUresult get_primary_context(CUcontext* result, CUdevice device) {
    return entry(__func__, [&] { required(result) = handle_of(*find_device(device).primary); });
}

CUresult load_module(CUmodule* result, const void* image) {
    return entry(__func__, [&] {
        required(result) =
            handle_of(*create<Module>(*current_context(), Image::borrow(&required(static_cast<const char*>(image)))));
    });
}

CUresult load_bare_module(const void* image, CUmodule* result) { return load_module(result, image); }
void do_nothing() {}
uint32_t return_zero() { return 0; }

/// The runtime looks in these for the callbacks that a profiler has asked for.
template <size_t count>
void get_callback_flags(void** flags, size_t* size) {
    static uint32_t none[count];
    *flags = none;
    *size = count;
}

CUresult get_current_context(CUcontext* result) {
    return entry(__func__, [&] { api::cuCtxGetCurrent(result); });
}

CUresult store_in_context(CUcontext handle, void* key, void* value, void (*destroy)(CUcontext, void*, void*)) {
    return entry(__func__, [&] {
        const auto context = named_or_current(handle);
        require(context != nullptr, CUDA_ERROR_INVALID_CONTEXT, "there is no such context");
        context->storage[key] = {value, destroy};
    });
}

CUresult remove_from_context(CUcontext handle, void* key) {
    return entry(__func__, [&] {
        if (const auto context = named_or_current(handle)) context->storage.erase(key);
    });
}

/// Misses are routine, and stay out of the log.
CUresult find_in_context(void** value, CUcontext handle, void* key) try {
    const Call call(Call::any_time);
    const auto context = named_or_current(handle);
    if (!context) return CUDA_ERROR_INVALID_CONTEXT;
    const auto found = context->storage.find(key);
    if (found == context->storage.end()) return CUDA_ERROR_INVALID_HANDLE;
    *value = found->second.value;
    return CUDA_SUCCESS;
} catch (...) {
    return report_failure(__func__);
}

CUresult check_context(CUcontext, uint32_t* result, void**) {
    *result = 0;
    return CUDA_SUCCESS;
}

CUresult get_context_id(CUcontext handle, unsigned long long* id) {
    return entry(__func__, [&] { api::cuCtxGetId(handle, id); });
}

int for_each_kernel(CUcontext, CUmodule module, void (*visit)(void*, CUfunction, void*), void* argument) {
    std::vector<CUfunction> functions;
    entry(__func__, [&] {
        unsigned count = 0;
        api::cuModuleGetFunctionCount(&count, module);
        std::vector<CUfunction> found(count);
        api::cuModuleEnumerateFunctions(found.data(), count, module);
        functions = std::move(found);
    });
    for (CUfunction function : functions) visit(argument, function, nullptr);
    return static_cast<int>(functions.size());
}

CUresult answer_startup_check(uint32_t version, uint64_t seconds, uint8_t* answer);

struct Table {
    std::string_view id;
    std::vector<uintptr_t> slots;

    /// The function in a slot takes the place of the size, if it is slot 0.
    Table(std::string_view hex_id, size_t count, std::initializer_list<std::pair<size_t, uintptr_t>> filled)
        : id(hex_id), slots(count) {
        slots[0] = count * sizeof(uintptr_t);
        for (const auto& [index, function] : filled) slots[index] = function;
    }
};

template <typename Signature>
std::pair<size_t, uintptr_t> slot(size_t index, Signature* function) {
    return {index, reinterpret_cast<uintptr_t>(function)};
}

enum TableIndex : uint8_t { runtime_table, startup_table };

const std::vector<Table>& tables() {
    static const auto& all = *new std::vector<Table>{
        {runtime_table_id,
         13,
         {slot(1, load_module), slot(2, get_primary_context), slot(6, load_module), slot(7, do_nothing),
          slot(8, load_bare_module), slot(12, return_zero)}},
        {startup_table_id, 3, {slot(1, answer_startup_check)}},
        {"a094798c2e742e7493f20800200c0a66", 7, {slot(2, get_callback_flags<4096>), slot(6, get_callback_flags<100>)}},
        {"42d85a8123f6cb478298f6e78a3aecdc", 4, {slot(2, get_current_context)}},
        {storage_table_id, 4, {slot(0, store_in_context), slot(1, remove_from_context), slot(2, find_in_context)}},
        {checks_table_id, 4, {slot(2, check_context), slot(3, return_zero)}},
        // For cuFFT and cuBLASLt.
        {"21318c60971432488ca641ff7324c8f2", 256, {slot(4, get_context_id)}},
        {"6e163fbeb958444d835ce182aff1991e", 256, {slot(7, for_each_kernel)}},
    };
    return all;
}

CUresult answer_startup_check(uint32_t version, uint64_t seconds, uint8_t* answer) {
    return entry(__func__, [&] {
        StartupFacts facts{driver_version, tables()[runtime_table].slots.data(), tables()[startup_table].slots.data()};
        for (const auto& device : devices()) {
            facts.devices.push_back({device->info().uuid, device->attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                                     device->attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
                                     device->attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)});
        }
        const Block block = startup_answer(version, startup_message(facts, version, seconds));
        std::memcpy(answer, block.data(), block.size());
    });
}

}  // namespace

CUresult api::cuGetExportTable(const void** result, const CUuuid* id) {
    required(result) = nullptr;
    const std::string hex = table_id_text(required(id).bytes);
    for (const Table& table : tables()) {
        if (table.id == hex) *result = table.slots.data();
    }
    if (std::memcmp(id, DriverTable::id, sizeof *id) == 0) *result = &library_table();
    // The dumper, if there is one, fills this in.
    if (std::memcmp(id, DumperTable::id, sizeof *id) == 0) return CUDA_SUCCESS;
    return *result ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace zluda::driver
