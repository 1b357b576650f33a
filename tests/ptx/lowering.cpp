// The shape of the neutral IR, and the instruction table against ptxas. tests/conformance checks what the code
// computes.
#include <llvm/IR/Instructions.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>

#include <catch2/catch.hpp>
#include <fstream>
#include <random>
#include <set>

#include "ptx/lower/lower.h"
#include "tests/ptx/examples.h"
#include "tests/ptx/support.h"

namespace zluda::ptx::testing {
namespace {

using Catch::Matchers::Contains;

struct Lowered {
    std::string ir;
    KernelFacts facts;
};

Lowered lower_text(const std::string& text, bool with_library = false) {
    const Program program(units_of({text}));
    llvm::LLVMContext context;
    const LoweredKernel kernel = lower(context, program.source_of(program.find_kernel("k").value()));
    if (with_library) link_device_library(*kernel.module);
    CHECK_FALSE(llvm::verifyModule(*kernel.module));
    Lowered result{.facts = kernel.facts};
    llvm::raw_string_ostream(result.ir) << *kernel.module;
    return result;
}

std::string kernel_with(const std::string& body, const std::string& declarations = "") {
    return header + declarations +
           ".entry k(.param .u64 p0, .param .u64 p1) {\n.reg .b64 a<8>; .reg .b32 r<8>; .reg .f32 f<4>; .reg .pred p;\n"
           "ld.param.u64 a0, [p0]; ld.param.u64 a1, [p1]; mov.u32 r0, %tid.x; setp.eq.u32 p, r0, 3;\n" +
           body + "\n}";
}

std::string ir_of(const std::string& body) { return lower_text(kernel_with(body)).ir; }

size_t count_of(const std::string& text, const std::string& part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
    return count;
}

TEST_CASE("addresses become pointers of their own space") {
    const auto [body, store] = GENERATE(table<std::string, std::string>({
        {"cvta.to.global.u64 a2, a0; mul.wide.u32 a3, r0, 4; add.s64 a4, a3, a2; st.global.u32 [a4+8], 7;",
         "addrspace(1)"},
        {"mad.wide.u32 a2, r0, 4, a0; st.u32 [a2], 7;", "addrspace(1)"},
        {"selp.b64 a2, a0, a1, p; st.u32 [a2], 7;", "addrspace(1)"},
        {"again: st.u32 [a0], 7; add.s64 a0, a0, 4; ld.volatile.u32 r1, [a0]; setp.ne.u32 p, r1, 0; @p bra again;",
         "addrspace(1)"},
        {".shared .b32 s[9]; cvta.shared.u64 a2, s; mad.wide.u32 a3, r0, 4, a2; st.u32 [a3+4], 7;", "addrspace(3)"},
        {".shared .b32 s[9]; cvta.shared.u64 a2, s; add.s64 a3, a2, 8; cvta.to.shared.u64 a4, a3; st.shared.u32 [a4], "
         "7;",
         "addrspace(3)"},
        {".local .align 16 .b8 l[32]; mov.u64 a2, l; cvta.local.u64 a3, a2; or.b64 a4, a3, 4; st.u32 [a4], 7;",
         "addrspace(5)"},
        {".local .b32 l[8]; mov.u32 r1, l; mad.lo.u32 r2, r0, 4, r1; st.local.u32 [r2], 7;", "addrspace(5)"},
        {".shared .b32 s; cvta.shared.u64 a2, s; selp.b64 a3, a2, a0, p; st.u32 [a3], 7;", "%"},
    }));
    CHECK_THAT(ir_of(body), Contains("store i32 7, ptr " + store) && !Contains("inttoptr") && !Contains("ptrtoint"));
}

TEST_CASE("an address of unknown origin stays generic") {
    for (const char* arithmetic : {"add.s64 a3, a1, a2;", "shr.u64 a4, a2, 4; shl.b64 a4, a4, 4; add.s64 a3, a4, a1;",
                                   "mov.b64 {r1, r2}, a2; mov.b64 a4, {r1, r2}; add.s64 a3, a4, a1;"}) {
        CHECK_THAT(ir_of(format("ld.global.u64 a2, [a0]; {} st.u32 [a3], 7;", arithmetic)),
                   Contains("store i32 7, ptr %"));
    }
}

TEST_CASE("a long chain of sums does not exhaust the stack") {
    std::string body;
    for (int step = 0; step < 50000; ++step) body += "add.s64 a0, a0, 4;\n";
    CHECK_THAT(ir_of(body + "st.u32 [a0], 7;"), Contains("store i32 7, ptr addrspace(1)"));
}

TEST_CASE("accesses carry their alignment and ordering") {
    CHECK_THAT(ir_of("ld.global.v4.f32 {f0, f1, f2, f3}, [a0]; st.global.f32 [a1], f2;"),
               Contains("load <4 x float>") && Contains("align 16"));
    CHECK_THAT(ir_of("ld.acquire.cta.global.u32 r1, [a0];"), Contains("syncscope(\"workgroup\") acquire, align 4"));
    CHECK_THAT(ir_of("ld.relaxed.gpu.global.v2.u32 {r1, r2}, [a0]; st.u32 [a1], r1;"), Contains("load atomic i64"));
    CHECK_THAT(ir_of("again: ld.global.cg.u32 r1, [a0+4]; setp.eq.u32 p, r1, 0; @p bra again;"),
               Contains("load volatile"));
    CHECK_THAT(ir_of("ld.global.cg.u32 r1, [a0]; st.u32 [a1], r1;"), !Contains("volatile"));
}

TEST_CASE("guarded arithmetic has no branch, and nothing is undefined") {
    const std::string ir = ir_of("@p add.u32 r1, r0, r2; @!p div.s32 r1, r0, r1; st.u32 [a0], r1;");
    CHECK_THAT(ir, !Contains("br i1") && !Contains("undef") && !Contains("poison") && !Contains("alloca"));
}

TEST_CASE("a flushed number is not flushed again") {
    const std::string ir = ir_of(
        "ld.f32 f0, [a0]; mul.ftz.f32 f1, f0, 0f40400000; neg.f32 f1, f1; add.ftz.f32 f2, f1, f1; st.f32 [a0], f2;");
    CHECK(count_of(ir, "call float @zluda_flush_f32") == 3);
}

TEST_CASE("the facts say what a kernel needs") {
    const KernelFacts plain = lower_text(kernel_with("ret;")).facts;
    CHECK(plain.parameter_bytes == 16);
    CHECK_FALSE((plain.uses_messages || plain.uses_heap || plain.uses_dynamic_shared || plain.uses_grid_workspace));

    const KernelFacts facts =
        lower_text(
            kernel_with(
                ".shared .b8 s[5]; st.shared.u8 [s], 1; st.shared.u8 [d], 1; ld.global.u32 r1, [used]; mov.u32 r1, "
                "%envreg1; call free, (a0); trap;",
                ".extern .shared .align 32 .b8 d[]; .global .u32 unused, used; .extern .func free(.param .b64 p);"))
            .facts;
    CHECK(facts.static_shared_bytes == 32);
    CHECK(facts.variables == std::vector<std::string>{"used"});
    CHECK((facts.uses_messages && facts.uses_heap && facts.uses_dynamic_shared && facts.uses_grid_workspace));
}

TEST_CASE("a failure names the kernel, the line and the instruction") {
    CHECK(failure_of(Status::not_supported, [] { ir_of("wgmma.fence.sync.aligned;"); }) ==
          "a.ptx:7:1: 'wgmma.fence.sync.aligned' is not supported: it needs an 'a' or 'f' target (in kernel k)");
    CHECK(failure_of(Status::invalid_ptx, [] { ir_of("st.param.u64 [p0], a0;"); }) ==
          "a.ptx:7:1: 'st.param.u64' cannot write a kernel's parameter (in kernel k)");
    CHECK_THAT(failure_of(Status::invalid_ptx, [] { ir_of(".shared .b8 s[200000];"); }),
               Contains("declares 200000 bytes of shared memory, and the limit is 166912"));
}

TEST_CASE("a function that only a pointer reaches fails when it runs, not before") {
    const std::string declarations = ".func bad() { wgmma.fence.sync.aligned; } .global .u64 pointer = bad;";
    CHECK_THAT(lower_text(kernel_with("any: .callprototype _ (); call a0, any;", declarations)).ir,
               Contains("call void @zluda_fail_assertion"));
    CHECK_THAT(failure_of(Status::not_supported, [&] { lower_text(kernel_with("call bad;", declarations)); }),
               Contains("wgmma"));
}

TEST_CASE("a target overrides a library function, also for the library's own calls") {
    const Program program(units_of({kernel_with("ld.f32 f0, [a0]; tanh.approx.f32 f0, f0; st.f32 [a0], f0;")}));
    llvm::LLVMContext context;
    const LoweredKernel kernel = lower(context, program.source_of(0));
    llvm::Function* own =
        llvm::Function::Create(kernel.module->getFunction("zluda_approximate_tanh_f32")->getFunctionType(),
                               llvm::Function::InternalLinkage, "zluda_approximate_ex2_f32", *kernel.module);
    llvm::ReturnInst::Create(context, own->getArg(0), llvm::BasicBlock::Create(context, "", own));
    link_device_library(*kernel.module);
    CHECK(own->hasInternalLinkage());
    CHECK(own->getInstructionCount() == 1);
    CHECK(own->hasOneUse());
}

std::vector<std::string> examples_of_row(size_t row, size_t most) {
    std::vector<std::string> examples;
    const FormRules& rules = rules_of(row);
    for (const std::string_view opcode : rules.opcodes) {
        for (const Modifiers& modifiers : fillings_of(rules, most)) {
            std::string example = example_of(rules, opcode, modifiers);
            if (!example.empty()) examples.push_back(std::move(example));
        }
    }
    return examples;
}

TEST_CASE("every form lowers to valid IR, which the library completes") {
    for (size_t row = 0; row < instruction_table().size(); ++row) {
        std::vector<std::string> examples = examples_of_row(row, 64);
        std::erase_if(examples, [](const std::string& example) {
            return example.starts_with("st.") && example.find(".param") != example.npos;
        });
        INFO(instruction_table()[row].opcodes << ' ' << instruction_table()[row].modifiers);
        CHECK_THAT(lower_text(module_of(examples, "sm_100"), true).ir,
                   !Contains("@ptx.") && !Contains("amdgcn") && !Contains("\n@"));
    }
}

/// The lines on which ptxas finds an error.
std::set<size_t> errors_of_ptxas(const std::string& text) {
    std::ofstream("table.ptx") << text;
    std::set<size_t> lines;
    // NOLINTNEXTLINE(bugprone-command-processor): a fixed command, whose program the build names
    FILE* output = popen("\"$ZLUDA_TEST_PTXAS\" -arch=sm_100 table.ptx -o /dev/null 2>&1", "r");
    for (char message[1024]; std::fgets(message, sizeof message, output);) {
        const std::string_view line(message);
        if (line.find("; error") != line.npos || line.find("; fatal") != line.npos)
            lines.insert(std::stoul(message + line.find("line ") + 5));
    }
    pclose(output);
    return lines;
}

TEST_CASE("ptxas takes each modifier of each form in some spelling") {
    for (size_t row = 0; row < instruction_table().size(); ++row) {
        const Form& form = instruction_table()[row];
        // These belong to older targets; tests/conformance shows that it takes them there.
        if ((form.opcodes == "shfl" || form.opcodes == "vote") && !form.modifiers.starts_with("sync")) continue;
        if (form.opcodes == "mad" && form.family == Family::floating) continue;
        std::vector<std::string> examples = examples_of_row(row, 600);
        if (examples.empty()) continue;
        // An error on the last line shows that it read them all, and spares it the compilation.
        const size_t count = examples.size();
        examples.emplace_back("add.s32 p0, p0;");
        const std::set<size_t> errors = errors_of_ptxas(module_of(examples, "sm_100"));
        INFO(form.opcodes << ' ' << form.modifiers);
        REQUIRE(errors.contains(first_example_line + count));
        std::set<std::string_view> taken;
        Spellings spellings;
        for (size_t index = 0; index < count; ++index) {
            if (errors.contains(first_example_line + index)) continue;
            const Spelling& spelling = spellings.find(examples[index].substr(0, examples[index].find_first_of(" ;")));
            taken.insert(spelling.modifiers.begin(), spelling.modifiers.end());
            taken.insert(spelling.opcode);
        }
        // The first is newer than this ptxas, and the others need the parameters of a call.
        if (form.modifiers.starts_with("volatile")) taken.insert("local");
        if (form.opcodes == "st") taken.insert({"param", "param::func"});
        std::vector<std::string_view> wanted = rules_of(row).opcodes;
        for (const ModifierSlot& slot : rules_of(row).slots)
            wanted.insert(wanted.end(), slot.choices.begin(), slot.choices.end());
        std::erase_if(wanted, [&](std::string_view modifier) { return taken.contains(modifier); });
        CAPTURE(wanted);
        CHECK(wanted.empty());
    }
}

TEST_CASE("damaged text is translated or refused, and never breaks the compiler") {
    const char* setting = std::getenv("ZLUDA_TEST_MUTATIONS");
    std::vector<std::string> examples;
    for (size_t row = 0; row < instruction_table().size(); ++row) {
        for (std::string& example : examples_of_row(row, 2)) examples.push_back(std::move(example));
    }
    const std::string declarations =
        ".global .u64 g[2] = {1, generic(g)}; .func (.param .b32 r) f(.param .b8 x[12], .reg .b16 y) { ret; }\n";
    const std::vector<std::string> pieces{
        "_",     "g",       "f",        "k",    "argument", "start",   "targets",      "p0",  "r8_0",     "r16_0",
        "r32_0", "r64_0",   "r128_0",   "%tid", "%clock64", "1.5",     "-1",           "[g]", "g[r32_0]", "{r32_0, 1}",
        "{_}",   "(r32_0)", "r32_0|p1", "!p0",  "r32_0.b1", "r64_0+4", "[argument+3]", "[0]"};
    examples.insert(examples.end(), 30,
                    "{ .param .b8 x[12]; q: .callprototype (.param .b32 _) _ (.param .b8 _[12], .reg .b16 _); call "
                    "(r32_0), r64_0, (x, r16_0), q; call (r32_0), f, (x, r16_0); }");
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same cases in each run
    int translated = 0;
    for (int round = setting ? std::stoi(setting) : 4000; round > 0; --round) {
        std::string example = examples[random() % examples.size()];
        const size_t at = example.find_first_of(" ([{", random() % example.size());
        if (at != std::string::npos)
            example.replace(at + 1, example.find_first_of(",;)]}", at) - at - 1, pieces[random() % pieces.size()]);
        std::string text = module_of({example}, "sm_100");
        text.insert(text.find(".visible"), declarations);
        if (round % 4 == 0) text.erase(random() % text.size(), random() % 4);
        INFO(text);
        try {
            const Program program(units_of({text}));
            program.check();
            llvm::LLVMContext context;
            if (!program.kernels().empty()) link_device_library(*lower(context, program.source_of(0)).module);
            ++translated;
        } catch (const Error& error) {
            INFO(error.what());
            CHECK((error.status() == Status::invalid_ptx || error.status() == Status::not_supported));
        }
    }
    CHECK(translated > 100);
}

}  // namespace
}  // namespace zluda::ptx::testing
