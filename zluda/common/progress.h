#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace zluda {

/// While it lives, and from its third second on, a line on the terminal says what is going on and for how long.
/// It does nothing if stderr is not a terminal.
class Progress {
public:
    explicit Progress(std::string activity);
    ~Progress();

    void change(std::string activity);

private:
    void show();

    std::mutex mutex_;
    std::condition_variable finishing_;
    std::string activity_;
    bool finished_ = false;
    std::thread thread_;
};

}  // namespace zluda
