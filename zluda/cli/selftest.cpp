#include "support/format.h"
#include "support/os/file.h"
#include "support/os/program.h"
#include "zluda/cli/commands.h"
#include "zluda/cli/launcher.h"
#include "zluda/common/installation.h"
#include "zluda/common/progress.h"

namespace zluda::cli {

int selftest(const std::string& report_path) {
    // The report is written first, so that a bad path shows at once and a hung machine leaves the device's facts.
    std::string report = device_report();
    os::replace_file(report_path, printable(report + "\nThe self-test did not finish.\n"));
    print(printable(report));

    prefer_our_libraries();
    std::string output;
    int status = 0;
    {
        const Progress progress("checking the device's results");
        status = os::run_and_read({helper_program("zluda-conformance"), "[quick]"},
                                  [&](std::string_view text) { output += text; });
    }
    const std::string verdict =
        status == 0 ? "The self-test passed." : format("The self-test FAILED, with exit status {}.", status);
    os::replace_file(report_path, printable(format("{}\n{}\n{}\n", report, output, verdict)));
    print(printable(format("\n{} The report is in {}.\n", verdict, report_path)));
    return status == 0 ? 0 : 1;
}

}  // namespace zluda::cli
