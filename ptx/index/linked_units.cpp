#include "ptx/index/linked_units.h"

#include <charconv>
#include <unordered_set>

#include "ptx/index/scan.h"

namespace zluda::ptx {
namespace {

/// Compilers double backslashes, and write bytes outside ASCII in octal.
std::string unescaped(std::string_view text) {
    std::string plain;
    for (size_t at = 0; at < text.size(); ++at) {
        const std::string_view escaped = text[at] == '\\' ? text.substr(at + 1, 3) : "";
        if (escaped.size() == 3 && escaped.find_first_not_of("01234567") == std::string_view::npos) {
            plain += static_cast<char>((escaped[0] & 7) << 6 | (escaped[1] & 7) << 3 | (escaped[2] & 7));
            at += 3;
        } else {
            plain += text[at];
            at += escaped.starts_with('\\');
        }
    }
    return plain;
}

}  // namespace

LinkedUnits::LinkedUnits(std::vector<Unit> units, std::optional<std::vector<Item>> items) {
    for (Unit& unit : units) {
        if (unit.name.empty()) unit.name = "<ptx>";
        units_.emplace_back().unit = std::move(unit);
    }
    if (items) {
        items_ = std::move(*items);
    } else {
        for (uint32_t unit = 0; unit < units_.size(); ++unit) {
            outline_unit({text_of(unit), units_[unit].unit.name}, unit, items_);
        }
    }
    for (ItemId id = 0; id < items_.size(); ++id) declare(id);
    link();
}

std::string_view LinkedUnits::text_of(uint32_t unit) const {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    LoadedUnit& loaded = units_[unit];
    loaded.loaded.run([&] {
        loaded.text = loaded.unit.load_text();
        while (loaded.text.ends_with('\0')) loaded.text.pop_back();
        // A carriage return alone ends a line too.
        std::string& text = loaded.text;
        for (size_t at = 0; (at = text.find('\r', at)) != std::string::npos; ++at) {
            if (text[at + 1] != '\n') text[at] = '\n';
        }
    });
    return std::string_view(loaded.text).substr(loaded.text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

const std::map<uint32_t, std::string>& LinkedUnits::source_files(uint32_t unit) const {
    constexpr std::string_view directive = ".file";
    const std::string_view text = text_of(unit);
    units_[unit].listed_files.run([&] {
        const auto skip_blanks = [&](size_t at) { return std::min(text.find_first_not_of(" \t", at), text.size()); };
        for (size_t at = 0; (at = text.find(directive, at)) != std::string_view::npos;) {
            uint32_t number = 0;
            at = skip_blanks(at + directive.size());
            const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), number);
            // A folder may come before the name.
            std::string path;
            for (at = skip_blanks(end - text.data()); text.substr(at).starts_with('"');) {
                const size_t close = std::min(text.find_first_of("\"\n", at + 1), text.size());
                path += (path.empty() ? "" : "/") + unescaped(text.substr(at + 1, close - at - 1));
                at = skip_blanks(close + 1);
            }
            if (error == std::errc() && !path.empty()) units_[unit].source_files[number] = path;
        }
    });
    return units_[unit].source_files;
}

void LinkedUnits::fail_at(const Item& item, std::string_view message) const {
    fail(Status::invalid_ptx, "{}:{}:{}: '{}' {}", units_[item.unit].unit.name, item.line, item.column,
         item.symbol.name, message);
}

void LinkedUnits::declare(ItemId id) {
    const Item& item = items_[id];
    const Symbol& symbol = item.symbol;
    if (item.unit >= units_.size() || symbol.name.empty()) fail(Status::invalid_image, "the saved index is damaged");
    if (initials_.find(symbol.name[0]) == std::string::npos) initials_ += symbol.name[0];
    if (!item.owner.empty()) {
        if (!owned_.emplace(owned_name(item.owner, symbol.name) + format("@{}", item.unit), id).second) {
            fail_at(item, "is defined twice in this function");
        }
        return;
    }
    ItemId& known = units_[item.unit].names.try_emplace(symbol.name, id).first->second;
    if (known == id) return;
    const Item& earlier = items_[known];
    if (earlier.symbol.kind != symbol.kind)
        fail_at(item, format("was declared as something else on line {}", earlier.line));
    if (earlier.symbol.defined && symbol.defined) fail_at(item, format("was already defined on line {}", earlier.line));
    if (symbol.defined || !item.alias_of.empty()) known = id;
}

void LinkedUnits::link() {
    std::unordered_map<std::string_view, ItemId> exported;
    for (ItemId id = 0; id < items_.size(); ++id) {
        const Item& item = items_[id];
        ItemId definition = id;
        if (!item.alias_of.empty()) {
            auto& names = units_[item.unit].names;
            const auto target = names.find(item.alias_of);
            if (target == names.end()) fail_at(item, "is an alias of a function that is not declared");
            definition = names[item.symbol.name] = target->second;
        }
        if (!items_[definition].symbol.defined || item.linkage == Linkage::internal) continue;
        ItemId& known = exported.try_emplace(item.symbol.name, definition).first->second;
        // Of several .common variables, the largest stands.
        const bool is_larger = items_[known].linkage == Linkage::weak && item.symbol.bytes > items_[known].symbol.bytes;
        if (known == definition || (item.linkage == Linkage::weak && !is_larger)) continue;
        if (items_[known].linkage != Linkage::weak && !units_[item.unit].unit.overrides) {
            fail_at(item, format("is also defined in {}", units_[items_[known].unit].unit.name));
        }
        known = definition;
    }

    chosen_.resize(items_.size());
    for (LoadedUnit& unit : units_) {
        for (auto& [name, id] : unit.names) {
            const Item& item = items_[id];
            const auto definition = exported.find(name);
            if (definition != exported.end() && !(item.symbol.defined && item.linkage == Linkage::internal)) {
                if (items_[definition->second].symbol.kind != item.symbol.kind) {
                    fail_at(item, "is defined as something else in another unit");
                }
                id = definition->second;
            }
            chosen_[id] = items_[id].symbol.defined;
        }
    }
    for (const auto& [name, id] : owned_) chosen_[id] = true;

    std::unordered_set<std::string_view> taken;
    for (ItemId id = 0; id < items_.size(); ++id) {
        Item& item = items_[id];
        Symbol& symbol = item.symbol;
        symbol.link_name = item.owner.empty() ? symbol.name : owned_name(item.owner, symbol.name);
        if (item.linkage != Linkage::internal || !symbol.defined || units_.size() == 1) continue;
        if (exported.contains(symbol.name) || !taken.insert(symbol.name).second) {
            symbol.link_name += format("@{}", item.unit);
        }
    }
}

std::optional<LinkedUnits::ItemId> LinkedUnits::find(const Item& user, std::string_view name) const {
    if (!owned_.empty()) {
        const std::string_view function = user.owner.empty() ? user.symbol.name : user.owner;
        const auto found = owned_.find(owned_name(function, name) + format("@{}", user.unit));
        if (found != owned_.end()) return found->second;
    }
    const auto& names = units_[user.unit].names;
    const auto found = names.find(name);
    return found == names.end() ? std::nullopt : std::optional(found->second);
}

Source LinkedUnits::source_of(const Item& item) const {
    const std::string_view text = text_of(item.unit);
    if (item.begin > item.end || item.end > text.size()) fail(Status::invalid_image, "the saved index is damaged");
    return {text.substr(item.begin, item.end - item.begin), units_[item.unit].unit.name, item.line, item.column};
}

std::vector<LinkedUnits::Use> LinkedUnits::uses_in(const Item& user, std::string_view initials) const {
    std::vector<Use> uses;
    for_each_name(source_of(user).text, initials, [&](std::string_view name) {
        if (const auto item = find(user, name)) uses.push_back({name, *item});
    });
    return uses;
}

}  // namespace zluda::ptx
