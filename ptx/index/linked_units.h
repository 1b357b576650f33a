// The items of a program's units, with each name resolved to its definition.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "ptx/index/outline.h"
#include "ptx/program.h"
#include "support/once.h"

namespace zluda::ptx {

/// Thread-safe.
class LinkedUnits {
public:
    using ItemId = uint32_t;

    struct Use {
        std::string_view name;
        ItemId item;
    };

    /// Without `items`, it loads and outlines the units.
    LinkedUnits(std::vector<Unit> units, std::optional<std::vector<Item>> items);

    const std::vector<Item>& items() const { return items_; }
    /// Whether this is the definition that the program uses for its name.
    bool is_chosen(ItemId id) const { return chosen_[id]; }
    /// What `name` means inside `user`: its definition, else a declaration.
    std::optional<ItemId> find(const Item& user, std::string_view name) const;

    Source source_of(const Item& item) const;
    /// The unit's .file directives, by number.
    const std::map<uint32_t, std::string>& source_files(uint32_t unit) const;
    /// Each mention of an item in the text of `user`. Locals that hide a module's name are taken for it.
    /// `initials` narrows the search to names that start with one of them.
    std::vector<Use> uses_in(const Item& user, std::string_view initials) const;
    std::vector<Use> uses_in(const Item& user) const { return uses_in(user, initials_); }

private:
    struct LoadedUnit {
        Unit unit;
        Once loaded, listed_files;
        std::string text;
        std::map<uint32_t, std::string> source_files;
        std::unordered_map<std::string_view, ItemId> names;
    };

    std::string_view text_of(uint32_t unit) const;
    void declare(ItemId id);
    void link();
    [[noreturn]] void fail_at(const Item& item, std::string_view message) const;

    mutable std::deque<LoadedUnit> units_;
    std::vector<Item> items_;
    std::vector<bool> chosen_;
    std::unordered_map<std::string, ItemId> owned_;
    std::string initials_;
};

}  // namespace zluda::ptx
