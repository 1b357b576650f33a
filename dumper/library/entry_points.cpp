// The driver's other ways in: functions that it hands out by name, and its private tables.
#include <cstring>
#include <mutex>

#include "dumper/library/call.h"
#include "dumper/library/library_calls.h"
#include "dumper/library/modules.h"
#include "zluda/common/startup_check.h"

namespace zluda::dumper {
namespace {

/// A table of the driver's, and ours in front of it.
struct Table {
    std::string_view id;
    size_t slot_count;  ///< if slot 0 is not the table's size
    const uintptr_t* real = nullptr;
    std::vector<uintptr_t> own;
};

enum TableIndex : uint8_t { runtime, startup, storage, checks };

Table* tables() {
    static auto* all = new Table[]{{runtime_table_id}, {startup_table_id}, {storage_table_id, 4}, {checks_table_id}};
    return all;
}

/// All of these take integers and pointers only, at most five.
using Word = uintptr_t;

template <TableIndex table, size_t slot, size_t count, const char* name>
Word logged(Word a, Word b, Word c, Word d, Word e) {
    LoggedCall call(name);
    const Word arguments[] = {a, b, c, d, e};
    constexpr const char* names[] = {"0", "1", "2", "3", "4"};
    for (size_t i = 0; i != count; ++i) call.record().address(names[i], arguments[i]);
    call.enter();
    const Word result =
        reinterpret_cast<Word (*)(Word, Word, Word, Word, Word)>(tables()[table].real[slot])(a, b, c, d, e);
    call.leave(static_cast<int>(result), nullptr);
    if (table == runtime && slot == 6 && static_cast<int>(result) == 0) {
        LoggedCall::observing([&] { note_module(*reinterpret_cast<CUmodule*>(a), reinterpret_cast<void*>(b)); });
    }
    return result;
}

constexpr char get_primary_context[] = "table.get_primary_context", load_module[] = "table.load_module",
               store_in_context[] = "table.store_in_context", remove_from_context[] = "table.remove_from_context",
               find_in_context[] = "table.find_in_context", check_context[] = "table.check_context";

/// The answer covers the addresses of two tables, and the runtime has ours.
CUresult answer_startup_check(uint32_t version, uint64_t seconds, uint8_t* answer) {
    LoggedCall call("table.answer_startup_check");
    call.record().number("version", version);
    call.enter();
    const Driver& d = driver();
    StartupFacts facts{.runtime_table = tables()[runtime].own.data(), .startup_table = tables()[startup].own.data()};
    int count = 0;
    d.cuDriverGetVersion(&facts.driver_version);
    d.cuDeviceGetCount(&count);
    for (int i = 0; i < count; ++i) {
        StartupFacts::Device& device = facts.devices.emplace_back();
        d.cuDeviceGetUuid(reinterpret_cast<CUuuid*>(device.uuid.data()), i);
        d.cuDeviceGetAttribute(&device.pci_domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, i);
        d.cuDeviceGetAttribute(&device.pci_bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, i);
        d.cuDeviceGetAttribute(&device.pci_device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, i);
    }
    const Block block = startup_answer(version, startup_message(facts, version, seconds));
    std::memcpy(answer, block.data(), block.size());
    call.leave(0, nullptr);
    return CUDA_SUCCESS;
}

void fill(TableIndex index) {
    Table& table = tables()[index];
    table.own.assign(table.real, table.real + (table.slot_count ? table.slot_count : table.real[0] / sizeof(Word)));
    const auto replace = [&](size_t slot, auto function) {
        if (slot < table.own.size()) table.own[slot] = reinterpret_cast<Word>(function);
    };
    switch (index) {
    case runtime:
        replace(2, logged<runtime, 2, 2, get_primary_context>);
        return replace(6, logged<runtime, 6, 2, load_module>);
    case startup: return replace(1, answer_startup_check);
    case storage:
        replace(0, logged<storage, 0, 4, store_in_context>);
        replace(1, logged<storage, 1, 2, remove_from_context>);
        return replace(2, logged<storage, 2, 3, find_in_context>);
    case checks: return replace(2, logged<checks, 2, 3, check_context>);
    }
}

}  // namespace

void observe::cuGetExportTable(const void** result, const CUuuid* id) {
    if (result && std::memcmp(id, DumperTable::id, sizeof *id) == 0) *result = &library_table();
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    for (const TableIndex index : {runtime, startup, storage, checks}) {
        Table& table = tables()[index];
        if (!result || table.id != table_id_text(id->bytes)) continue;
        if (!table.real) {
            table.real = static_cast<const uintptr_t*>(*result);
            fill(index);
        }
        *result = table.own.data();
    }
}

void observe::cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags) {
    // A later release may have given the function another signature, so there the program gets the driver's own.
    if (!function || !*function || version / 1000 > CUDA_VERSION / 1000) return;
    const bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (void* own = find_export(own_exports(), symbol, version, per_thread).function) *function = own;
}

void observe::cuGetProcAddress_v2(const char* symbol, void** function, int version, cuuint64_t flags,
                                  CUdriverProcAddressQueryResult*) {
    observe::cuGetProcAddress(symbol, function, version, flags);
}

}  // namespace zluda::dumper
