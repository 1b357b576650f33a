// From a log to what people read: its text, a timeline, the table of kernels, and what went wrong.
#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "dumper/format.h"
#include "dumper/tools/failed_kernels.h"
#include "dumper/tools/tools.h"
#include "support/error.h"
#include "support/os/descriptor.h"
#include "support/os/file.h"

#include "support/counted.h"
#include "zluda/common/progress.h"

namespace zluda::dumper {
namespace {

constexpr size_t max_listed = 8;

class Output {
public:
    explicit Output(fs::path path) : path_(std::move(path)) {
        fs::remove(path_);
        stream_.open(path_, std::ios::binary);
    }

    void write(const std::string& text) {
        if (!(stream_ << text)) os::fail_with_errno("write", path_.string());
    }
    void finish() {
        if (!stream_.flush()) os::fail_with_errno("write", path_.string());
    }

private:
    fs::path path_;
    std::ofstream stream_;
};

std::string text_of(const Json& value) {
    if (value.is_string()) return value;
    if (!value.is_object()) return value.dump();
    std::string text;
    for (const auto& [name, member] : value.items()) {
        const std::string inner = text_of(member);
        text += format("{}{}={}", text.empty() ? "" : ", ", name, member.is_object() ? "{" + inner + "}" : inner);
    }
    return text;
}

struct OpenCall {
    std::string function, kernel, text, reason;
    uint64_t thread, time;
};

/// The kernel that a refusal is about, if any. A graph's call has none among its arguments.
std::string refused_kernel(const OpenCall& call) {
    if (!call.kernel.empty()) return call.reason.find("kernel") == std::string::npos ? "" : call.kernel;
    constexpr std::string_view first = "kernel ", last = "(in kernel ";
    size_t start = first.size();
    if (!call.reason.starts_with(first)) {
        start = call.reason.rfind(last);
        if (start == std::string::npos) return "";
        start += last.size();
    }
    return call.reason.substr(start, call.reason.find_first_of(" :)", start) - start);
}

struct KernelUse {
    uint64_t launches = 0;
    double milliseconds = 0;
};

class Summary {
public:
    explicit Summary(const fs::path& folder)
        : folder_(folder), text_(folder / "calls.txt"), timeline_(folder / "timeline.json") {}

    void read_log();
    std::string finish();

private:
    void read(const Json& record);
    void call_returns(const Json& record);
    void call_fails(const OpenCall& call, const std::string& result);
    void add_to_timeline(const std::string& name, uint64_t thread, uint64_t start, double microseconds);
    std::string kernel_table(size_t max_rows) const;

    const fs::path folder_;
    Output text_, timeline_;
    std::string program_;
    uint64_t process_ = 0, start_ = 0, calls_ = 0, captures_ = 0;
    bool is_timed_ = false;

    std::map<uint64_t, OpenCall> open_;
    std::map<std::string, KernelUse> kernels_;
    std::map<std::string, uint64_t> problems_;  ///< each says what to do
    std::map<std::string, std::string> failed_kernels_;
    std::set<std::vector<std::string>> modules_;
    std::string first_error_;
};

void Summary::read_log() {
    const auto read_header = [this](const Json& record) {
        program_ = record.at("program");
        process_ = record.at("process");
        start_ = record.at("time");
        timeline_.write(
            "[" +
            Json{{"ph", "M"}, {"name", "process_name"}, {"pid", process_}, {"args", {{"name", program_}}}}.dump());
    };
    dumper::read_log(folder_, [this](const Json& record) { read(record); }, read_header);
}

void Summary::read(const Json& record) {
    if (record.contains("call")) {
        const Json& arguments = record.at("arguments");
        const std::string function = record.at("function");
        open_[record.at("call")] = {function,
                                    arguments.value("kernel_name", ""),
                                    format("{}({})", function, text_of(arguments)),
                                    "",
                                    record.at("thread"),
                                    record.at("time")};
        ++calls_;
    } else if (record.contains("return")) {
        call_returns(record);
    } else if (record.contains("message")) {
        // The driver logs "function: code: reason".
        const std::string message = record.at("message");
        const size_t code = message.find("CUDA_ERROR_"), reason = message.find(": ", code);
        for (auto& [number, call] : open_) {
            if (call.thread == record.at("thread"))
                call.reason = reason == std::string::npos ? message : message.substr(reason + 2);
        }
    } else if (record.contains("module")) {
        if (!record.at("units").empty()) modules_.insert(record.at("units").get<std::vector<std::string>>());
    } else if (record.contains("timed")) {
        const auto call = open_.find(record.at("timed"));
        if (call == open_.end()) return;
        const double milliseconds = record.at("milliseconds");
        kernels_[call->second.kernel].milliseconds += milliseconds;
        add_to_timeline(call->second.kernel, 0, call->second.time, milliseconds * 1000);
        is_timed_ = true;
    } else if (record.contains("capture")) {
        if (!record.contains("problem")) ++captures_;
        if (record.contains("problem"))
            ++problems_["a launch was not captured: " + record.at("problem").get<std::string>()];
    }
}

void Summary::call_returns(const Json& record) {
    const auto entry = open_.extract(record.at("return").get<uint64_t>());
    if (!entry) return;
    const OpenCall& call = entry.mapped();
    const double microseconds = static_cast<double>(record.at("time").get<uint64_t>() - call.time) / 1000;
    const std::string result = text_of(record.at("result")), outputs = text_of(record.at("outputs"));
    std::string line =
        format("{} [{}] {} -> {}{}{} ({:.1f} us){}{}", entry.key(), call.thread, call.text, result,
               outputs.empty() ? "" : ", ", outputs, microseconds, call.reason.empty() ? "" : ": ", call.reason);
    std::ranges::replace(line, '\n', ' ');
    text_.write(printable(line) + "\n");
    add_to_timeline(call.kernel.empty() ? call.function : call.function + " " + call.kernel, call.thread, call.time,
                    microseconds);

    if (result == "CUDA_SUCCESS" && call.function.starts_with("cuLaunch") && !call.kernel.empty())
        ++kernels_[call.kernel].launches;
    // The runtime probes for functions, tables and a current context as a matter of course.
    const bool is_probe = call.function.starts_with("cuGetProcAddress") || call.function == "cuGetExportTable" ||
                          call.function.starts_with("cuCtxGetDevice") || result == "CUDA_ERROR_NOT_READY";
    const bool library_fails =
        (result.find("_STATUS_") != std::string::npos || result.starts_with("CUFFT_")) && !result.ends_with("_SUCCESS");
    if ((result.starts_with("CUDA_ERROR_") && !is_probe) || library_fails) call_fails(call, result);
}

void Summary::call_fails(const OpenCall& call, const std::string& result) {
    if (first_error_.empty())
        first_error_ = format("{} gave {}{}{}", call.function, result, call.reason.empty() ? "" : ": ", call.reason);
    const std::string refused = refused_kernel(call), kernel = call.kernel.empty() ? refused : call.kernel;
    const bool is_translation =
        result == "CUDA_ERROR_INVALID_PTX" || (result == "CUDA_ERROR_NOT_SUPPORTED" && !refused.empty());
    if (result == "CUDA_ERROR_NO_BINARY_FOR_GPU") {
        ++problems_[call.reason.empty() ? "a module has no code for this device" : call.reason];
    } else if (is_translation) {
        ++problems_[format("PTX cannot be translated: {}. Send us this dump: zluda report packs it", call.reason)];
        if (!kernel.empty()) failed_kernels_[kernel] = call.reason;
    } else if (result == "CUDA_ERROR_NOT_SUPPORTED") {
        ++problems_[format("{} is not supported: {}. See if the program can turn that feature off", call.function,
                           call.reason)];
    }
}

void Summary::add_to_timeline(const std::string& name, uint64_t thread, uint64_t start, double microseconds) {
    timeline_.write(format(",\n{{\"ph\":\"X\",\"name\":{},\"pid\":{},\"tid\":{},\"ts\":{:.3f},\"dur\":{:.3f}}}",
                           Json(name).dump(), process_, thread, static_cast<double>(start - start_) / 1000,
                           microseconds));
}

std::string Summary::kernel_table(size_t max_rows) const {
    std::vector<std::pair<std::string, KernelUse>> rows(kernels_.begin(), kernels_.end());
    std::ranges::sort(rows, std::greater(),
                      [](const auto& row) { return std::pair(row.second.milliseconds, row.second.launches); });
    std::string table = rows.empty() ? "" : format("{:>10} {:>12}  kernel\n", "launches", is_timed_ ? "ms" : "");
    for (const auto& [name, use] : std::span(rows).first(std::min(rows.size(), max_rows))) {
        table += format("{:>10} {:>12}  {}\n", use.launches, is_timed_ ? format("{:.3f}", use.milliseconds) : "",
                        max_rows == SIZE_MAX ? name : name.substr(0, 90));
    }
    return table;
}

std::string Summary::finish() {
    std::string text =
        format("{} (process {}): {}, {}, {}\n", program_, process_, counted(calls_, "call"),
               counted(kernels_.size(), "kernel"), counted(captures_, "captured launch", "captured launches"));
    const bool is_cut_short = fs::exists(folder_ / cut_short_file);
    if (is_cut_short) {
        text += "  The dump could not be written to its end, so later calls are missing.\n";
        open_.clear();
    }
    for (const auto& [number, call] : open_) {
        text_.write(printable(format("{} [{}] {} never returned\n", number, call.thread, call.text)));
        text += format("  The process ended inside {}\n", call.text);
    }
    if (!first_error_.empty()) text += format("  First error: {}\n", first_error_);
    std::vector<std::pair<std::string, uint64_t>> problems(problems_.begin(), problems_.end());
    std::ranges::sort(problems, std::greater(), [](const auto& problem) { return problem.second; });
    for (const auto& [problem, count] : std::span(problems).first(std::min(problems.size(), max_listed))) {
        text += format("  {} x {}\n", count, problem);
    }
    if (problems.size() > max_listed)
        text += format("  and {}: see calls.txt\n", counted(problems.size() - max_listed, "other problem"));
    if (open_.empty() && first_error_.empty() && !is_cut_short) text += "  No call failed.\n";
    if (is_timed_) text += kernel_table(max_listed);
    text = printable(text + format("  The log is {}\n", (folder_ / "calls.txt").string()));

    timeline_.write("]\n");
    timeline_.finish();
    text_.finish();
    save_failed_kernels(folder_, failed_kernels_, modules_);
    write_into_dump(folder_ / "kernels.txt", printable(kernel_table(SIZE_MAX)));
    write_into_dump(folder_ / summary_file, text);
    return text;
}

}  // namespace

std::string summarise(const std::string& folder, bool only_new) {
    const Progress progress("reading the dump");
    std::string text;
    for (const fs::path& process : process_folders(folder)) {
        if (only_new && (fs::exists(process / summary_file) || !fs::exists(process / calls_file))) continue;
        if (fs::exists(process / cut_short_file) && fs::is_empty(checked_file(process / calls_file))) {
            text += printable(format("{}: none of its log could be written\n", process.string()));
            continue;
        }
        Summary summary(process);
        summary.read_log();
        text += summary.finish();
    }
    return text;
}

}  // namespace zluda::dumper
