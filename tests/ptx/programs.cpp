// The index, linking and the checker's messages.
#include <catch2/catch.hpp>
#include <cstring>

#include "ptx/syntax/symbol.h"
#include "tests/ptx/support.h"

namespace zluda::ptx::testing {
namespace {

using Catch::Matchers::Contains;
using Catch::Matchers::StartsWith;

std::string problem_in(const std::string& text) {
    return failure_of(Status::invalid_ptx, [&] { Program(units_of({text})).check(); });
}

/// The statement is on line 6.
std::string problem_in_kernel(const std::string& statement) {
    return problem_in(header +
                      ".entry k() {\n.reg .b32 r<4>; .reg .f32 f; .reg .u64 a; .reg .pred p; .shared .b32 s;\n" +
                      statement + "\n}");
}

template <typename Number>
std::vector<Number> numbers_in(const std::string& bytes) {
    std::vector<Number> numbers(bytes.size() / sizeof(Number));
    std::memcpy(numbers.data(), bytes.data(), bytes.size());
    return numbers;
}

const std::string with_shared_memory = header + R"(
.shared .align 8 .b8 common[24];
.shared .align 8 .b8 unused[1000];
.extern .shared .align 16 .b8 dynamic[];
.func helper() { .shared .b32 own[2]; .reg .b32 r; ld.shared.b32 r, [common]; }
.visible .entry first(.param .u8 flag, .param .align 16 .b8 block[20], .param .u64 .ptr .global .align 256 pointer)
.maxntid 64, 2 {
    .shared .align 8 .b64 mine[4];  // not unused: }
    .reg .b32 r; /* { */ ld .shared .b32 r, [dynamic];
    call helper;
}
.entry second() .reqntid 8, 4, 2 { ret; }
)";

TEST_CASE("the index describes each kernel") {
    const Program program(units_of({with_shared_memory}));
    REQUIRE(program.kernels().size() == 2);
    const KernelInfo &first = program.kernels()[0], &second = program.kernels()[1];
    REQUIRE(first.parameters.size() == 3);
    CHECK(first.parameters[1].offset == 16);
    CHECK(first.parameters[1].bytes == 20);
    CHECK(first.parameters[2].offset == 40);
    CHECK(first.parameter_bytes == 48);
    CHECK(first.max_threads == 128);
    CHECK(first.static_shared_bytes == 32 + 8 + 24);
    CHECK(second.static_shared_bytes == 0);
    CHECK(second.required_block[1] == 4);
    CHECK(program.find_kernel("second") == 1);
    CHECK_FALSE(program.find_kernel("helper"));
    CHECK(program.check().empty());
}

TEST_CASE("a saved index needs no text until a kernel does") {
    const Program original(units_of({with_shared_memory}));
    int loads = 0;
    const auto load = [&] {
        ++loads;
        return with_shared_memory;
    };
    const Program restored({{"a.ptx", load}}, original.saved_index());
    CHECK(restored.kernels()[0].static_shared_bytes == original.kernels()[0].static_shared_bytes);
    CHECK(loads == 0);
    CHECK(restored.source_of(0) == original.source_of(0));
    CHECK(restored.source_of(1) == original.source_of(1));
    CHECK(loads == 1);
    CHECK(failure_of(Status::invalid_image, [&] {
              Program({{"a.ptx", load}}, original.saved_index().substr(0, 50));
          }) == "the data ends early");
}

TEST_CASE("a kernel's source holds only what it reaches") {
    const Program program(units_of({header + R"(
.func called() { /* one */ }
.func pointed_to(.param .b32 x) { /* two */ }
.func other_signature() { /* three */ }
.global .u64 table[] = {pointed_to, other_signature};
.entry direct() { call /* a comment */ called; }
.entry indirect() { .reg .b64 f; .param .b32 x; ld.global.u64 f, [table]; p: .callprototype _ (.param .b32 _); call f, (x), p; }
)"}));
    CHECK_THAT(program.source_of(0), Contains("one") && !Contains("two") && !Contains("indirect"));
    CHECK_THAT(program.source_of(1), Contains("two") && !Contains("one") && !Contains("three"));
}

TEST_CASE("initializers give their bytes") {
    const Program program(units_of({header + R"(
.global .s32 numbers[][2] = {{-1, 010}, {0b101}, {(3 + 4) * 2 << 1, 7 > 2 ? 0x10U : 0}};
.const .f32 reals[8] = {1.5, 0f40000000, -2.5e-1, 0d3FF0000000000000};
.func f() {}
.global .u64 pointers[3] = {generic(reals) + 4, numbers, f};
.global .u8 packed[3] = {1, 0xFF(generic(reals)), 0xFF00(generic(reals))};
.global .attribute(.managed) .align 64 .v2 .u16 pair = {1, 2}, empty;
.global .texref image;
)"}));
    const std::vector<uint64_t> addresses{0x1000, 0x2345, 0, 0, 0, 0, 0};
    const auto variables = program.variables();
    REQUIRE(variables.size() == addresses.size());
    CHECK(variables[0].bytes == 24);
    CHECK(numbers_in<int32_t>(program.initial_bytes(0, addresses)) == std::vector{-1, 8, 5, 0, 28, 16});
    CHECK(variables[1].space == Variable::Space::constant);
    CHECK(numbers_in<float>(program.initial_bytes(1, addresses)) == std::vector{1.5F, 2.0F, -0.25F, 1.0F});
    CHECK(numbers_in<uint64_t>(program.initial_bytes(2, addresses)) ==
          std::vector<uint64_t>{0x2349, 0x1000, function_id("f")});
    CHECK(function_id("f") % 2 == 0);
    CHECK(program.initial_bytes(3, addresses) == "\x01\x45\x23");
    CHECK(numbers_in<uint16_t>(program.initial_bytes(4, addresses)) == std::vector<uint16_t>{1, 2});
    CHECK(variables[5].space == Variable::Space::managed);
    CHECK(variables[5].alignment == 64);
    CHECK_FALSE(variables[5].has_initializer);
    CHECK(variables[6].space == Variable::Space::texture_reference);
}

TEST_CASE("the oldest form of debugging data is skipped") {
    const Program program(units_of({header + "@@DWARF .byte 0x2b, 0x00\n.entry k() { ret; }"}));
    CHECK(program.check().empty());
    CHECK(program.kernels().size() == 1);
}

TEST_CASE("units are linked") {
    const std::string user =
        header +
        ".extern .func f(); .extern .global .u32 count; .global .u32 own; .weak .func g() { /* weak */ }\n"
        ".visible .entry k() { .reg .b32 r; ld.global.u32 r, [count]; call f; call g; }";
    const std::string library = header +
                                ".visible .global .u32 count; .global .u32 own; .visible .func g() { /* strong */ }\n"
                                ".func real() { /* aliased */ } .visible .func f(); .alias f, real;";
    const Program program(units_of({user, library}));
    CHECK(program.check().empty());
    CHECK_THAT(program.source_of(0), Contains("aliased") && Contains("strong") && !Contains("weak"));
    REQUIRE(program.variables().size() == 3);
    CHECK(program.variables()[0].name == program.variables()[2].name);
    CHECK(program.variables()[0].link_name != program.variables()[2].link_name);

    CHECK(Program(units_of({user})).check() ==
          std::vector<std::string>{"a.ptx:5:54: 'count' is not defined in the module (in kernel k)"});
    CHECK(failure_of(Status::invalid_ptx, [&] { Program(units_of({library, library})); }) ==
          "b.ptx:4:10: 'count' is also defined in a.ptx");
}

TEST_CASE("text loads however it was saved") {
    const std::string text = GENERATE(
        as<std::string>(), "\xEF\xBB\xBF" + header + ".entry k() { ret; }",
        ".version 99.1\r\n.target sm_200\r\n.entry k()\r\n{\r\n  ret; // caf\xC3\xA9\r\n}\r\n// end",
        header + "# 1 \"a.cu\"\n.file 1 \"{ // .cu\", 0, 0\n.entry k() { .pragma \"}\"; .loc 1 2 3\n ret; }" + '\0',
        header +
            ".entry k() { { .reg .b32 r; again: bra again; } { .reg .pred r; @r bra again; again: } }\n"
            ".section .debug_str { $L: .b8 1 }");
    const Program program(units_of({text}));
    CHECK(program.find_kernel("k"));
    CHECK(program.check().empty());
}

TEST_CASE("an error in an instruction has its position and its cause") {
    const auto [statement, message] = GENERATE(table<std::string, std::string>({
        {"  frob.u32 r0, r1;", "6:3: unknown instruction 'frob'"},
        {"add.fast.u32 r0, r1, r2;", "6:1: 'add' has no modifier '.fast'"},
        {"mul.u32 r0, r1, r2;", "6:1: 'mul.u32' lacks a modifier or a type, or has some that do not go together"},
        {"add.u32 r0, r1;", "6:1: 'add.u32' takes 3 operands, not 2"},
        {"add.u32 r0, r1, r4;", "6:17: 'r4' is not declared"},
        {"add.u32 r0, f, 1;", "6:1: 'add.u32' needs a .u32 value as operand 2"},
        {"add.u32 1, r0, r0;", "6:1: 'add.u32' needs a .u32 register as operand 1"},
        {"ld.global.v2.u32 {r0, r1, r2}, [a];", "6:1: 'ld.global.v2.u32' needs a vector of 2 as operand 1"},
        {"ld.global.u32 r0, a;", "6:1: 'ld.global.u32' needs an address in brackets as operand 2"},
        {"ld.global.u32 r0, [s];",
         "6:1: 'ld.global.u32' needs an address in the state space that it names as operand 2"},
        {"bra away;", "6:5: 'away' is not declared"},
        {"t: .branchtargets L<2>; L0: ret;", "6:19: 'L1' is not declared"},
        {"{ inner: } bra inner;", "6:16: 'inner' is not declared"},
        {"@r0 ret;", "6:2: 'r0' is not a predicate register"},
        {".reg .b32 f;", "6:11: 'f' is declared twice"},
        {"call k;", "6:1: 'call' cannot call a kernel"},
        {"call a;", "6:1: 'call' through a register needs a prototype or a list of targets"},
        {"mov.u32 r0, 1 / 0;", "6:15: division by zero"},
        {"mov.u64 a, 99999999999999999999;", "6:12: '99999999999999999999' is not a number of at most 64 bits"},
        {"mov.u32 r0, \x1b;", "6:13: expected an operand, found '\\x1b'"},
        {".reg .b32 many<4000000000>;", "6:11: a function has at most 16777216 registers"},
        {"ret", "7:1: expected an operand, found '}'"},
    }));
    CHECK(problem_in_kernel(statement) == "a.ptx:" + message);
}

TEST_CASE("an error at module scope has its position and its cause") {
    CHECK(problem_in("int main() {}") == "a.ptx:1:1: expected '.version', with which PTX starts, found 'int'");
    CHECK(problem_in(".version 8.0\n.target sm_80\n.address_size 32") ==
          "a.ptx:3:15: only 64-bit addresses are supported");
    CHECK(problem_in(header + ".entry k() {\n ret;") == "a.ptx:4:12: this '{' has no '}'");
    CHECK(problem_in(header + "/* no end") == "a.ptx:4:1: this comment has no end");
    CHECK(problem_in(header + ".entry k() { /*\n\n*/ }\n.entry k() {}") ==
          "a.ptx:7:1: 'k' was already defined on line 4");
    CHECK(problem_in(header + ".global .u32 x[1] = {1, 2};") == "a.ptx:4:25: the initializer has more than 1 elements");
    CHECK(problem_in(header + ".global .u64 x = y;") == "a.ptx:4:18: 'y' is not declared");
    CHECK(problem_in(header + ".global .samplerref s = {filter_mode = cubic};") ==
          "a.ptx:4:40: expected a mode such as 'nearest', found 'cubic'");
    CHECK(problem_in(header + ".global .align 3 .u32 x;") == "a.ptx:4:16: an alignment must be a power of two");
    CHECK(problem_in(header + ".entry k(.param .b8 p[40000]) {}") ==
          "a.ptx:4:8: the kernel's parameters take 40000 bytes, and the limit is 32764");
    CHECK_THAT(problem_in(header + ".global .u64 x[4000000000][4000000000];"), Contains("exceeds the limit of 1 TiB"));
    CHECK_THAT(problem_in(header + ".global .u32 x = " + std::string(100000, '(') + "1;"),
               Contains("nested more than 200 deep"));
    CHECK_THAT(problem_in_kernel("mov.u32 r0, " + std::string(100000, '[') + ";"), Contains("nested too deeply"));
}

TEST_CASE("what cannot be translated is refused by name, for its kernel alone") {
    const std::string instruction = GENERATE(
        "wgmma.fence.sync.aligned", "tcgen05.wait::ld.sync.aligned", "multimem.st.relaxed.gpu.global.b32 [a], r",
        "setmaxnreg.dec.sync.aligned.u32 64",
        "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [r], [a, {r}], [r]",
        "cvt.rn.satfinite.e2m1x2.f32 r, r, r", "cvt.rn.satfinite.e4m3x2.bf16x2 r, r",
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [r], [a], r, [r], 3");
    const Program program(units_of({header + ".func f() { .reg .b32 r; .reg .b64 a;\n" + instruction +
                                    "; }\n.entry good() { ret; }\n.entry bad() { call f; }"}));
    const std::vector<std::string> warnings = program.check();
    REQUIRE(warnings.size() == 1);
    CHECK_THAT(warnings[0],
               StartsWith("a.ptx:5:1: '" + instruction.substr(0, instruction.find(' ')) + "' is not supported: ") &&
                   Contains("(in kernel bad)"));
}

}  // namespace
}  // namespace zluda::ptx::testing
