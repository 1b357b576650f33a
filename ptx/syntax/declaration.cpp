#include "ptx/syntax/declaration.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ptx/syntax/constant.h"
#include "support/bits.h"

namespace zluda::ptx {
namespace {

constexpr uint64_t max_variable_bytes = uint64_t{1} << 40;
constexpr uint64_t max_initializer_bytes = uint64_t{1} << 32;
constexpr size_t max_dimensions = 32;

uint32_t parse_alignment(Lexer& lexer) {
    const Token start = lexer.peek();
    const uint64_t alignment = parse_count(lexer);
    if (!std::has_single_bit(alignment)) lexer.fail_at(start, "an alignment must be a power of two");
    return alignment;
}

/// Returns whether .managed is among them.
bool parse_attributes(Lexer& lexer) {
    bool managed = false;
    lexer.expect('(');
    do {
        if (lexer.accept(".managed")) {
            managed = true;
        } else if (lexer.accept(".unified")) {
            lexer.expect('(');
            do parse_integer(lexer);
            while (lexer.accept(','));
            lexer.expect(')');
        } else {
            lexer.fail_expected("'.managed' or '.unified'");
        }
    } while (lexer.accept(','));
    lexer.expect(')');
    return managed;
}

class InitializerParser {
public:
    InitializerParser(Lexer& lexer, const Declaration& variable,
                      const std::function<uint64_t(const Token&)>& address_of)
        : lexer_(lexer), type_(variable.type), shape_(variable.dimensions), address_of_(address_of) {
        if (variable.vector > 1) shape_.push_back(variable.vector);
    }

    std::string parse() {
        parse_level(0, 0);
        return std::move(bytes_);
    }

private:
    void parse_level(size_t level, uint64_t offset) {
        if (level == shape_.size()) {
            if (offset > max_initializer_bytes) lexer_.fail_at(lexer_.peek(), "the initializer is larger than 4 GiB");
            const uint64_t value = parse_value();
            bytes_.resize(offset + bytes_of(type_));
            std::memcpy(bytes_.data() + offset, &value, std::min<size_t>(sizeof value, bytes_of(type_)));
            return;
        }
        uint64_t stride = bytes_of(type_);
        for (size_t inner = level + 1; inner < shape_.size(); ++inner) stride *= shape_[inner];
        lexer_.expect('{');
        for (uint64_t index = 0; !lexer_.accept('}'); ++index) {
            if (index > 0) lexer_.expect(',');
            if (index == shape_[level] && index > 0) {
                lexer_.fail_at(lexer_.peek(), "the initializer has more than {} elements", index);
            }
            parse_level(level + 1, offset + index * stride);
        }
    }

    uint64_t parse_value() {
        if (!at_constant(lexer_)) return parse_address();
        const Token start = lexer_.peek();
        const Constant constant = parse_constant(lexer_);
        if (!lexer_.accept('(')) return constant.bits_as(type_);
        // mask(value): the bits that the mask selects, moved down.
        if (constant.bits == 0 || is_float(constant.type)) lexer_.fail_at(start, "this is not a mask");
        const uint64_t value = at_constant(lexer_) ? parse_integer(lexer_) : parse_address();
        lexer_.expect(')');
        return (value & constant.bits) >> std::countr_zero(constant.bits);
    }

    uint64_t parse_address() {
        Token name = lexer_.expect(Token::Kind::name, "a number or a name");
        if (name.text == "generic" && lexer_.accept('(')) {
            name = lexer_.expect(Token::Kind::name, "a name");
            lexer_.expect(')');
        }
        const uint64_t address = address_of_(name);
        return lexer_.at('+') || lexer_.at('-') ? address + parse_integer(lexer_) : address;
    }

    Lexer& lexer_;
    Type type_;
    std::vector<uint64_t> shape_;
    const std::function<uint64_t(const Token&)>& address_of_;
    std::string bytes_;
};

std::vector<Declaration> parse_parameters(Lexer& lexer) {
    std::vector<Declaration> parameters;
    if (!lexer.accept('(') || lexer.accept(')')) return parameters;
    do {
        const Token start = lexer.peek();
        const Declaration& parameter = parameters.emplace_back(parse_declarator(lexer, parse_specifiers(lexer)));
        if (parameter.space != Space::param && parameter.space != Space::reg) {
            lexer.fail_at(start, "a parameter must be in .param or .reg space");
        }
        if (parameter.range) lexer.fail_at(parameter.name, "a parameter cannot be a range of names");
    } while (lexer.accept(','));
    lexer.expect(')');
    return parameters;
}

/// Reads one to three sizes, and returns their product.
uint64_t parse_extent(Lexer& lexer, uint32_t* sizes = nullptr) {
    uint64_t product = 1;
    for (int axis = 0; axis < 3; ++axis) {
        const Token start = lexer.peek();
        const uint64_t size = axis == 0 || lexer.accept(',') ? parse_count(lexer, 1 << 20) : 1;
        if (size == 0) lexer.fail_at(start, "a size cannot be 0");
        if (sizes) sizes[axis] = size;
        product *= size;
    }
    return product;
}

bool parse_function_directive(Lexer& lexer, FunctionHeader& header) {
    if (lexer.accept(".maxntid")) {
        header.max_threads = std::min<uint64_t>(header.max_threads, parse_extent(lexer));
    } else if (lexer.accept(".reqntid")) {
        header.max_threads = std::min<uint64_t>(header.max_threads, parse_extent(lexer, header.required_block));
    } else if (lexer.accept(".reqnctapercluster")) {
        header.cluster_blocks = parse_extent(lexer);
    } else if (lexer.accept(".minnctapersm") || lexer.accept(".maxnctapersm") || lexer.accept(".maxnreg") ||
               lexer.accept(".maxclusterrank") || lexer.accept(".abi_preserve") ||
               lexer.accept(".abi_preserve_control") || lexer.accept(".local_maxnreg")) {
        parse_count(lexer);
    } else {
        return lexer.accept(".noreturn") || lexer.accept(".explicitcluster") || lexer.accept(".blocksareclusters") ||
               skip_annotation(lexer);
    }
    return true;
}

}  // namespace

uint64_t Declaration::bytes() const {
    uint64_t total = uint64_t{bytes_of(type)} * vector;
    for (const uint64_t dimension : dimensions) total *= dimension;
    return total;
}

Declaration parse_specifiers(Lexer& lexer) {
    Declaration result;
    bool has_type = false;
    bool describes_pointee = false;
    while (lexer.at(Token::Kind::directive)) {
        const Token token = lexer.take();
        const std::string_view word = token.text.substr(1);
        if (word == "align") {
            const uint32_t alignment = parse_alignment(lexer);
            if (!describes_pointee) result.alignment = alignment;
        } else if (const auto space = space_named(word);
                   space && (result.space == Space::generic || describes_pointee)) {
            if (!describes_pointee) result.space = *space;
        } else if (const auto type = type_named(word); type && !has_type && (bits_of(*type) >= 8 || word == "pred")) {
            result.type = *type;
            has_type = true;
        } else if (word == "v2" || word == "v4" || word == "v8") {
            result.vector = word[1] - '0';
        } else if (word == "ptr") {
            describes_pointee = true;
        } else if (word == "attribute") {
            result.managed = parse_attributes(lexer);
        } else if (word == "texref" || word == "samplerref" || word == "surfref") {
            result.opaque = word == "texref" ? Opaque::texture : word == "surfref" ? Opaque::surface : Opaque::sampler;
            result.type = Type::u64;
            has_type = true;
        } else {
            lexer.fail_at(token, "'{}' does not belong in a declaration", token.text);
        }
    }
    if (result.space == Space::generic) lexer.fail_expected("a state space");
    if (!has_type) lexer.fail_expected("a type");
    if (result.type == Type::pred && result.space != Space::reg) {
        lexer.fail_at(lexer.peek(), "a predicate must be a register");
    }
    result.alignment = std::max(result.alignment, bytes_of(result.type) * result.vector);
    return result;
}

Declaration parse_declarator(Lexer& lexer, Declaration specifiers) {
    Declaration result = std::move(specifiers);
    result.name = lexer.expect(Token::Kind::name, "a name");
    if (lexer.accept('<')) {
        result.range = parse_count(lexer);
        lexer.expect('>');
    }
    uint64_t bytes = result.bytes();
    while (lexer.accept('[')) {
        const uint64_t size = lexer.at(']') ? 0 : parse_integer(lexer);
        if (size == 0 && !result.dimensions.empty()) lexer.fail_expected("a size above 0");
        if (size > max_variable_bytes / bytes || result.dimensions.size() == max_dimensions) {
            lexer.fail_at(result.name, "'{}' exceeds the limit of 1 TiB in {} dimensions", result.name.text,
                          max_dimensions);
        }
        bytes *= std::max<uint64_t>(size, 1);
        result.dimensions.push_back(size);
        lexer.expect(']');
    }
    if (result.space == Space::reg && !result.dimensions.empty()) {
        lexer.fail_at(result.name, "a register cannot be an array");
    }
    return result;
}

std::string parse_initializer(Lexer& lexer, const Declaration& variable,
                              const std::function<uint64_t(const Token&)>& address_of) {
    return InitializerParser(lexer, variable, address_of).parse();
}

Signature FunctionHeader::signature() const {
    Signature result;
    for (const Declaration& each : results) result.results.push_back(divide_up(each.bytes(), 4));
    for (const Declaration& each : parameters) result.parameters.push_back(divide_up(each.bytes(), 4));
    return result;
}

FunctionHeader parse_function_header(Lexer& lexer) {
    FunctionHeader header;
    header.is_kernel = lexer.take().text == ".entry";
    if (lexer.accept(".attribute")) parse_attributes(lexer);
    if (!header.is_kernel) header.results = parse_parameters(lexer);
    header.name = lexer.expect(Token::Kind::name, "the function's name");
    header.parameters = parse_parameters(lexer);
    while (parse_function_directive(lexer, header)) {
    }
    return header;
}

std::vector<uint64_t> parameter_offsets(const FunctionHeader& kernel) {
    std::vector<uint64_t> offsets;
    uint64_t end = 0;
    for (const Declaration& parameter : kernel.parameters) {
        offsets.push_back(align_up(end, parameter.alignment));
        end = offsets.back() + parameter.bytes();
    }
    offsets.push_back(end);
    return offsets;
}

Location parse_location(Lexer& lexer) {
    const auto parse_place = [&] {
        Place place{};
        for (uint32_t& field : place) field = parse_count(lexer);
        return place;
    };
    Location location{parse_place()};
    while (lexer.accept(',')) {
        if (lexer.accept("function_name")) {
            lexer.take();
            if (lexer.accept('+')) parse_count(lexer);
        } else if (lexer.accept("inlined_at")) {
            location.inlined_at = parse_place();
        } else {
            lexer.fail_expected("'function_name' or 'inlined_at'");
        }
    }
    return location;
}

bool skip_annotation(Lexer& lexer) {
    if (lexer.accept(".pragma")) {
        do lexer.expect(Token::Kind::string, "a string");
        while (lexer.accept(','));
        lexer.expect(';');
    } else if (lexer.accept(".file")) {
        parse_count(lexer);
        do lexer.expect(Token::Kind::string, "a file name");
        while (lexer.at(Token::Kind::string));
        while (lexer.accept(',')) parse_count(lexer, UINT64_MAX);
    } else if (lexer.accept(".loc")) {
        parse_location(lexer);
    } else {
        return false;
    }
    return true;
}

}  // namespace zluda::ptx
