// The threads that help a queue's own thread with a launch or a large copy.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace zluda::cpu {

/// Work that any number of threads can share.
class SharedWork {
public:
    explicit SharedWork(int priority) : priority_(priority) {}
    virtual ~SharedWork() = default;
    /// Returns when nothing is left to start. The owner is participant 0.
    virtual void take_part(uint32_t participant) noexcept = 0;

private:
    friend class ThreadPool;
    int priority_;
    uint32_t invitations_ = 0, joined_ = 0;
    std::atomic<uint32_t> helping_ = 0;
};

class ThreadPool {
public:
    /// `width` threads work on one job, counting its owner. They start when they are first needed.
    explicit ThreadPool(uint32_t width) : width_(width) {}
    ~ThreadPool();
    uint32_t width() const { return width_; }

    /// Up to `count` threads join the work when they are free.
    void invite(SharedWork& work, uint32_t count);
    /// Makes sure that `count` more threads join soon, even beyond the pool's width: those at work wait for them.
    void insist(SharedWork& work, uint32_t count);
    /// The owner has done its part. Waits for those that joined.
    void finish(SharedWork& work);

private:
    void offer(SharedWork& work, uint32_t count);
    bool start_thread();
    void serve();

    const uint32_t width_;
    std::mutex mutex_;
    std::condition_variable work_offered_, helper_left_;
    std::vector<SharedWork*> offers_;
    std::atomic<uint32_t> invitations_ = 0;
    std::vector<std::thread> threads_;
    uint32_t idle_ = 0;
    bool closing_ = false;
};

}  // namespace zluda::cpu
