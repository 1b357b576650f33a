#include "cpu_backend/runtime/thread_pool.h"

#include <algorithm>

#include "cpu_backend/runtime/block_runner.h"
#include "cpu_backend/runtime/spin.h"
#include "cpu_backend/runtime/system.h"

namespace zluda::cpu {
namespace {

/// How many blocks beyond the pool's width can wait for each other.
constexpr uint32_t max_extra_threads = 1024;

}  // namespace

ThreadPool::~ThreadPool() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    work_offered_.notify_all();
    for (std::thread& thread : threads_) thread.join();
}

bool ThreadPool::start_thread() {
    try {
        threads_.emplace_back(&ThreadPool::serve, this);
    } catch (const std::exception&) {
        return false;  // The work is done by fewer threads.
    }
    ++idle_;
    return true;
}

void ThreadPool::offer(SharedWork& work, uint32_t count) {
    if (count <= work.invitations_) return;
    if (work.invitations_ == 0) {
        const auto later = [&](const SharedWork* other) { return other->priority_ > work.priority_; };
        offers_.insert(std::ranges::find_if(offers_, later), &work);
    }
    for (; work.invitations_ < count; ++work.invitations_) {
        ++invitations_;
        work_offered_.notify_one();
    }
}

void ThreadPool::invite(SharedWork& work, uint32_t count) {
    count = std::min(count, width_ - 1);
    if (count == 0) return;
    const std::lock_guard lock(mutex_);
    while (threads_.size() < width_ - 1 && idle_ < invitations_ + count && start_thread()) {
    }
    offer(work, count);
}

void ThreadPool::insist(SharedWork& work, uint32_t count) {
    const std::lock_guard lock(mutex_);
    offer(work, count);
    while (idle_ < invitations_ && threads_.size() < width_ * 4 + max_extra_threads && start_thread()) {
    }
}

void ThreadPool::finish(SharedWork& work) {
    spin_until([&] { return work.helping_ == 0; });
    std::unique_lock lock(mutex_);
    // A helper that stalls may invite again, so the offer is withdrawn last.
    helper_left_.wait(lock, [&] { return work.helping_ == 0; });
    std::erase(offers_, &work);
    invitations_ -= work.invitations_;
}

void ThreadPool::serve() {
    system::prepare_thread("zluda worker");
    const BlockRunner::ThreadScope scope;
    for (;;) {
        spin_until([this] { return invitations_ > 0; });
        std::unique_lock lock(mutex_);
        work_offered_.wait(lock, [this] { return closing_ || !offers_.empty(); });
        if (closing_) return;
        SharedWork& work = *offers_.front();
        if (--work.invitations_ == 0) offers_.erase(offers_.begin());
        --invitations_;
        --idle_;
        ++work.helping_;
        const uint32_t participant = ++work.joined_;
        lock.unlock();
        work.take_part(participant);
        lock.lock();
        ++idle_;
        if (--work.helping_ == 0) helper_left_.notify_all();
    }
}

}  // namespace zluda::cpu
