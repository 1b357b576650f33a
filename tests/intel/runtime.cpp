// What the Level Zero back end does that the driver API does not show.
#include <catch2/catch.hpp>
#include <numeric>

#include "backend/discovery.h"

namespace zluda {
namespace {

using backend::Address;
using backend::MemoryKind;

template <typename T>
Address address_of(std::vector<T>& values) {
    return reinterpret_cast<Address>(values.data());
}

}  // namespace

// Destroying the devices makes the simulator look for leaks.
TEST_CASE("discrete GPUs come first, and one without wide sub-groups is explained") {
    const backend::Discovery found = ze::discover();
    REQUIRE(found.devices.size() == 2);
    CHECK(!found.devices[0]->info().integrated);
    CHECK(found.devices[1]->info().integrated);
    CHECK_THAT(found.problem, Catch::Contains("narrow") && Catch::Contains("sub-groups of 32"));
    CHECK(!found.remedy.empty());
}

TEST_CASE("allocations exceed the driver's plain limit, but not the memory") {
    const backend::Discovery found = ze::discover();
    backend::Device& device = *found.devices.at(0);
    constexpr uint64_t bytes = uint64_t{5} << 30;
    const Address memory = device.allocate(bytes, MemoryKind::device);
    CHECK(device.memory_use().free_bytes == device.memory_use().total_bytes - bytes);
    CHECK_THROWS_WITH(device.allocate(bytes, MemoryKind::device), Catch::Contains("free"));

    std::vector<uint32_t> last(1);
    const auto queue = device.create_queue(0);
    queue->fill({.destination = memory + bytes - 4, .value = 0x12345678, .element_bytes = 4, .row_elements = 1});
    queue->copy({address_of(last), memory + bytes - 4, 4});
    queue->synchronize();
    CHECK(last[0] == 0x12345678);
    device.free(memory, MemoryKind::device);
}

TEST_CASE("fills of two-byte elements keep to their rows") {
    const backend::Discovery found = ze::discover();
    const auto queue = found.devices.at(0)->create_queue(0);
    const uint64_t start = GENERATE(0, 1), width = GENERATE(1, 2, 5), rows = 7, pitch = 9;
    std::vector<uint16_t> memory(rows * pitch);
    queue->fill({address_of(memory) + 2 * start, 0xbeef, 2, width, rows, 2 * pitch});
    queue->synchronize();
    for (uint64_t index = 0; index < memory.size(); ++index)
        CHECK(memory[index] == (index % pitch - start < width ? 0xbeef : 0));
}

TEST_CASE("an event can be signalled again while another device's queue waits for it") {
    const backend::Discovery found = ze::discover();
    const auto first = found.devices.at(0)->create_queue(0), second = found.devices.at(1)->create_queue(-1);
    const auto event = found.devices[0]->create_event(true);
    std::vector<uint32_t> written(500), copied(written.size()), expected(written.size());
    std::iota(expected.begin(), expected.end(), 1);
    for (uint32_t index = 0; index < written.size(); ++index) {
        first->fill({address_of(written) + 4 * index, index + 1, 4, 1});
        first->signal(*event);
        second->wait(*event);
        second->copy({address_of(copied) + 4 * index, address_of(written) + 4 * index, 4});
    }
    second->synchronize();
    CHECK(copied == expected);
}

TEST_CASE("the driver's build log reaches the user") {
    const backend::Discovery found = ze::discover();
    const backend::Code code{
        .bytes = std::string(64, 'x'), .kernels = {{.facts = {.name = "broken"}}}, .native = "stale"};
    CHECK_THROWS_WITH(found.devices.at(0)->load(code, 0), Catch::Contains("broken") && Catch::Contains("not SPIR-V"));
}

}  // namespace zluda
