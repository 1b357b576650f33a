// Matrices that a warp holds together.
//
// Every fragment is made of tiles of 8 lines. Lane 4g + t holds line g of a tile: its word t in A and B, where a line
// runs along k, and its columns 2t and 2t + 1 in C and D. mma prescribes this, and wmma leaves its layout open.
#include <algorithm>
#include <charconv>
#include <utility>

#include "ptx/lower/floats.h"

namespace zluda::ptx {
namespace {

struct Shape {
    uint32_t m = 0, n = 0, k = 0;
};

Shape shape_of(const Spelling& spelling) {
    Shape shape;
    for (const std::string_view text : spelling.modifiers) {
        if (text.size() < 4 || text[0] != 'm' || !is_digit(text[1])) continue;
        const char* at = text.data();
        for (uint32_t* size : {&shape.m, &shape.n, &shape.k})
            at = std::from_chars(at + 1, text.data() + text.size(), *size).ptr;
    }
    return shape;
}

uint32_t word_bits(Type element) { return std::max(32U, bits_of(element)); }
uint32_t tiles_along_k(const Shape& shape, Type element) {
    return shape.k * bits_of(element) / (4 * word_bits(element));
}

/// The place among the registers of A, or the pairs of C, of the tile in row `row` and column `column` of `columns`.
size_t tile_index(const Shape& shape, uint32_t row, uint32_t column, uint32_t columns) {
    return shape.m == 8 ? column : row % 2 + 2 * column + row / 2 * 2 * columns;
}

Value whole_warp(Translator& t) { return t.builder.word(~0U); }
void synchronize(Translator& t) { t.builder.primitive(Primitive::warp_sync, {whole_warp(t)}); }
Value shuffle(Translator& t, Value value, Value lane) {
    return t.builder.primitive(Primitive::shuffle, {whole_warp(t), value, lane});
}

Values read_fragment(Translator& t, size_t operand, size_t count) {
    Values values = t.read_all(operand);
    if (values.size() != count)
        t.reject(Status::invalid_ptx, format("needs a vector of {} as operand {}", count, operand + 1));
    return values;
}

Value transpose(Translator& t, Value matrix) {
    const Value line = t.lane() / 4, word = t.lane() % 4;
    Values halves;
    for (uint32_t half = 0; half < 2; ++half) {
        halves.push_back((shuffle(t, matrix, (word * 2 + half) * 4 + line / 2) >> (line % 2 * 16)).resize(16));
    }
    return ir::join(halves);
}

/// ldmatrix and stmatrix
void move_rows(Translator& t) {
    ir::Builder& builder = t.builder;
    const bool loads = t.is("ldmatrix");
    const Space space = t.spelling().space;
    const Value address = t.address(t.operand(loads ? 1 : 0), space);
    const Value own_row = space == Space::shared ? address : builder.generic_to_shared(address.resize(64));
    const Value line = t.lane() / 4, word = t.lane() % 4;
    Values values = loads ? Values(t.function.elements_of(t.operand(0)).size()) : t.read_all(1);
    const auto oriented = [&](Value matrix) { return t.has("trans") ? transpose(t, matrix) : matrix; };
    synchronize(t);
    for (size_t matrix = 0; matrix < values.size(); ++matrix) {
        const Value pointer = builder.pointer_to(shuffle(t, own_row, line + 8 * matrix) + word * 4, space::shared);
        if (loads) {
            values[matrix] = oriented(builder.load(ir::i32, pointer, {.alignment = 4}));
        } else {
            builder.store(oriented(values[matrix]), pointer, {.alignment = 4});
        }
    }
    synchronize(t);
    if (loads) t.write_all(values);
}

Value array_of(ir::Builder& builder, const Values& values) {
    const uint32_t bytes = values[0].bits() / 8;
    const Value array = builder.allocate(bytes * values.size(), bytes);
    for (size_t index = 0; index < values.size(); ++index)
        builder.store(values[index], array.offset(index * bytes), {.alignment = bytes});
    return array;
}

/// Calls a library function that adds the product of A and B to `sums`.
void accumulate(Translator& t, std::string_view function, Values& sums, const Values& a, const Values& b,
                uint32_t variant) {
    ir::Builder& builder = t.builder;
    const Value array = array_of(builder, sums);
    builder.library(function, ir::none,
                    {array.in_space(space::generic), array_of(builder, a).in_space(space::generic),
                     array_of(builder, b).in_space(space::generic), builder.word(variant)});
    const uint32_t bytes = sums[0].bits() / 8;
    for (size_t index = 0; index < sums.size(); ++index) {
        sums[index] = builder.load(sums[index].type(), array.offset(index * bytes), {.alignment = bytes});
    }
}

class Product {
public:
    explicit Product(Translator& t) : t_(t), shape_(shape_of(t.spelling())) {
        const std::vector<Type>& types = t.spelling().types;
        const bool names_inputs = types.size() == 4;
        a_type_ = names_inputs ? types[1] : Type::f16;
        b_type_ = names_inputs ? types[2] : Type::f16;
        k_tiles_ = tiles_along_k(shape_, a_type_);
    }

    void run() {
        const bool by_quad_pairs = a_type_ == Type::f16 && shape_.k == 4;
        Values sums = read_sums(by_quad_pairs ? 8 : shape_.m * shape_.n / warp_size);
        if (by_quad_pairs) {
            multiply_by_quad_pairs(sums);
        } else if (t_.has("satfinite")) {
            Values products(sums.size(), t_.builder.word(0));
            multiply(products);
            for (size_t index = 0; index < sums.size(); ++index) {
                sums[index] = t_.builder.intrinsic("sadd.sat", {sums[index], products[index]});
            }
        } else {
            multiply(sums);
        }
        write_sums(sums);
    }

private:
    Values read_sums(size_t count) {
        const Type type = t_.spelling().types.back();
        Values sums;
        for (const Value word : read_fragment(t_, 3, type == Type::f16 ? count / 2 : count)) {
            if (type != Type::f16) {
                sums.push_back(word.as(ir_type_of(type)));
                continue;
            }
            for (const Value half : unpack(word, Type::f16x2)) sums.push_back(widen(half, Type::f16));
        }
        return sums;
    }

    void write_sums(const Values& sums) {
        if (t_.type() != Type::f16) return t_.write_all(sums);
        Values words;
        for (size_t index = 0; index < sums.size(); index += 2) {
            words.push_back(ir::join({narrow(sums[index], Type::f16), narrow(sums[index + 1], Type::f16)}));
        }
        t_.write_all(words);
    }

    /// wmma's f16 fragments have 8 registers whatever their shape, and repeat themselves.
    Values read_input(size_t operand, uint32_t lines) {
        return read_fragment(t_, operand, t_.is("wmma") && a_type_ == Type::f16 ? 8 : lines / 8 * k_tiles_);
    }

    /// Spreads each register of a sparse A over the two tiles that it stands for.
    Values read_sparse_a() {
        const Values kept = t_.read_all(1);
        const bool by_halves = bits_of(a_type_) >= 16;
        const uint32_t lanes_with_metadata = by_halves ? kept.size() / 2 : kept.size();
        const uint64_t selector = t_.operand(5).value;
        if (selector >= 4 / lanes_with_metadata)
            t_.reject(Status::invalid_ptx, "has a sparsity selector that is out of range");
        ir::Builder& builder = t_.builder;
        Values dense(2 * kept.size());
        for (uint32_t index = 0; index < kept.size(); ++index) {
            const uint32_t row = index % 2, block = index / 2;
            const Value owner = (t_.lane() & ~3U) + (selector * lanes_with_metadata + (by_halves ? block : index));
            const Value metadata = shuffle(t_, t_.read(4), owner) >> (by_halves ? 16 * row : 0);
            for (uint32_t tile = 0; tile < 2; ++tile) {
                dense[tile_index(shape_, row, 2 * block + tile, k_tiles_)] =
                    builder.library("zluda_spread_sparse", ir::i32,
                                    {kept[index], metadata, builder.word(by_halves ? 16 : 8), builder.word(tile)});
            }
        }
        return dense;
    }

    std::string_view kind() const {
        if (a_type_ == Type::e4m3 || a_type_ == Type::e5m2) return "fp8";
        if (is_float(a_type_) || a_type_ == Type::b1) return name_of(a_type_);
        return bits_of(a_type_) == 8 ? "i8" : "i4";
    }

    uint32_t variant() const {
        if (a_type_ == Type::f64) return static_cast<uint32_t>(rounding_of(t_.spelling()));
        if (a_type_ == Type::b1) return t_.has("xor");
        const auto is_second_form = [](Type type) { return is_signed(type) || type == Type::e5m2; };
        return is_second_form(a_type_) + 2 * is_second_form(b_type_);
    }

    /// In steps of 16 by 8 by one or two tiles. A shape of 8 rows gets 8 more, of zeros.
    void multiply(Values& sums) {
        const bool is_sparse = t_.operand_count() == 6;
        const Values a = is_sparse ? read_sparse_a() : read_input(1, shape_.m), b = read_input(2, shape_.n);
        const uint32_t step = std::min(k_tiles_, 2U), columns = shape_.n / 8;
        const std::string function = format("zluda_mma_{}_k{}", kind(), shape_.k / k_tiles_ * step);
        const uint32_t rows_in_step = shape_.m == 8 ? 1 : 2;
        for (uint32_t row = 0; row < shape_.m / 8; row += 2) {
            for (uint32_t column = 0; column < columns; ++column) {
                const auto first_sum = sums.begin() + 2 * tile_index(shape_, row, column, columns);
                Values part(first_sum, first_sum + 2 * rows_in_step);
                part.resize(4, part[0].like(0));
                for (uint32_t k = 0; k < k_tiles_; k += step) {
                    Values a_part, b_part;
                    for (uint32_t tile = k; tile < k + step; ++tile) {
                        a_part.push_back(a[tile_index(shape_, row, tile, k_tiles_)]);
                        a_part.push_back(shape_.m == 8 ? a[0].like(0) : a[tile_index(shape_, row + 1, tile, k_tiles_)]);
                        b_part.push_back(b[column * k_tiles_ + tile]);
                    }
                    accumulate(t_, function, part, a_part, b_part, variant());
                }
                std::copy_n(part.begin(), 2 * rows_in_step, first_sum);
            }
        }
    }

    /// The first tensor cores' shape, in which each eight lanes have a product of their own.
    void multiply_by_quad_pairs(Values& sums) {
        uint32_t variant = 0, bit = 1;
        for (const std::string_view modifier : t_.spelling().modifiers) {
            if (modifier == "col") variant |= bit;
            if (modifier == "col" || modifier == "row") bit *= 2;
        }
        if (t_.type(3) == Type::f32) variant |= 4;
        if (t_.type(0) == Type::f32) variant |= 8;
        accumulate(t_, "zluda_mma_quad_pairs", sums, t_.read_all(1), t_.read_all(2), variant);
    }

    Translator& t_;
    Shape shape_;
    Type a_type_, b_type_;
    uint32_t k_tiles_;
};

/// wmma.load and wmma.store
class FragmentTransfer {
public:
    explicit FragmentTransfer(Translator& t) : t_(t), shape_(shape_of(t.spelling())), bits_(bits_of(t.type())) {
        const bool is_a = t.has("a"), is_b = t.has("b");
        lines_are_contiguous_ = t.has("row") != is_b;
        lines_ = is_b ? shape_.n : shape_.m;
        length_ = is_a || is_b ? shape_.k : shape_.n;
        if (bits_ < 8 && !lines_are_contiguous_) t.reject(Status::invalid_ptx, "needs .row for a and .col for b");
        start_ = t.pointer(t.operand(t.has("load") ? 1 : 0), t.spelling().space);
        stride_ = t.operand_count() == 3 ? t.read(2) : t.builder.word(lines_are_contiguous_ ? length_ : lines_);
    }

    void run() {
        const bool is_input = t_.has("a") || t_.has("b");
        const uint32_t per_lane = is_input ? word_bits(t_.type()) / bits_ : 2;
        const uint32_t columns = length_ / (4 * per_lane);
        // A piece is what one access moves: a register if its elements are side by side, else one element.
        const uint32_t piece_bits = lines_are_contiguous_ ? word_bits(t_.type()) : bits_;
        const uint32_t pieces_in_tile = per_lane * bits_ / piece_bits,
                       pieces_in_word = word_bits(t_.type()) / piece_bits;
        Values pointers(lines_ / 8 * columns * pieces_in_tile);
        for (uint32_t row = 0; row < lines_ / 8; ++row) {
            for (uint32_t column = 0; column < columns; ++column) {
                const size_t tile = t_.has("b") ? row * columns + column : tile_index(shape_, row, column, columns);
                for (uint32_t piece = 0; piece < pieces_in_tile; ++piece) {
                    pointers[tile * pieces_in_tile + piece] =
                        element(t_.lane() / 4 + 8 * row, (t_.lane() % 4 + 4 * column) * per_lane + piece);
                }
            }
        }
        synchronize(t_);
        if (t_.has("load")) {
            load(pointers, piece_bits, pieces_in_word, is_input && t_.type() == Type::f16);
        } else {
            store(pointers, pieces_in_word);
        }
        synchronize(t_);
    }

private:
    Value element(Value line, Value place) const {
        const auto [outer, inner] = lines_are_contiguous_ ? std::pair(line, place) : std::pair(place, line);
        const Value bytes = (outer.resize(64) * stride_.resize(64) + inner.resize(64)) * bits_ / 8;
        return start_.offset(start_.type().size == space::shared ? bytes.resize(32) : bytes);
    }

    void load(const Values& pointers, uint32_t piece_bits, uint32_t pieces_in_word, bool repeats) {
        Values words, pieces;
        for (const Value pointer : pointers) {
            pieces.push_back(t_.builder.load(ir::integer(piece_bits), pointer, {.alignment = piece_bits / 8}));
            if (pieces.size() == pieces_in_word) words.push_back(ir::join(std::exchange(pieces, {})));
        }
        for (size_t index = 0; repeats && words.size() < 8; ++index) words.push_back(Value(words[index]));
        t_.write_all(words);
    }

    void store(const Values& pointers, uint32_t pieces_in_word) {
        auto pointer = pointers.begin();
        for (const Value word : read_fragment(t_, 1, pointers.size() / pieces_in_word)) {
            for (const Value piece : ir::split(word, pieces_in_word))
                t_.builder.store(piece, *pointer++, {.alignment = piece.bits() / 8});
        }
    }

    Translator& t_;
    Shape shape_;
    uint32_t bits_;
    bool lines_are_contiguous_;
    uint32_t lines_, length_;
    Value start_, stride_;
};

}  // namespace

void translate_matrix(Translator& t) {
    if (t.is("ldmatrix") || t.is("stmatrix")) return move_rows(t);
    if (t.is("movmatrix")) return t.write(transpose(t, t.read(1)));
    if (t.is("mma") || t.has("mma")) return Product(t).run();
    FragmentTransfer(t).run();
}

}  // namespace zluda::ptx
