#include "dumper/library/launches.h"

#include "dumper/library/capture.h"
#include "support/wildcard.h"

namespace zluda::dumper {
namespace {

thread_local LaunchWatch* current_watch = nullptr;

bool is_captured_to_graph(CUstream stream) {
    CUstreamCaptureStatus status{};
    return driver().cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

void put_kernel_name(Record& record, const void* function) {
    record.text("kernel_name", kernel_of(function)->name.c_str());
}

LaunchWatch::LaunchWatch(const LoggedCall& call, bool per_thread_stream)
    : call_(call.number()), per_thread_stream_(per_thread_stream) {
    current_watch = this;
}

LaunchWatch::~LaunchWatch() {
    if (started_) LoggedCall::observing([this] { driver().cuEventDestroy_v2(started_); });
}

void LaunchWatch::start(CUfunction function, const CUlaunchConfig& config, bool cooperative, void** arguments,
                        void** extra) {
    const CaptureSettings& settings = capture_settings();
    if (settings.pattern.empty() && !settings.time_kernels) return;
    stream_ = config.hStream || !per_thread_stream_ ? config.hStream : CU_STREAM_PER_THREAD;
    if (is_captured_to_graph(stream_)) return;

    const auto kernel = kernel_of(function);
    if (!settings.pattern.empty() && matches_wildcards("*" + settings.pattern + "*", kernel->name)) {
        capture_ = Capture::start(call_, {*kernel, function, config, cooperative, arguments, extra});
    }
    if (settings.time_kernels && driver().cuEventCreate(&started_, 0) == CUDA_SUCCESS) {
        // Asking for its occupancy has the kernel compiled, which is not to count as its time.
        int blocks = 0;
        const unsigned threads = config.blockDimX * config.blockDimY * config.blockDimZ;
        driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, config.sharedMemBytes);
        driver().cuEventRecord(started_, stream_);
    }
}

void LaunchWatch::finish() {
    if (!started_ && !capture_) return;
    LoggedCall::observing([this] {
        const Driver& d = driver();
        CUevent ended = nullptr;
        float milliseconds = 0;
        if (started_ && !d.cuEventCreate(&ended, 0) && !d.cuEventRecord(ended, stream_) &&
            !d.cuEventSynchronize(ended) && !d.cuEventElapsedTime(&milliseconds, started_, ended)) {
            Record record;
            record.number("timed", call_);
            record.real("milliseconds", milliseconds);
            write_to_log(record);
        }
        if (ended) d.cuEventDestroy_v2(ended);
        if (capture_) capture_->finish();
    });
}

void observe::cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                             unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,
                             void** arguments, void** extra) {
    current_watch->start(function, {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream}, false,
                         arguments, extra);
}

void observe::cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                        CUstream stream, void** arguments) {
    current_watch->start(function, {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream}, true,
                         arguments, nullptr);
}

void observe::cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) {
    if (!config) return;
    bool cooperative = false;
    for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->attrs ? config->numAttrs : 0)) {
        cooperative |= attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && attribute.value.cooperative;
    }
    current_watch->start(function, *config, cooperative, arguments, extra);
}

}  // namespace zluda::dumper
