#include "dumper/library/library_calls.h"

#include <memory>

#include "dumper/library/call.h"

namespace zluda::dumper {
namespace {

void* enter(const char* function, const LoggedArgument* arguments, size_t count) {
    auto* call = new LoggedCall(function);
    for (const LoggedArgument& argument : std::span(arguments, count)) {
        switch (argument.kind) {
        case LoggedArgument::Kind::number: call->record().number(argument.name, argument.number); break;
        case LoggedArgument::Kind::real: call->record().real(argument.name, static_cast<float>(argument.real)); break;
        case LoggedArgument::Kind::address: call->record().address(argument.name, argument.number); break;
        }
    }
    call->enter();
    return call;
}

void leave(void* entered, int status, const char* status_name, const char* reason) {
    const std::unique_ptr<LoggedCall> call(static_cast<LoggedCall*>(entered));
    if (reason) log_message(reason);
    call->leave(status, status_name);
}

}  // namespace

const DumperTable& library_table() {
    static constexpr DumperTable table{enter, leave};
    return table;
}

}  // namespace zluda::dumper
