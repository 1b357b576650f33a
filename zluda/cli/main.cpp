#include <CLI/CLI.hpp>
#include <cstdlib>
#include <span>

#include "dumper/tools/tools.h"
#include "support/error.h"
#include "support/log.h"
#include "support/os/environment.h"
#include "zluda/cli/commands.h"

namespace {

using namespace zluda;

/// An option that only sets a variable, which the libraries read with or without this command.
struct Setting {
    const char *option, *variable, *value, *help;
};

constexpr Setting driver_settings[] = {
    {"--backend", "ZLUDA_BACKEND", "cpu|hip|ze", "Use this back end, or fail"},
    {"--cpu-threads", "ZLUDA_CPU_THREADS", "COUNT", "Threads of the CPU device"},
    {"--cpu-memory", "ZLUDA_CPU_MEMORY", "SIZE", "Memory of the CPU device, such as 8G"},
    {"--cpu-devices", "ZLUDA_CPU_DEVICES", "COUNT", "Split the CPU into several devices"},
    {"--cpu-path", "ZLUDA_CPU_PATH", "auto|vector|scalar", "The form of the CPU's code"},
    {"--compute-capability", "ZLUDA_COMPUTE_CAPABILITY", "X.Y", "Report this in place of 8.0"},
    {"--log", "ZLUDA_LOG", "TOPICS", "Print errors, compile, remarks or all"},
};

constexpr Setting kernel_bug_settings[] = {
    {"--check", "ZLUDA_CHECK", "KINDS", "Find bugs in kernels, on the CPU: memory, race, init, sync or all"},
    {"--debug", "ZLUDA_DEBUG", nullptr, "Let gdb stop and step in kernels, on the CPU"},
};

constexpr Setting dump_settings[] = {
    {"--dump", "ZLUDA_DUMP", "FOLDER", "Log every call there, and say at the end what went wrong"},
    {"--dump-driver", "ZLUDA_DUMP_DRIVER", "FILE", "Dump this driver, such as NVIDIA's, in place of ours"},
    {"--capture", "ZLUDA_CAPTURE", "PATTERN", "Record launches of kernels whose names hold this, with their memory"},
    {"--capture-limit", "ZLUDA_CAPTURE_LIMIT", "SIZE", "Record at most so much memory; 1G by default"},
    {"--time-kernels", "ZLUDA_TIME_KERNELS", nullptr, "Wait for each launch, and log its time"},
};

void add_settings(CLI::App& command, std::span<const Setting> settings = driver_settings) {
    for (const Setting& setting : settings) {
        const auto set = [&setting](const std::string& value) { os::set_variable(setting.variable, value); };
        const std::string help = format("{} ({})", setting.help, setting.variable);
        if (setting.value) {
            command.add_option_function<std::string>(setting.option, set, help)->type_name(setting.value);
        } else {
            command.add_flag_callback(setting.option, [set] { set("1"); }, help);
        }
    }
}

void add_dump_commands(CLI::App& app, int& status) {
    static dumper::ReplayOptions options;
    static std::string archive = "zluda-report.tar.gz";
    static bool with_memory = false;
    const auto add = [&](const char* name, const char* help) -> CLI::App& {
        CLI::App& command = *app.add_subcommand(name, help);
        command.add_option("dump", options.folder, "The dump's folder")->required()->type_name("FOLDER");
        return command;
    };

    add("summary", "Say what went wrong in a dump, and write its log as text").callback([] {
        cli::print(dumper::summarise(options.folder, false));
    });

    CLI::App& replay = add("replay", "Run a dump's captured launches, and report the first difference");
    add_settings(replay);
    replay.add_option("--tolerance", options.tolerance, "Let floats differ by this share")
        ->check(CLI::Range(0.0, 1e9).description(""));
    replay.add_option("--compare", options.compared_backend, "Compare with this back end, not with the record")
        ->type_name("cpu|hip|ze");
    replay.add_option("--results-out", options.results_out)->group("");
    replay.callback([&status] {
        const dumper::ReplayResult result = dumper::replay(options);
        cli::print(printable(result.text));
        status = result.matches ? 0 : 1;
    });

    CLI::App& report = add("report", "Pack a dump into one archive for a bug report");
    report.add_option("-o,--output", archive, "The archive (default: zluda-report.tar.gz)")->type_name("FILE");
    report.add_flag("--with-memory", with_memory, "Include captured launches, which hold the program's data");
    report.callback(
        [] { cli::print(printable(dumper::pack_report(options.folder, archive, with_memory, cli::device_report()))); });
}

int dispatch(int count, char** arguments) {
    CLI::App app("Runs CUDA programs on AMD GPUs, on Intel GPUs and on CPUs.", "zluda");
    app.set_version_flag("--version", "zluda " ZLUDA_VERSION);
    app.require_subcommand(0, 1);
    int status = 0;

    std::vector<std::string> command;
    CLI::App& run = *app.add_subcommand("run", "Run a program with this driver in place of NVIDIA's");
    add_settings(run);
    add_settings(run, kernel_bug_settings);
    add_settings(run, dump_settings);
    run.footer("The program and its arguments follow the options: zluda run [OPTIONS] [--] PROGRAM [ARGUMENTS...]");

    CLI::App& info = *app.add_subcommand("info", "List the devices, and say why others are missing");
    add_settings(info);
    info.callback([&] { status = cli::info(); });

    cli::CompileOptions options{.target = "cpu", .emit = "code"};
    CLI::App& compile = *app.add_subcommand("compile", "Translate the kernels of a PTX file or a fat binary");
    compile.add_option("file", options.input, "The input")->required()->type_name("FILE");
    compile.add_option("-o,--output", options.output, "The output; - is stdout")->required()->type_name("FILE");
    compile.add_option("--target", options.target, "What to translate for (default: cpu)")
        ->type_name("cpu|gfxNNN|spirv");
    compile.add_option("--emit", options.emit, "What to write (default: code)")
        ->check(CLI::IsMember({"code", "llvm", "asm"}));
    compile.add_option("--kernel", options.kernels, "Only this kernel; may be repeated")
        ->type_name("NAME")
        ->allow_extra_args(false);
    compile
        .add_option("--block", options.block, "Specialise on this block shape, as the driver does for a busy kernel")
        ->type_name("X[,Y[,Z]]");
    compile.add_flag("--remarks", options.remarks, "Say why code may be slow");
    compile.callback([&] { status = cli::compile(options); });

    std::vector<std::string> paths;
    bool json = false;
    CLI::App& check = *app.add_subcommand("check", "Say whether programs and libraries will run, without running them");
    check.add_option("paths", paths, "Executables, libraries, PTX, wheels, or folders of them")
        ->required()
        ->type_name("PATH");
    check.add_flag("--json", json, "Answer in JSON");
    check.callback([&] { status = cli::check(paths, json); });

    cli::PrecompileOptions wanted;
    CLI::App& precompile = *app.add_subcommand("precompile", "Fill the cache for programs, or for what a dump used");
    precompile.add_option("paths", wanted.paths, "Executables, libraries, PTX, folders of them, or dumps")
        ->required()
        ->type_name("PATH");
    precompile.add_option("--kernel", wanted.pattern, "Only kernels whose names hold this")->type_name("PATTERN");
    precompile.add_option("-j,--jobs", wanted.jobs, "Compile so many at once (default: one for each core)")
        ->check(CLI::Range(1, 4096).description(""))
        ->type_name("COUNT");
    add_settings(precompile);
    precompile.callback([&] { status = cli::precompile(wanted); });

    add_dump_commands(app, status);

    bool clear = false;
    CLI::App& cache = *app.add_subcommand("cache", "Show the cache of compiled kernels");
    cache.add_flag("--clear", clear, "Empty it");
    std::string trimmed_size;
    const CLI::Option* trim =
        cache.add_option("--trim", trimmed_size, "Remove the entries that were used longest ago, down to this size")
            ->type_name("SIZE")
            ->excludes("--clear");
    cache.callback([&] {
        status = clear ? cli::clear_cache() : *trim ? cli::trim_cache(trimmed_size) : cli::show_cache();
    });

    std::string report = "zluda-selftest.txt";
    CLI::App& selftest = *app.add_subcommand("selftest", "Check results on your device, and write a report for a bug");
    add_settings(selftest);
    selftest.add_option("-o,--output", report, "The report (default: zluda-selftest.txt)")->type_name("FILE");
    selftest.callback([&] { status = cli::selftest(report); });

    // The parser never sees the program's own arguments, which it would split or take as ours.
    int own_count = count;
    if (count > 1 && std::string_view(arguments[1]) == "run") {
        own_count = 2;
        while (own_count < count && arguments[own_count][0] == '-' && std::string_view(arguments[own_count]) != "--") {
            const CLI::Option* option = run.get_option_no_throw(arguments[own_count++]);
            if (option && option->get_items_expected() > 0 && own_count < count) ++own_count;
        }
        command.assign(arguments + own_count, arguments + count);
        if (!command.empty() && command[0] == "--") command.erase(command.begin());
    }
    run.callback([&] {
        if (command.empty()) throw CLI::RequiredError("A program");
        status = cli::run(command);
    });

    try {
        app.parse(own_count, arguments);
        if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
    } catch (const CLI::ParseError& error) {
        if (error.get_exit_code() == 0) return app.exit(error);
        tell_user(format("{}\nRun zluda --help for the usage.", error.what()));
        return 2;
    }
    return status;
}

}  // namespace

int main(int count, char** arguments) {
    try {
        std::vector<std::string> texts = os::start_program(count, arguments);
        std::vector<char*> pointers;
        pointers.reserve(texts.size());
        for (std::string& text : texts) pointers.push_back(text.data());
        return dispatch(pointers.size(), pointers.data());
    } catch (const std::exception& error) {
        tell_user(error.what());
        return 1;
    }
}
