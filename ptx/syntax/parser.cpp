#include "ptx/syntax/parser.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <map>

#include "ptx/syntax/checker.h"
#include "ptx/syntax/scopes.h"
#include "ptx/syntax/special_registers.h"
#include "ptx/syntax/table.h"

namespace zluda::ptx {
namespace {

using Kind = Operand::Kind;

constexpr size_t max_registers = 1 << 24;
constexpr size_t max_variables = 1 << 20;
constexpr size_t max_elements = 1 << 14;
constexpr int max_operand_nesting = 3;
constexpr uint32_t max_block_nesting = 1000;
/// A GPU has 512 KiB for each thread.
constexpr uint64_t max_local_bytes = 16 << 20;
constexpr uint32_t max_inlining_depth = 200;

class FunctionParser {
public:
    FunctionParser(const Source& source, const SymbolLookup& lookup, Spellings& spellings)
        : lexer_(source), lookup_(lookup), spellings_(spellings) {
        function_.source = source;
    }

    Function run() {
        function_.header = parse_function_header(lexer_);
        const FunctionHeader& header = function_.header;
        if (header.cluster_blocks > 1) refuse(header.name, "clusters of more than one block are not supported");
        open_block();
        for (const Declaration& each : header.results) function_.results.push_back(declare_parameter(each));
        for (const Declaration& each : header.parameters) function_.parameters.push_back(declare_parameter(each));
        lexer_.expect('{');
        open_block();
        while (scopes_.depth() > 1) parse_statement();
        if (!label_uses_.empty()) {
            const LabelUse& use = label_uses_.front();
            lexer_.fail_at(use.place, "'{}' is not declared", use.name);
        }
        check_function(function_);
        return std::move(function_);
    }

private:
    /// A label may be used before it is declared, so uses are resolved when their block ends.
    struct LabelUse {
        Token place;
        std::string_view name;
        uint32_t operand = 0;
    };

    void refuse(const Token& token, std::string_view reason) {
        if (!function_.refusal.empty()) return;
        function_.refusal = format("{}: {}", function_.source.position_of(token.text), reason);
    }

    void open_block() {
        if (scopes_.depth() > max_block_nesting)
            lexer_.fail_at(lexer_.peek(), "blocks are nested more than {} deep", max_block_nesting);
        scopes_.open();
        first_label_uses_.push_back(label_uses_.size());
    }

    void close_block() {
        const auto resolve = [this](const LabelUse& use) {
            const auto binding = scopes_.find(use.name);
            if (!binding || binding->kind != Kind::label || binding->depth != scopes_.depth()) return false;
            function_.operands[use.operand].index = binding->index;
            return true;
        };
        const auto first = label_uses_.begin() + first_label_uses_.back();
        label_uses_.erase(std::remove_if(first, label_uses_.end(), resolve), label_uses_.end());
        first_label_uses_.pop_back();
        scopes_.close();
    }

    void bind(const Token& name, Scopes::Binding binding) {
        if (!scopes_.declare(name.text, binding)) lexer_.fail_at(name, "'{}' is declared twice", name.text);
    }

    Operand declare(const Declaration& declaration) {
        const size_t names = declaration.range.value_or(1);
        const bool is_register = declaration.space == Space::reg;
        const uint32_t first = is_register ? function_.registers.size() : function_.variables.size();
        const uint32_t vector = is_register ? declaration.vector : 1;
        const size_t most = is_register ? max_registers : max_variables;
        if (first + names * vector > most) {
            lexer_.fail_at(declaration.name, "a function has at most {} {}", most,
                           is_register ? "registers" : "variables");
        }
        if (declaration.space == Space::local) {
            local_bytes_ += names * declaration.bytes();
            if (local_bytes_ > max_local_bytes) {
                lexer_.fail_at(declaration.name, "the function has {} bytes of local memory, and the limit is {}",
                               local_bytes_, max_local_bytes);
            }
        }
        if (is_register) {
            function_.registers.resize(first + names * vector, declaration.type);
        } else {
            function_.variables.resize(first + names, declaration);
        }
        const Kind kind = is_register ? Kind::reg : Kind::variable;
        if (names > 0) bind(declaration.name, {kind, first, vector, declaration.range.value_or(0)});
        return {.kind = kind, .type = declaration.type, .index = first};
    }

    Operand declare_parameter(const Declaration& declaration) {
        const Operand first = declare(declaration);
        return first.is(Kind::reg) && declaration.vector > 1 ? vector_from(first, declaration.vector) : first;
    }

    void parse_statement() {
        if (lexer_.at(Token::Kind::name) || lexer_.at('@')) {
            parse_instruction_or_label();
        } else if (lexer_.accept('{')) {
            open_block();
        } else if (lexer_.accept('}')) {
            close_block();
        } else if (lexer_.accept(".loc")) {
            note_location(parse_location(lexer_));
        } else if (lexer_.at(Token::Kind::directive)) {
            if (!skip_annotation(lexer_)) parse_declarations();
        } else if (!lexer_.accept(';')) {
            lexer_.fail_expected("an instruction");
        }
    }

    void note_location(const Location& location) {
        const auto [file, line, column] = location.place;
        // Line 0 is code that the compiler made up, which stays with the line before.
        if (line == 0) return;
        SourceLine added{static_cast<uint32_t>(function_.instructions.size()), file, line, column};
        uint32_t depth = 0;
        const auto caller = location.inlined_at ? places_.find(*location.inlined_at) : places_.end();
        if (caller != places_.end() && caller->second.depth < max_inlining_depth) {
            added.caller = caller->second.index;
            depth = caller->second.depth + 1;
        }
        places_[location.place] = {static_cast<uint32_t>(function_.source_lines.size()), depth};
        function_.source_lines.push_back(added);
    }

    void parse_declarations() {
        lexer_.accept(".extern");
        const Declaration specifiers = parse_specifiers(lexer_);
        do {
            const Declaration declaration = parse_declarator(lexer_, specifiers);
            if (declaration.space != Space::global && declaration.space != Space::constant) {
                declare(declaration);
            } else if (lexer_.accept('=')) {  // the index has made it a symbol
                parse_initializer(lexer_, declaration, [](const Token&) { return 0; });
            }
        } while (lexer_.accept(','));
        lexer_.expect(';');
    }

    void parse_label(const Token& name) {
        Label label{.instruction = static_cast<uint32_t>(function_.instructions.size())};
        if (lexer_.at(".callprototype")) {
            label.kind = Label::Kind::prototype;
            label.prototype = function_.prototypes.size();
            function_.prototypes.push_back(parse_function_header(lexer_).signature());
            lexer_.expect(';');
        } else if (lexer_.at(".branchtargets") || lexer_.at(".calltargets")) {
            const bool calls = lexer_.take().text == ".calltargets";
            label.kind = calls ? Label::Kind::call_targets : Label::Kind::branch_targets;
            label.first_target = function_.operands.size();
            do parse_target(calls);
            while (lexer_.accept(','));
            label.target_count = function_.operands.size() - label.first_target;
            lexer_.expect(';');
        }
        bind(name, {Kind::label, static_cast<uint32_t>(function_.labels.size())});
        function_.labels.push_back(label);
    }

    void parse_target(bool is_function) {
        const Token name = lexer_.expect(Token::Kind::name, "a name");
        if (!is_function && lexer_.accept('<')) return parse_range_of_labels(name);
        if (!is_function) return append(label_operand(name));
        const Symbol* symbol = lookup_(name.text);
        if (!symbol || symbol->kind != Symbol::Kind::function)
            lexer_.fail_at(name, "'{}' is not a function", name.text);
        append(symbol_operand(name, *symbol));
    }

    /// name<3> stands for name0, name1 and name2.
    void parse_range_of_labels(const Token& stem) {
        const uint64_t count = parse_count(lexer_, max_elements);
        if (count == 0 || numbered_labels_.size() + count > max_variables)
            lexer_.fail_at(stem, "a function's ranges of labels have from 1 to {} names", max_variables);
        lexer_.expect('>');
        for (uint64_t number = 0; number < count; ++number)
            append(label_operand(stem, numbered_labels_.emplace_back(format("{}{}", stem.text, number))));
    }

    void parse_instruction_or_label() {
        Instruction instruction;
        if (lexer_.accept('@')) {
            instruction.guard_negated = lexer_.accept('!');
            const Token name = lexer_.expect(Token::Kind::name, "a predicate");
            const auto binding = scopes_.find(name.text);
            if (!binding || binding->kind != Kind::reg || function_.registers[binding->index] != Type::pred) {
                lexer_.fail_at(name, "'{}' is not a predicate register", name.text);
            }
            instruction.guard = binding->index;
            if (!lexer_.at(Token::Kind::name)) lexer_.fail_expected("an instruction");
        }
        const Token word = lexer_.take_with_modifiers();
        if (instruction.guard == Instruction::unguarded && lexer_.accept(':')) return parse_label(word);

        instruction.offset = word.text.data() - function_.source.text.data();
        instruction.line = word.line;
        instruction.spelling = &spellings_.find(word.text);
        if (instruction.spelling->forms.empty()) lexer_.fail_at(word, "{}", instruction.spelling->problem);
        takes_labels_ = instruction.spelling->takes_labels;
        takes_lists_ = instruction.spelling->opcode == "call";
        const Operand all = lexer_.at(';') ? Operand{} : parse_elements(Kind::list, 0);
        instruction.first_operand = all.index;
        instruction.operand_count = all.count;
        lexer_.expect(';');
        function_.instructions.push_back(instruction);
    }

    void append(Operand operand) {
        if (operand.is(Kind::label)) {
            label_uses_.emplace_back(label_names_[operand.index]).operand = function_.operands.size();
        }
        function_.operands.push_back(operand);
    }

    /// Moves the pending operands from `first` on into the function, as the elements of a new one.
    Operand group(Kind kind, size_t first) {
        if (pending_.size() - first >= max_elements) lexer_.fail_at(lexer_.peek(), "there are too many operands");
        Operand result{.kind = kind, .index = static_cast<uint32_t>(function_.operands.size())};
        result.count = pending_.size() - first;
        for (size_t index = first; index < pending_.size(); ++index) append(pending_[index]);
        pending_.resize(first);
        return result;
    }

    Operand group_of(Kind kind, std::initializer_list<Operand> elements) {
        pending_.insert(pending_.end(), elements);
        return group(kind, pending_.size() - elements.size());
    }

    Operand vector_from(Operand element, uint32_t count) {
        for (uint32_t index = 0; index < count; ++index) {
            pending_.push_back(element);
            if (element.is(Kind::reg)) ++element.index;
            if (element.is(Kind::special)) ++element.value;
        }
        return group(Kind::vector, pending_.size() - count);
    }

    Operand parse_elements(Kind kind, int depth) {
        if (depth >= max_operand_nesting) lexer_.fail_at(lexer_.peek(), "this operand is nested too deeply");
        const size_t first = pending_.size();
        do {
            Operand operand = parse_operand(depth);
            if (lexer_.accept('|')) operand = group_of(Kind::pair, {operand, parse_operand(depth)});
            pending_.push_back(operand);
        } while (lexer_.accept(','));
        return group(kind, first);
    }

    Operand parse_operand(int depth) {
        if (lexer_.at(Token::Kind::name) && !lexer_.at("WARP_SZ")) return parse_named();
        if (lexer_.accept('[')) return parse_address(depth);
        if (lexer_.accept('{')) {
            const Operand vector = parse_elements(Kind::vector, depth + 1);
            lexer_.expect('}');
            return vector;
        }
        if (takes_lists_ && depth == 0 && lexer_.accept('(')) {
            const Operand list = lexer_.at(')') ? Operand{.kind = Kind::list} : parse_elements(Kind::list, depth + 1);
            lexer_.expect(')');
            return list;
        }
        if (lexer_.at('!') || lexer_.at('-')) {
            Lexer ahead = lexer_;
            ahead.take();
            if (ahead.at(Token::Kind::name) && !ahead.at("WARP_SZ")) {
                lexer_ = ahead;
                Operand operand = parse_named();
                operand.negated = true;
                return operand;
            }
        }
        if (!at_constant(lexer_)) lexer_.fail_expected("an operand");
        const Constant constant = parse_constant(lexer_);
        return {.kind = Kind::constant, .type = constant.type, .value = static_cast<int64_t>(constant.bits)};
    }

    Operand parse_address(int depth) {
        Operand address = parse_elements(Kind::address, depth + 1);
        lexer_.expect(']');
        const Operand base = function_.operands[address.index];
        if (address.count == 1 && base.is(Kind::sum)) {
            function_.operands.pop_back();
            address.index = base.index;
            address.value = base.value;
        }
        if (lexer_.at(".unified")) lexer_.take();
        return address;
    }

    Operand parse_named() {
        const Token name = lexer_.take();
        if (name.text == "_") return {};
        const auto binding = scopes_.find(name.text);
        if (binding && binding->kind == Kind::reg) return parse_register(*binding);
        if (binding && binding->kind == Kind::variable) {
            const Declaration& variable = function_.variables[binding->index];
            return parse_offset({.kind = Kind::variable, .index = binding->index},
                                bytes_of(variable.type) * variable.vector);
        }
        if (binding || takes_labels_) return label_operand(name);
        if (const auto special = parse_special(name)) return *special;
        if (const Symbol* symbol = lookup_(name.text))
            return parse_offset(symbol_operand(name, *symbol), symbol->element_bytes);
        if (takes_lists_) return label_operand(name);
        lexer_.fail_at(name, "'{}' is not declared", name.text);
    }

    Operand label_operand(const Token& name) { return label_operand(name, name.text); }
    Operand label_operand(const Token& place, std::string_view name) {
        label_names_.push_back({place, name});
        return {.kind = Kind::label, .index = static_cast<uint32_t>(label_names_.size() - 1)};
    }

    Operand symbol_operand(const Token& name, const Symbol& symbol) {
        const bool is_needed = symbol.kind == Symbol::Kind::variable ? symbol.space != Space::shared : takes_lists_;
        if (is_needed && !symbol.defined && system_function(symbol).empty()) {
            refuse(name, format("'{}' is not defined in the module", symbol.name));
        }
        const auto [known, is_new] = symbol_indices_.try_emplace(&symbol, function_.symbols.size());
        if (is_new) function_.symbols.push_back(&symbol);
        return {.kind = Kind::symbol, .index = known->second};
    }

    /// After a variable: "+ bytes" or "[index]". The latter is an address, which mov also takes.
    Operand parse_offset(Operand operand, uint32_t element_bytes) {
        if (lexer_.at('+') || lexer_.at('-')) operand.value = parse_integer(lexer_);
        if (!lexer_.accept('[')) return operand;
        const bool by_register = lexer_.at(Token::Kind::name) && !lexer_.at("WARP_SZ");
        Operand address;
        if (by_register) {
            const Token name = lexer_.take();
            const auto binding = scopes_.find(name.text);
            if (!binding || binding->kind != Kind::reg) lexer_.fail_at(name, "'{}' is not a register", name.text);
            const Operand index{
                .kind = Kind::reg, .type = function_.registers[binding->index], .index = binding->index};
            address = group_of(Kind::address,
                               {operand, index, {.kind = Kind::constant, .type = Type::u64, .value = element_bytes}});
        } else {
            address = group_of(Kind::address, {operand});
        }
        if (!lexer_.at(']')) address.value = static_cast<uint64_t>(parse_integer(lexer_)) * element_bytes;
        lexer_.expect(']');
        return address;
    }

    std::optional<uint32_t> accept_component() {
        if (!lexer_.at(Token::Kind::directive) || lexer_.peek().text.size() != 2) return std::nullopt;
        const size_t place = std::string_view("xyzwrgba").find(lexer_.peek().text[1]);
        if (place == std::string_view::npos) return std::nullopt;
        lexer_.take();
        return place % 4;
    }

    Operand parse_register(const Scopes::Binding& binding) {
        Operand operand{.kind = Kind::reg, .type = function_.registers[binding.index], .index = binding.index};
        const Token suffix = lexer_.peek();
        if (binding.vector > 1) {
            const auto component = accept_component();
            if (!component) return vector_from(operand, binding.vector);
            if (*component >= binding.vector) lexer_.fail_at(suffix, "the vector has no element '{}'", suffix.text);
            operand.index += *component;
        } else if (suffix.kind == Token::Kind::directive) {
            const std::string_view selector = lexer_.take().text.substr(1);
            const std::string_view digits = selector[0] == 'b' ? "01234567" : selector[0] == 'h' ? "0123" : "";
            if (selector.size() < 2 || selector.size() > 5 || selector.find_first_not_of(digits, 1) != selector.npos) {
                lexer_.fail_at(suffix, "'{}' does not select a part of a register", suffix.text);
            }
            selector.copy(reinterpret_cast<char*>(&operand.value), selector.size());
        }
        if (!lexer_.at('+') && !lexer_.at('-')) return operand;
        Operand sum = group_of(Kind::sum, {operand});
        sum.value = parse_integer(lexer_);
        return sum;
    }

    std::optional<Operand> parse_special(const Token& name) {
        if (!name.text.starts_with('%')) return std::nullopt;
        for (uint32_t index = 0; index < std::size(special_registers); ++index) {
            const SpecialRegisterDescription& special = special_registers[index];
            if (!name.text.starts_with(special.name)) continue;
            std::string_view rest = name.text.substr(special.name.size());
            Operand operand{.kind = Kind::special, .index = index};
            operand.type = special.bits == 1 ? Type::pred : special.bits == 32 ? Type::u32 : Type::u64;
            if (special.form == SpecialRegisterDescription::numbered) {
                const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), operand.value);
                if (error != std::errc() || operand.value > 31) continue;
                rest.remove_prefix(end - rest.data());
                if (rest == "_64" && special.name == "%pm") {
                    operand.type = Type::u64;
                    rest = {};
                }
            }
            if (!rest.empty()) continue;
            if (special.form != SpecialRegisterDescription::vector) return operand;
            const auto component = accept_component();
            if (!component) return vector_from(operand, 4);
            operand.value = *component;
            return operand;
        }
        return std::nullopt;
    }

    Lexer lexer_;
    const SymbolLookup& lookup_;
    Spellings& spellings_;
    Function function_;
    Scopes scopes_;
    std::vector<Operand> pending_;
    std::vector<LabelUse> label_names_;
    std::deque<std::string> numbered_labels_;
    uint64_t local_bytes_ = 0;
    std::vector<LabelUse> label_uses_;
    struct NotedPlace {
        uint32_t index, depth;
    };
    std::map<Place, NotedPlace> places_;  ///< the latest .loc of each
    std::vector<size_t> first_label_uses_;
    std::unordered_map<const Symbol*, uint32_t> symbol_indices_;
    bool takes_labels_ = false;
    bool takes_lists_ = false;
};

}  // namespace

Parser::Parser() : spellings_(std::make_unique<Spellings>()) {}
Parser::~Parser() = default;

Function Parser::parse(const Source& source, const SymbolLookup& lookup) {
    return FunctionParser(source, lookup, *spellings_).run();
}

}  // namespace zluda::ptx
