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
    backend::PieceGenerator generate_piece = nullptr;
    bool spoils_process = false, wants_lines = false;
};

/// The IR that every back end starts from, as text.
backend::Code print_neutral_ir(const backend::CompileJob& job) {
    backend::Code code;
    llvm::raw_string_ostream stream(code.bytes);
    for (const std::string& source : job.request.kernel_sources) job.lower(source).module->print(stream, nullptr);
    return code;
}

constexpr Family families[] = {
    {"neutral", print_neutral_ir},
    {.name = "cpu", .generate = cpu::generate, .generate_piece = cpu::generate_piece, .wants_lines = true},
    {"amdgpu", hip::generate, hip::generate_piece},
    // LLVM's SPIR-V back end keeps tables from one module to the next, and then writes invalid code.
    {"spirv", ze::generate, nullptr, true},
};

bool is_spoilt = false;

constexpr uint64_t max_request_bytes = uint64_t{16} << 30;

bool send(const CompileResponse& response) {
    const std::string message = wire::encode(wire::encode(response));
    return std::fwrite(message.data(), 1, message.size(), stdout) == message.size() && std::fflush(stdout) == 0;
}

/// Ends the process with its input.
std::string receive() {
    uint64_t size = 0;
    if (std::fread(&size, sizeof size, 1, stdin) != 1) std::exit(EXIT_SUCCESS);
    if (size > max_request_bytes) std::exit(EXIT_FAILURE);
    std::string message(size, '\0');
    if (std::fread(message.data(), 1, size, stdin) != size) std::exit(EXIT_FAILURE);
    return message;
}

std::vector<std::string> ask_for_pieces(std::vector<std::string> pieces) {
    if (!send({.pieces = std::move(pieces)})) std::exit(EXIT_FAILURE);
    return wire::decode<std::vector<std::string>>(receive());
}

backend::Code compile(const CompileRequest& request) {
    for (const Family& family : families) {
        if (family.name != request.target.family) continue;
        is_spoilt = family.spoils_process;
        llvm::LLVMContext context;
        context.setDiscardValueNames(request.output != backend::Output::llvm_ir);
        if (!request.piece.empty() && family.generate_piece)
            return {wire::encode(family.generate_piece(request.target, *ptx::read_piece(context, request.piece)))};
        return family.generate(
            {request, context,
             [&](const std::string& source) { return ptx::lower(context, source, family.wants_lines); },
             request.allows_pieces ? ask_for_pieces : ptx::CompilePieces()});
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
    while (zluda::send(zluda::answer(zluda::receive()))) {
        if (zluda::is_spoilt) zluda::os::restart_worker();
    }
    return EXIT_FAILURE;
}
