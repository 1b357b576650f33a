#include "zluda/driver/core/object.h"

#include <unordered_map>
#include <vector>

namespace zluda::driver {
namespace {

auto& published() {
    static auto& objects = *new std::unordered_map<uint64_t, std::shared_ptr<Object>>;
    return objects;
}

}  // namespace

uint64_t new_id() {
    // They look like aligned pointers, since programs tag and hash them as such.
    static uint64_t last = 0x2c0000000000;
    return last += 16;
}

void Object::publish() { published().emplace(id, shared_from_this()); }

// The entry leaves the table before the object ends, because its destructor may withdraw others.
void Object::withdraw() const { const auto entry = published().extract(id); }

bool Object::is_published() const { return published().contains(id); }

std::shared_ptr<Object> object_with_id(uint64_t id) {
    const auto found = published().find(id);
    return found == published().end() ? nullptr : found->second;
}

void withdraw_objects_of(const Context& context) {
    std::vector<std::shared_ptr<Object>> owned;
    for (const auto& [id, object] : published()) {
        if (object->context.get() == &context) owned.push_back(object);
    }
    for (const auto& object : owned) object->withdraw();
}

void reject_handle(CUresult code, const char* kind) {
    reject(code, format("the handle is not that of a live {}", kind));
}

}  // namespace zluda::driver
