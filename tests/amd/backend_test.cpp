// The HIP runtime's own work, on the stand-in: what the driver's tests and the conformance suite do not reach.
#include <catch2/catch.hpp>
#include <numeric>

#include "backend/discovery.h"
#include "hip_backend/abi.h"

namespace {

using namespace zluda;
using namespace zluda::backend;

/// ZLUDA_TEST_GFX names an integrated gfx1036, a gfx803, a gfx1100 and a gfx942.
const Discovery& found() {
    static const Discovery discovery = hip::discover({});
    return discovery;
}

template <typename T>
Address address_of(std::vector<T>& values) {
    return reinterpret_cast<Address>(values.data());
}

}  // namespace

TEST_CASE("discrete GPUs come first, and an unknown processor is left out with a reason") {
    std::vector<std::string> processors;
    for (const auto& device : found().devices) processors.push_back(device->info().target.processor);
    CHECK(processors == std::vector<std::string>{"gfx1100", "gfx942", "gfx1036"});
    CHECK_THAT(found().problem, Catch::Contains("gfx803"));
    CHECK_THAT(found().remedy, Catch::Contains("gfx900"));
}

TEST_CASE("a rectangle is filled with elements of each size, and its margins stay") {
    const uint32_t bytes = GENERATE(1, 2, 4), value = GENERATE(0x11223344, 0x77777777);
    constexpr size_t pitch = 32, rows = 7, row_bytes = 12;
    Device& device = *found().devices.at(1);
    const auto queue = device.create_queue(-3);
    const Address memory = device.allocate(pitch * (rows + 1), MemoryKind::device);
    std::vector<uint8_t> got(pitch * (rows + 1)), expected(got.size());
    queue->fill({memory, 0, 1, got.size()});
    queue->fill({memory, value, bytes, row_bytes / bytes, rows, pitch});
    queue->copy({address_of(got), memory, got.size()});
    queue->synchronize();
    device.free(memory, MemoryKind::device);
    for (size_t i = 0; i < pitch * rows; ++i) expected[i] = i % pitch < row_bytes ? value >> (i % bytes * 8) : 0;
    CHECK(got == expected);
}

TEST_CASE("one GPU's queue waits for another's event and copies from its memory") {
    Device &first = *found().devices.at(0), &second = *found().devices.at(1);
    REQUIRE(second.can_reach(first));
    second.enable_peer(first);
    std::vector<uint32_t> sent(1000), got(sent.size());
    std::iota(sent.begin(), sent.end(), 1);
    const Address memory = first.allocate(4 * sent.size(), MemoryKind::device);
    const auto writer = first.create_queue(0), reader = second.create_queue(0);
    const auto written = first.create_event(false);
    writer->copy({memory, address_of(sent), 4 * sent.size()});
    writer->signal(*written);
    reader->wait(*written);
    reader->copy({address_of(got), memory, 4 * got.size()});
    reader->synchronize();
    first.free(memory, MemoryKind::device);
    CHECK(got == sent);
}

TEST_CASE("HIP's errors keep their kind") {
    const auto has = [](Status status) {
        return Catch::Predicate<Error>([=](const Error& error) { return error.status() == status; });
    };
    Device& device = *found().devices.at(0);
    CHECK_THROWS_MATCHES(device.allocate(uint64_t{1} << 50, MemoryKind::device), Error, has(Status::out_of_memory));
    CHECK_THROWS_MATCHES(device.load({std::string(64, 'x'), {{}}}, 0), Error, has(Status::invalid_image));
}

TEST_CASE("a launch beyond HIP's limits gets a form of its own") {
    const auto form = [](Extent grid, uint32_t shared_bytes) {
        return hip::Form::of(found().devices.at(0)->variant_for({grid, {1024}, shared_bytes}, 16, false));
    };
    CHECK(form({(1 << 22) - 1, 65535, 65535}, hip::lds_shared_bytes - 16).variant() == 0);
    CHECK(form({1 << 22}, 0).in_parts);
    CHECK(form({1}, hip::lds_shared_bytes).spills);
}
