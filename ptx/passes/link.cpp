#include <lld/Common/Driver.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <deque>

#include "ptx/passes/toolchain.h"
#include "support/error.h"

LLD_HAS_DRIVER(elf)

namespace zluda::ptx {
namespace {

/// lld only reads and writes files.
class ScratchFile {
public:
    explicit ScratchFile(std::string_view contents) {
        int descriptor = -1;
        std::error_code error = llvm::sys::fs::createTemporaryFile("zluda", "o", descriptor, path_);
        if (error) error = llvm::sys::fs::createUniqueFile("/dev/shm/zluda-%%%%%%%%.o", descriptor, path_);
        if (error) fail(Status::operating_system, "cannot create a temporary file (see TMPDIR): {}", error.message());
        llvm::raw_fd_ostream stream(descriptor, true);
        stream << contents;
        stream.close();
        if (error = stream.error(); error) {
            stream.clear_error();
            remove();
            fail(Status::operating_system, "cannot write {}: {}", path(), error.message());
        }
    }
    ScratchFile(const ScratchFile&) = delete;
    ScratchFile& operator=(const ScratchFile&) = delete;
    ~ScratchFile() { remove(); }

    const char* path() { return path_.c_str(); }

private:
    void remove() { std::ignore = llvm::sys::fs::remove(path_); }

    llvm::SmallString<128> path_;
};

}  // namespace

std::string link_shared_object(const std::vector<std::string>& objects, const std::vector<std::string>& options) {
    ScratchFile output("");
    std::vector<const char*> arguments{"ld.lld", "-shared", "--threads=1", "-o", output.path()};
    for (const std::string& option : options) arguments.push_back(option.c_str());
    std::deque<ScratchFile> inputs;
    for (const std::string& object : objects) arguments.push_back(inputs.emplace_back(object).path());

    std::string messages;
    llvm::raw_string_ostream stream(messages);
    if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
        fail(Status::compiler_failed, "linking failed: {}", messages);
    }
    const auto linked = llvm::MemoryBuffer::getFile(output.path());
    if (!linked) fail(Status::operating_system, "cannot read the linker's output: {}", linked.getError().message());
    return (*linked)->getBuffer().str();
}

}  // namespace zluda::ptx
