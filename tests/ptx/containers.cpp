// Fat binaries and cubins, made by NVIDIA's tools from sample.cu, and the message buffer.
#include <algorithm>
#include <bit>
#include <catch2/catch.hpp>
#include <cstring>
#include <fstream>
#include <sstream>

#include "ptx/container.h"
#include "ptx/message_record.h"
#include "ptx/messages.h"
#include "tests/ptx/support.h"

namespace zluda::ptx::testing {
namespace {

std::string image_named(const std::string& name) {
    std::ostringstream bytes;
    bytes << std::ifstream(IMAGE_DIR "/" + name, std::ios::binary).rdbuf();
    return bytes.str();
}

uint32_t target_of(const ImageContents& image) {
    REQUIRE(image.units.size() == 1);
    const Program program(units_of({text_of(image.units[0])}));
    CHECK(program.check().empty());
    return program.kernels()[program.find_kernel("scale").value()].target;
}

TEST_CASE("each encoding gives the PTX back") {
    using enum StoredUnit::Encoding;
    const auto [name, encoding] =
        GENERATE(table<std::string, StoredUnit::Encoding>({{"plain.fatbin", text},
                                                           {"lz4.fatbin", lz4},
                                                           {"zstd.fatbin", zstd},
                                                           {"lineinfo.fatbin", zstd},
                                                           {"lineinfo.cubin", nul_separated_lines}}));
    const std::string file = image_named(name);
    for (const ImageContents& image :
         {read_image(std::string_view(file)), read_image(static_cast<const void*>(file.data()))}) {
        CHECK(target_of(image) == 80);
        CHECK(image.units[0].encoding == encoding);
    }
}

TEST_CASE("the entry closest to sm_80 is chosen") {
    CHECK(target_of(read_image(image_named("75-80-90.fatbin"))) == 80);
    CHECK(target_of(read_image(image_named("75-86.fatbin"))) == 75);
    CHECK(target_of(read_image(image_named("90a-100-120.fatbin"))) == 100);
}

TEST_CASE("an image without PTX says what it has") {
    const ImageContents image = read_image(image_named("machine.fatbin"));
    CHECK(image.units.empty());
    CHECK(image.other_code == "machine code for sm_86, sm_90");
    CHECK(read_image(image_named("machine.cubin")).other_code == "machine code for sm_86");
}

TEST_CASE("a wrapper of relocatable code gives each unit") {
    const std::string linked = image_named("machine.fatbin"), one = image_named("lz4.fatbin"),
                      other = image_named("zstd.fatbin");
    const void* const unlinked[] = {one.data(), other.data(), nullptr};
    const struct {
        uint32_t magic, version;
        const void *container, *units;
    } wrapper{0x466243B1, 2, linked.data(), static_cast<const void*>(unlinked)};
    CHECK(read_image(&wrapper).units.size() == 2);
}

TEST_CASE("containers are found anywhere in a file") {
    const std::string first = image_named("lz4.fatbin");
    const std::string file = "abc" + first + first.substr(0, 8) + std::string(30, '\xff') +
                             image_named("machine.fatbin") + first.substr(0, 99);
    const std::vector<ImageContents> images = find_images(file);
    REQUIRE(images.size() == 2);
    CHECK(target_of(images[0]) == 80);
    CHECK(images[1].units.empty());
}

TEST_CASE("a damaged image is refused") {
    const std::string file = image_named(GENERATE("lz4.fatbin", "zstd.fatbin"));
    const auto failure = [](const std::string& damaged) {
        return failure_of(Status::invalid_image, [&] { text_of(read_image(damaged).units.at(0)); });
    };
    for (size_t size = 4; size < file.size(); size += 7) CHECK(failure(file.substr(0, size)) == "the image ends early");
    constexpr size_t text_size_field = 16 + 56;
    std::string wrong_size = file;
    wrong_size[text_size_field + 1] ^= 0x40;
    CHECK(failure(wrong_size) == "the fat binary's compressed PTX is damaged");
    wrong_size[text_size_field + 6] = 1;
    CHECK(failure(wrong_size) == "the PTX is larger than the limit of 2 GiB");
    CHECK(failure("") == "the image is empty");
    CHECK(failure("\x01\x02\x03\x04") == "the image is not PTX, a fat binary or a cubin");
    CHECK(failure("\xFF\xFE.") == "the text is UTF-16; save PTX as UTF-8");
}

std::string number(uint64_t value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }
std::string string(const std::string& text) { return text + '\0'; }

std::string record(MessageRecord::Kind kind, std::string values) {
    values.resize((values.size() + 7) / 8 * 8);
    return number(uint64_t{kind} << 32 | (values.size() + 8)) + values;
}

Messages decode(const std::string& records) {
    return decode_messages({.capacity = 4096, .used = static_cast<unsigned>(records.size())},
                           std::as_bytes(std::span(records)));
}

TEST_CASE("printf's records are formatted as C does") {
    const auto printed = [](const std::string& pattern, const std::string& values) {
        return decode(record(MessageRecord::print, string(pattern) + values)).output;
    };
    CHECK(printed("%d %u %lld %hhx 100%%", number(0xffffffff) + number(0xffffffff) + number(-5) + number(0x1ff)) ==
          "-1 4294967295 -5 ff 100%");
    CHECK(printed("[%-6s|%*.*f|%c]", string("ab") + number(7) + number(2) + number(std::bit_cast<uint64_t>(2.5)) +
                                         number('x')) == "[ab    |   2.50|x]");
    CHECK(printed("%.*s", number(2) + string("abc")) == "ab");
    CHECK(printed("%n %y %", "") == "%n %y %");
    CHECK(printed("%999999999999d", number(1)).size() == 65536);
}

TEST_CASE("damaged records end the messages") {
    const std::string good = record(MessageRecord::print, string("one"));
    CHECK(decode(good + number(0) + good).output == "one");
    CHECK(decode(good + number(1 << 30)).output == "one");
    CHECK(decode(record(MessageRecord::print, "%s and %d")).output == " and 0");
    CHECK(decode_messages({.capacity = 8, .used = 16}, {}).overflowed);
}

TEST_CASE("an assertion reads as CUDA's does") {
    std::string values = string("a.cu") + number(7) + string("void k()");
    for (uint64_t index = 1; index <= 6; ++index) values += number(index);
    CHECK(decode(record(MessageRecord::assertion, values + string("n % 2"))).diagnostics ==
          "a.cu:7: void k(): block: [1,2,3], thread: [4,5,6] Assertion `n % 2` failed.\n");
}

}  // namespace
}  // namespace zluda::ptx::testing
