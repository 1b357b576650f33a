#include "ptx/index/outline.h"

#include <algorithm>
#include <charconv>

#include "ptx/device_abi.h"
#include "ptx/index/scan.h"
#include "ptx/syntax/constant.h"
#include "support/bits.h"

namespace zluda::ptx {
namespace {

class Outliner {
public:
    Outliner(const Source& source, uint32_t unit, std::vector<Item>& items)
        : source_(source), lexer_(source), unit_(unit), items_(items) {}

    void run() {
        if (!lexer_.accept(".version")) lexer_.fail_expected("'.version', with which PTX starts");
        lexer_.expect(Token::Kind::number, "a version");
        if (!lexer_.at(".target")) lexer_.fail_expected("'.target'");
        while (!lexer_.at(Token::Kind::end)) read_statement();
    }

private:
    void read_statement() {
        if (lexer_.accept(".target")) {
            read_target();
        } else if (lexer_.accept(".address_size")) {
            const Token size = lexer_.peek();
            if (parse_count(lexer_) != 64) lexer_.fail_at(size, "only 64-bit addresses are supported");
        } else if (lexer_.accept(".section")) {
            lexer_.take_with_modifiers();
            if (!lexer_.at('{')) lexer_.fail_expected("'{'");
            skip_block(lexer_);
        } else if (lexer_.accept(".alias")) {
            if (!lexer_.at(Token::Kind::name)) lexer_.fail_expected("a name");
            Item item = start_item(lexer_.peek(), Linkage::weak);
            item.symbol.kind = Symbol::Kind::function;
            item.symbol.name = lexer_.take().text;
            lexer_.expect(',');
            item.alias_of = lexer_.expect(Token::Kind::name, "a name").text;
            lexer_.expect(';');
            items_.push_back(std::move(item));
        } else if (!skip_annotation(lexer_) && !lexer_.accept(';')) {
            const Linkage linkage = read_linkage();
            if (lexer_.at(".entry") || lexer_.at(".func")) {
                read_function(linkage);
            } else if (lexer_.at(Token::Kind::directive)) {
                read_variables(lexer_, linkage, {});
            } else {
                lexer_.fail_expected("a function or a variable");
            }
        }
    }

    void read_target() {
        do {
            const Token token = lexer_.expect(Token::Kind::name, "a target");
            const std::string_view word = token.text;
            if (word.starts_with("sm_") || word.starts_with("compute_")) {
                const std::string_view number = word.substr(word.find('_') + 1);
                if (std::from_chars(number.data(), number.data() + number.size(), target_).ec == std::errc()) continue;
            }
            if (word != "debug" && word != "map_f64_to_f32" && word != "texmode_unified" &&
                word != "texmode_independent") {
                lexer_.fail_at(token, "unknown target '{}'", word);
            }
        } while (lexer_.accept(','));
    }

    Linkage read_linkage() {
        if (lexer_.accept(".visible")) return Linkage::visible;
        if (lexer_.accept(".weak") || lexer_.accept(".common")) return Linkage::weak;
        return lexer_.accept(".extern") ? Linkage::external : Linkage::internal;
    }

    Item start_item(const Token& first, Linkage linkage) const {
        constexpr size_t longest_line = 4096;  // keeps a module on one line linear; columns beyond it are relative
        Item item{.linkage = linkage, .unit = unit_, .begin = offset_of(&first.text.front()), .line = first.line};
        const std::string_view before = source_.text.substr(0, item.begin);
        const std::string_view near = before.substr(before.size() - std::min(before.size(), longest_line));
        item.column = near.size() - near.rfind('\n');
        return item;
    }

    uint64_t offset_of(const char* character) const { return character - source_.text.data(); }

    void read_function(Linkage linkage) {
        Item item = start_item(lexer_.peek(), linkage);
        const FunctionHeader header = parse_function_header(lexer_);
        item.symbol.name = header.name.text;
        item.symbol.kind = header.is_kernel ? Symbol::Kind::kernel : Symbol::Kind::function;
        if (header.is_kernel) {
            describe_kernel(header, item);
        } else {
            item.symbol.signature = header.signature();
        }
        if (lexer_.at('{')) {
            const Token brace = lexer_.peek();
            const Block body = skip_block(lexer_);
            item.symbol.defined = true;
            item.end = offset_of(body.end);
            read_inner_variables(brace, body, item);
        } else if (!lexer_.accept(';') && !lexer_.at(Token::Kind::directive)) {
            lexer_.fail_expected("'{' or ';'");
        }
        items_.push_back(std::move(item));
    }

    void describe_kernel(const FunctionHeader& header, Item& item) const {
        const std::vector<uint64_t> offsets = parameter_offsets(header);
        if (offsets.back() > max_parameter_bytes) {
            lexer_.fail_at(header.name, "the kernel's parameters take {} bytes, and the limit is {}", offsets.back(),
                           max_parameter_bytes);
        }
        for (size_t index = 0; index < header.parameters.size(); ++index) {
            const Declaration& parameter = header.parameters[index];
            if (parameter.space != Space::param) lexer_.fail_at(parameter.name, "a kernel's parameter must be .param");
            item.parameters.push_back({uint32_t(offsets[index]), uint32_t(parameter.bytes())});
        }
        item.max_threads = header.max_threads;
        item.required_block.assign(std::begin(header.required_block), std::end(header.required_block));
        item.target = target_;
    }

    void read_inner_variables(const Token& brace, const Block& body, Item& function) {
        if (body.declarations.empty()) return;
        Lexer lexer({source_.text.substr(0, offset_of(body.end)), source_.file});
        const char* counted = brace.text.data();
        uint32_t line = brace.line;
        for (const char* start : body.declarations) {
            line += std::count(counted, start, '\n');
            counted = start;
            lexer.skip_to(start, line - lexer.peek().line);
            if (!lexer.at(".shared")) {
                if (lexer.at(".global") || lexer.at(".const"))
                    read_variables(lexer, Linkage::internal, function.symbol.name);
                continue;
            }
            const Declaration specifiers = parse_specifiers(lexer);
            do {
                const Declaration variable = parse_declarator(lexer, specifiers);
                function.shared_bytes = align_up(function.shared_bytes, variable.alignment) + variable.bytes();
            } while (lexer.accept(','));
        }
    }

    void read_variables(Lexer& lexer, Linkage linkage, std::string_view owner) {
        const Token first = lexer.peek();
        const Declaration specifiers = parse_specifiers(lexer);
        if (specifiers.space == Space::reg || specifiers.space == Space::param || specifiers.space == Space::local) {
            lexer.fail_at(first, "a variable at module scope must be .global, .const or .shared");
        }
        do {
            const Declaration variable = parse_declarator(lexer, specifiers);
            Item item = start_item(first, linkage);
            item.owner = owner;
            item.managed = variable.managed;
            item.symbol = {.name = std::string(variable.name.text),
                           .defined = linkage != Linkage::external,
                           .space = variable.space,
                           .opaque = variable.opaque,
                           .element_bytes = bytes_of(variable.type) * variable.vector,
                           .alignment = variable.alignment,
                           .bytes = variable.bytes()};
            if (lexer.accept('=')) skip_initializer(lexer, variable, item);
            item.end = offset_of(lexer.taken_end());
            add_variable(std::move(item), variable);
        } while (lexer.accept(','));
        lexer.expect(';');
    }

    void add_variable(Item item, const Declaration& variable) {
        constexpr uint32_t longest_range = 1 << 16;
        if (!variable.range) return items_.push_back(std::move(item));
        if (*variable.range > longest_range || item.has_initializer) {
            lexer_.fail_at(variable.name, "a range of variables has at most {} names and no initializer",
                           longest_range);
        }
        for (uint32_t index = 0; index < *variable.range; ++index) {
            items_.emplace_back(item).symbol.name += std::to_string(index);
        }
    }

    static void skip_initializer(Lexer& lexer, const Declaration& variable, Item& item) {
        if (variable.space == Space::shared || !item.symbol.defined) {
            lexer.fail_at(variable.name, "'{}' cannot have an initializer", variable.name.text);
        }
        item.has_initializer = true;
        if (lexer.at('{') && !variable.is_unsized()) {
            skip_block(lexer);
            return;
        }
        const uint64_t bytes = parse_initializer(lexer, variable, [](const Token&) { return 0; }).size();
        if (!variable.is_unsized()) return;
        Declaration row = variable;
        row.dimensions[0] = 1;
        item.symbol.bytes = align_up(bytes, row.bytes());
    }

    Source source_;
    Lexer lexer_;
    uint32_t unit_;
    uint32_t target_ = 0;
    std::vector<Item>& items_;
};

}  // namespace

void outline_unit(const Source& source, uint32_t unit, std::vector<Item>& items) {
    Outliner(source, unit, items).run();
}

std::string owned_name(std::string_view owner, std::string_view name) { return format("{}::{}", owner, name); }

}  // namespace zluda::ptx
