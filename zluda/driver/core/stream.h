#pragma once

#include <deque>
#include <functional>

#include "zluda/driver/core/command.h"
#include "zluda/driver/core/context.h"
#include "zluda/driver/core/messages.h"

namespace zluda::driver {

class Capture;

/// A queue, with CUDA's rules for the default stream.
class Stream : public Object {
public:
    using Handle = CUstream;
    static constexpr const char* kind = "stream";
    enum class Role : uint8_t { ordinary, legacy, per_thread };

    static std::shared_ptr<Stream> open(Context& context, Role role, unsigned flags = 0, int priority = 0);
    Stream(Context& owner, Role its_role, unsigned its_flags, int its_priority);

    /// Records the command if the stream is being captured, and queues it otherwise.
    void submit(Command command);
    /// Queues the command.
    void execute(const Command& command);

    /// The queue, ordered after all that the default-stream rules put before new work.
    backend::Queue& begin_work();
    backend::Queue& queue() { return *queue_; }
    void wait_for(Stream& other);
    /// `function` runs without the lock, so it must own nothing that needs the lock to end.
    void call_host(std::function<void()> function);
    /// Likewise, with the fault that an earlier kernel of this stream has reported, or success.
    void call_program(std::function<void(CUresult)> function);
    /// For work whose course depends on results. When the stream gets here, a thread runs `body` under the lock, with a
    /// stream of its own that it may wait for. Later work waits for all of it.
    void drive_from_host(std::function<void(Stream&)> body);
    /// Keeps `resource` until the work queued so far is over, which the result tells.
    std::shared_ptr<backend::Event> keep(std::shared_ptr<const void> resource);
    /// An event that is reached when the work queued so far is over.
    std::shared_ptr<backend::Event> mark();

    void synchronize();
    bool query();

    /// For a kernel that is about to be launched.
    MessageBuffer& messages();
    /// Where the blocks of the next cooperative launch meet.
    Address fresh_grid_workspace();
    /// Shows what finished kernels printed, and lets go of what they used. True if the stream is retired and done.
    bool collect();
    bool is_finished();
    /// Ends the handle. The stream lasts until its work is over.
    void retire();
    /// For the end of its context.
    void close();

    bool is_blocking() const { return !(flags & CU_STREAM_NON_BLOCKING); }

    const Role role;
    const unsigned flags;
    int priority;
    LaunchAttributes attributes;

    std::weak_ptr<Event> last_record;  ///< while no work has followed it

    std::shared_ptr<Capture> capture;
    Dependencies capture_dependencies;  ///< of the next captured node

private:
    void apply_default_stream_rules();
    void queue_flush();
    void release_finished();

    std::unique_ptr<backend::Queue> queue_;
    std::unique_ptr<backend::Event> marker_;
    std::shared_ptr<MessageBuffer> messages_;
    std::unique_ptr<Buffer> grid_workspace_;
    std::deque<std::pair<std::shared_ptr<backend::Event>, std::shared_ptr<const void>>> kept_;
    bool retired_ = false, closed_ = false;

    // Counts of submissions, which tell whether one stream has already waited for all of another's.
    uint64_t submitted_ = 0;
    uint64_t legacy_waited_for_ = 0;  ///< of the legacy stream's
    uint64_t seen_by_legacy_ = 0;     ///< of this stream's
};

/// Resolves the null, legacy and per-thread handles too, and throws the fault of the stream's context.
std::shared_ptr<Stream> find_stream(CUstream handle);

/// True too if its queue has failed.
bool has_passed(backend::Event& event);

}  // namespace zluda::driver
