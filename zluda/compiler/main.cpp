// The compiler process. backend/compile.h describes its protocol.
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/raw_ostream.h>

#include <cstdio>
#include <cstdlib>

#include "backend/target.h"
#include "cpu_backend/codegen/generate.h"
#include "hip_backend/codegen/generate.h"
#include "support/os/environment.h"
#include "support/os/worker.h"
#include "ze_backend/codegen/generate.h"

namespace zluda {
namespace {

using backend::CompileRequest;
using backend::CompileResponse;

struct Family {
    std::string_view name;
    backend::CodeGenerator generate;
    bool spoils_process = false, wants_lines = false;
};

/// The IR that every back end starts from, as text.
// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature of a code generator
backend::Code print_neutral_ir(const CompileRequest&, std::vector<ptx::LoweredKernel> kernels) {
    backend::Code code;
    llvm::raw_string_ostream stream(code.bytes);
    for (const ptx::LoweredKernel& kernel : kernels) kernel.module->print(stream, nullptr);
    return code;
}

constexpr Family families[] = {
    {"neutral", print_neutral_ir},
    {.name = "cpu", .generate = cpu::generate, .wants_lines = true},
    {"amdgpu", hip::generate},
    // LLVM's SPIR-V back end keeps tables from one module to the next, and then writes invalid code.
    {"spirv", ze::generate, true},
};

bool is_spoilt = false;

constexpr uint64_t max_request_bytes = uint64_t{16} << 30;

backend::Code compile(const CompileRequest& request) {
    for (const Family& family : families) {
        if (family.name != request.target.family) continue;
        is_spoilt = family.spoils_process;
        llvm::LLVMContext context;
        context.setDiscardValueNames(request.output != backend::Output::llvm_ir);
        std::vector<ptx::LoweredKernel> kernels;
        kernels.reserve(request.kernel_sources.size());
        for (const std::string& source : request.kernel_sources)
            kernels.push_back(ptx::lower(context, source, family.wants_lines));
        return family.generate(request, std::move(kernels));
    }
    fail(Status::not_supported, "this build has no code generator for '{}'", request.target.family);
}

CompileResponse answer(const std::string& request) {
    try {
        return {.code = compile(wire::decode<CompileRequest>(request))};
    } catch (const Error& error) {
        return {.failure = error.status(), .message = error.what()};
    } catch (const std::bad_alloc&) {
        return {.failure = Status::out_of_memory, .message = "the compiler ran out of memory"};
    } catch (const std::exception& error) {
        return {.failure = Status::compiler_failed, .message = error.what()};
    }
}

bool send(const CompileResponse& response) {
    const std::string message = wire::encode(wire::encode(response));
    return std::fwrite(message.data(), 1, message.size(), stdout) == message.size() && std::fflush(stdout) == 0;
}

/// LLVM cannot go on after a fatal error, but the driver still gets the reason.
[[noreturn]] void report_and_exit(void*, const char* reason, bool) {
    send({.failure = Status::compiler_failed, .message = format("LLVM gave up: {}", reason)});
    std::_Exit(EXIT_FAILURE);
}

}  // namespace
}  // namespace zluda

int main(int count, char** arguments) {
    if (zluda::os::start_program(count, arguments).size() > 1) {
        std::fputs("zluda-compiler is started by the driver. To translate a file, use `zluda compile`.\n", stderr);
        return 2;
    }
    zluda::os::exit_when_abandoned();
    llvm::install_fatal_error_handler(zluda::report_and_exit);
    for (uint64_t size = 0; std::fread(&size, sizeof size, 1, stdin) == 1;) {
        if (size > zluda::max_request_bytes) return EXIT_FAILURE;
        std::string request(size, '\0');
        if (std::fread(request.data(), 1, size, stdin) != size || !zluda::send(zluda::answer(request))) {
            return EXIT_FAILURE;
        }
        if (zluda::is_spoilt) zluda::os::restart_worker();
    }
    return EXIT_SUCCESS;
}
