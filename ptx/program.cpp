#include "ptx/program.h"

#include <algorithm>
#include <set>

#include "ptx/index/linked_units.h"
#include "ptx/index/scan.h"
#include "ptx/kernel_source.h"
#include "ptx/syntax/image_settings.h"
#include "ptx/syntax/parser.h"
#include "support/bits.h"
#include "support/wire.h"

namespace zluda::ptx {
namespace {

using ItemId = LinkedUnits::ItemId;

struct SavedIndex {
    static constexpr uint32_t current_version = 1;

    uint32_t version = current_version;
    std::vector<Item> items;
    std::vector<uint32_t> shared_bytes;  ///< of each kernel

    static auto fields(auto& self) { return std::tie(self.version, self.items, self.shared_bytes); }
};

bool is_function(const Item& item) { return item.symbol.kind == Symbol::Kind::function && item.symbol.defined; }
bool is_static_shared(const Item& item) { return item.symbol.space == Space::shared && item.symbol.defined; }

Variable::Space space_of(const Item& item) {
    if (item.symbol.opaque == Opaque::surface) return Variable::Space::surface_reference;
    if (item.symbol.opaque == Opaque::texture) return Variable::Space::texture_reference;
    if (item.symbol.opaque == Opaque::sampler) return Variable::Space::sampler;
    if (item.managed) return Variable::Space::managed;
    return item.symbol.space == Space::constant ? Variable::Space::constant : Variable::Space::global;
}

bool has_initial_bytes(const Item& item) { return item.has_initializer || item.symbol.opaque != Opaque::none; }

bool has_source_lines(std::string_view text) {
    return text.find(".loc\t") != std::string_view::npos || text.find(".loc ") != std::string_view::npos;
}

constexpr size_t max_common_variables = 4096;

bool has_much_to_share(const KernelSource& source) {
    size_t function_bytes = 0;
    for (const KernelSource::Part& part : std::span(source.parts).subspan(1)) function_bytes += part.text.size();
    return function_bytes > 256 << 10;
}

/// The signatures of the indirect calls in a function.
std::vector<Signature> prototypes_in(const Source& function) {
    constexpr std::string_view directive = ".callprototype";
    std::vector<Signature> signatures;
    if (function.text.find(directive) == std::string_view::npos) return signatures;
    for (Lexer lexer(function); !lexer.at(Token::Kind::end); lexer.take()) {
        if (lexer.at(directive)) signatures.push_back(parse_function_header(lexer).signature());
    }
    return signatures;
}

}  // namespace

struct Program::Index {
    LinkedUnits units;
    std::vector<KernelInfo> kernels;
    std::vector<Variable> variables;
    std::vector<ItemId> kernel_items, variable_items;
    std::unordered_map<std::string_view, size_t> kernel_named;
    std::unordered_map<ItemId, size_t> variable_of_item;
    Once found_pointed_to;
    std::set<ItemId> pointed_to;

    Index(std::vector<Unit> all, std::optional<std::vector<Item>> items) : units(std::move(all), std::move(items)) {
        for (ItemId id = 0; id < units.items().size(); ++id) {
            if (!units.is_chosen(id)) continue;
            const Symbol& symbol = item(id).symbol;
            if (symbol.kind == Symbol::Kind::kernel) add_kernel(id);
            if (symbol.kind == Symbol::Kind::variable && symbol.space != Space::shared) add_variable(id);
        }
    }

    const Item& item(ItemId id) const { return units.items()[id]; }

    void add_kernel(ItemId id) {
        const Item& kernel = item(id);
        if (!kernel_named.emplace(kernel.symbol.name, kernels.size()).second) return;
        KernelInfo info{.name = kernel.symbol.name,
                        .function_id = function_id(kernel.symbol.link_name),
                        .parameters = kernel.parameters,
                        .max_threads = kernel.max_threads,
                        .target = kernel.target};
        if (!info.parameters.empty())
            info.parameter_bytes = info.parameters.back().offset + info.parameters.back().bytes;
        std::copy_n(kernel.required_block.begin(), std::min<size_t>(kernel.required_block.size(), 3),
                    info.required_block);
        kernels.push_back(std::move(info));
        kernel_items.push_back(id);
    }

    void add_variable(ItemId id) {
        const Symbol& symbol = item(id).symbol;
        variable_of_item[id] = variables.size();
        variables.push_back({symbol.name, symbol.link_name, space_of(item(id)), symbol.bytes, symbol.alignment,
                             has_initial_bytes(item(id))});
        variable_items.push_back(id);
    }

    /// The kernel, then what it reaches through direct calls. `uses_of` gives the items that a function names.
    template <typename UsesOf>
    std::vector<ItemId> reached_from(ItemId kernel, UsesOf uses_of) const {
        std::vector<ItemId> reached{kernel};
        std::set<ItemId> seen{kernel};
        for (size_t next = 0; next < reached.size(); ++next) {
            if (next > 0 && !is_function(item(reached[next]))) continue;
            for (const ItemId used : uses_of(reached[next])) {
                if (seen.insert(used).second) reached.push_back(used);
            }
        }
        return reached;
    }

    void measure_shared_memory() {
        // Most modules declare shared memory inside kernels alone, and then no body is read again.
        std::set<char> initials;
        for (const Item& each : units.items()) {
            if (is_static_shared(each) || (is_function(each) && each.shared_bytes))
                initials.insert(each.symbol.name[0]);
        }
        for (const Item& each : units.items()) {
            if (!initials.empty() && is_function(each)) initials.insert(each.symbol.name[0]);
        }
        const std::string wanted(initials.begin(), initials.end());
        std::unordered_map<ItemId, std::vector<ItemId>> known_uses;
        const auto uses_of = [&](ItemId user) -> const std::vector<ItemId>& {
            const auto [uses, is_new] = known_uses.try_emplace(user);
            if (is_new && !wanted.empty()) {
                for (const auto& use : units.uses_in(item(user), wanted)) uses->second.push_back(use.item);
            }
            return uses->second;
        };
        for (size_t index = 0; index < kernels.size(); ++index) {
            uint64_t bytes = item(kernel_items[index]).shared_bytes;
            for (const ItemId id : reached_from(kernel_items[index], uses_of)) {
                const Item& used = item(id);
                if (is_static_shared(used)) bytes = align_up(bytes, used.symbol.alignment) + used.symbol.bytes;
                if (is_function(used)) bytes += used.shared_bytes;
            }
            kernels[index].static_shared_bytes = std::min<uint64_t>(bytes, UINT32_MAX);
        }
    }

    /// The functions whose address any part of the program takes: a pointer may come from another kernel.
    const std::set<ItemId>& functions_pointed_to() {
        found_pointed_to.run([this] {
            for (ItemId id = 0; id < units.items().size(); ++id) {
                const Item& user = item(id);
                if (!units.is_chosen(id)) continue;
                for (const auto& use : units.uses_in(user)) {
                    if (!is_function(item(use.item))) continue;
                    if (user.has_initializer || !is_called(units.source_of(user).text, use.name)) {
                        pointed_to.insert(use.item);
                    }
                }
            }
        });
        return pointed_to;
    }

    KernelSource gather(ItemId kernel) {
        KernelSource source;
        std::unordered_map<ItemId, uint32_t> part_of_item;
        std::vector<ItemId> to_read{kernel};
        std::set<uint32_t> units_with_lines;
        const auto part_of = [&](ItemId id) {
            const auto [part, is_new] = part_of_item.try_emplace(id, source.parts.size());
            if (is_new) source.parts.push_back({.symbol = item(id).symbol});
            return part->second;
        };
        while (!to_read.empty()) {
            const ItemId id = to_read.back();
            to_read.pop_back();
            const uint32_t part = part_of(id);
            if (!source.parts[part].text.empty()) continue;
            const Source text = units.source_of(item(id));
            std::vector<KernelSource::Reference> references;
            std::set<std::string_view> named;
            for (const auto& use : units.uses_in(item(id))) {
                if (named.insert(use.name).second) references.push_back({std::string(use.name), part_of(use.item)});
                if (is_function(item(use.item)) && may_be_in_call(text.text, use.name)) {
                    to_read.push_back(use.item);
                }
                if (item(use.item).has_initializer && may_be_in_call(text.text, use.name)) {
                    for (const auto& entry : units.uses_in(item(use.item))) {
                        if (!is_function(item(entry.item))) continue;
                        source.parts[part_of(entry.item)].indirect_target = true;
                        to_read.push_back(entry.item);
                    }
                }
            }
            for (const Signature& signature : prototypes_in(text)) {
                for (const ItemId target : functions_pointed_to()) {
                    if (item(target).symbol.signature != signature) continue;
                    source.parts[part_of(target)].indirect_target = true;
                    to_read.push_back(target);
                }
            }
            KernelSource::Part& filled = source.parts[part];
            filled.text = text.text;
            filled.file = text.file;
            filled.unit = item(id).unit;
            filled.line = text.line;
            filled.column = text.column;
            filled.references = std::move(references);
            if (!units_with_lines.contains(filled.unit) && has_source_lines(text.text))
                units_with_lines.insert(filled.unit);
        }
        for (const uint32_t unit : units_with_lines) {
            for (const auto& [number, name] : units.source_files(unit)) source.files.push_back({unit, number, name});
        }
        if (has_much_to_share(source) && variables.size() <= max_common_variables) {
            for (const Variable& variable : variables) source.variables.push_back(variable.link_name);
        }
        return source;
    }

    std::string initial_bytes(ItemId id, std::span<const uint64_t> addresses) const {
        const Item& variable = item(id);
        if (!has_initial_bytes(variable)) return {};
        Lexer lexer(units.source_of(variable));
        const auto address_of = [&](const Token& name) -> uint64_t {
            const auto found = units.find(variable, name.text);
            if (!found) lexer.fail_at(name, "'{}' is not declared", name.text);
            const Symbol& symbol = item(*found).symbol;
            if (symbol.kind != Symbol::Kind::variable) return function_id(symbol.link_name);
            const auto index = variable_of_item.find(*found);
            if (index == variable_of_item.end()) {
                lexer.fail_at(name, "'{}' is not defined in .global or .const space", name.text);
            }
            return addresses.empty() ? 0 : addresses[index->second];
        };
        const Declaration specifiers = parse_specifiers(lexer);
        for (;; lexer.expect(',')) {
            const Declaration declared = parse_declarator(lexer, specifiers);
            std::string bytes;
            if (declared.opaque != Opaque::none) {
                const bool is_set = lexer.accept('=');
                const uint64_t handle = unbound_handle(declared.opaque, is_set ? parse_image_settings(lexer) : 0);
                bytes.assign(reinterpret_cast<const char*>(&handle), sizeof handle);
            } else if (lexer.accept('=')) {
                bytes = parse_initializer(lexer, declared, address_of);
            }
            // The item's text ends with its own declarator.
            if (lexer.at(Token::Kind::end)) return bytes;
        }
    }
};

Program::Program(std::vector<Unit> units) : index_(std::make_unique<Index>(std::move(units), std::nullopt)) {
    index_->measure_shared_memory();
}

Program::Program(std::vector<Unit> units, std::string_view saved_index) {
    uint32_t version = 0;
    wire::Reader{saved_index}.get(version);
    if (version != SavedIndex::current_version) fail(Status::invalid_image, "the saved index has version {}", version);
    auto saved = wire::decode<SavedIndex>(saved_index);
    for (const Item& item : saved.items) {
        for (const bool* flag : {&item.symbol.defined, &item.managed, &item.has_initializer}) {
            if (*reinterpret_cast<const uint8_t*>(flag) > 1) fail(Status::invalid_image, "the saved index is damaged");
        }
    }
    index_ = std::make_unique<Index>(std::move(units), std::move(saved.items));
    if (saved.shared_bytes.size() != index_->kernels.size()) fail(Status::invalid_image, "the saved index is damaged");
    for (size_t index = 0; index < saved.shared_bytes.size(); ++index) {
        index_->kernels[index].static_shared_bytes = saved.shared_bytes[index];
    }
}

Program::~Program() = default;

std::string Program::saved_index() const {
    SavedIndex saved{.items = index_->units.items()};
    for (const KernelInfo& kernel : index_->kernels) saved.shared_bytes.push_back(kernel.static_shared_bytes);
    return wire::encode(saved);
}

std::span<const KernelInfo> Program::kernels() const { return index_->kernels; }
std::span<const Variable> Program::variables() const { return index_->variables; }

std::optional<size_t> Program::find_kernel(std::string_view name) const {
    const auto found = index_->kernel_named.find(name);
    return found == index_->kernel_named.end() ? std::nullopt : std::optional(found->second);
}

std::string Program::initial_bytes(size_t variable, std::span<const uint64_t> addresses) const {
    return index_->initial_bytes(index_->variable_items.at(variable), addresses);
}

std::string Program::source_of(size_t kernel) const {
    return wire::encode(index_->gather(index_->kernel_items.at(kernel)));
}

std::vector<std::string> Program::check() const {
    const Index& index = *index_;
    const std::vector<Item>& items = index.units.items();
    for (const ItemId variable : index.variable_items) index.initial_bytes(variable, {});

    Parser parser;
    std::vector<std::string> refusals(items.size());
    std::vector<std::vector<ItemId>> callees(items.size());
    for (ItemId id = 0; id < items.size(); ++id) {
        if (!items[id].symbol.defined || items[id].symbol.kind == Symbol::Kind::variable) continue;
        const Source source = index.units.source_of(items[id]);
        refusals[id] = parser
                           .parse(source,
                                  [&](std::string_view name) -> const Symbol* {
                                      const auto found = index.units.find(items[id], name);
                                      if (!found) return nullptr;
                                      if (is_function(items[*found]) && may_be_in_call(source.text, name))
                                          callees[id].push_back(*found);
                                      return &items[*found].symbol;
                                  })
                           .refusal;
    }

    std::vector<std::string> warnings;
    for (const ItemId kernel : index.kernel_items) {
        for (const ItemId id : index.reached_from(kernel, [&](ItemId user) -> auto& { return callees[user]; })) {
            if (refusals[id].empty()) continue;
            warnings.push_back(refusal_message(refusals[id], items[kernel].symbol.name));
            break;
        }
    }
    return warnings;
}

}  // namespace zluda::ptx
