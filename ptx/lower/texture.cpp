// Textures and surfaces, which the device library reads from an Image.
#include <algorithm>
#include <cstddef>

#include "ptx/library/image_request.h"
#include "ptx/lower/floats.h"
#include "ptx/texture_abi.h"

namespace zluda::ptx {
namespace {

constexpr ir::Access word_access{.alignment = 4};

uint32_t geometry_of(const Translator& t) {
    const std::string_view name = t.spelling().which({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
    const uint32_t layers = name[0] == 'a' ? in_layers : 0U;
    return layers | (name.ends_with("cube") ? in_cube | 2U : name[name.size() - 2] - '0');
}

class ImageOperand {
public:
    ImageOperand(Translator& t, size_t index) : t_(t), parts_(t.function.elements_of(t.operand(index))) {}

    Value handle() const { return t_.read(parts_[0], Type::u64); }
    bool has_sampler() const { return parts_.size() == 3; }
    Value sampler() const { return t_.read(parts_[1], Type::u64); }

    /// The layer, then three coordinates, as bits. Those that the geometry lacks are zero.
    Values coordinates(Type type) const {
        const auto given = t_.function.elements_of(parts_.back());
        const bool layered = geometry_of(t_) & in_layers;
        Values values(layered ? 0 : 1, t_.builder.word(0));
        for (uint32_t index = 0; index < t_.spelling().coordinates(); ++index) {
            values.push_back(t_.read(given[index], layered && index == 0 ? Type::u32 : type).as_integer());
        }
        values.resize(4, t_.builder.word(0));
        return values;
    }

private:
    Translator& t_;
    std::span<const Operand> parts_;
};

void sample(Translator& t) {
    ir::Builder& builder = t.builder;
    const ImageOperand image(t, 1);
    uint32_t mode = geometry_of(t) | (t.type(1) == Type::s32 ? by_integers : 0U);
    Values words = image.coordinates(t.type(1));
    words.resize(sizeof(SampleRequest) / 4, builder.word(0));
    const auto fill = [&](size_t offset, const Operand& operand, Type type) {
        const auto elements = t.function.elements_of(operand);
        for (size_t index = 0; index < std::min<size_t>(elements.size(), 3); ++index) {
            words[offset / 4 + index] = t.read(elements[index], type).as_integer();
        }
    };
    if (image.has_sampler()) {
        mode |= with_sampler;
        words[offsetof(SampleRequest, sampler) / 4] =
            builder.library("zluda_image_settings", ir::i32, {image.sampler()});
    }
    size_t next = 2;
    if (t.has("level")) {
        mode |= with_level;
        words[offsetof(SampleRequest, level) / 4] = t.read(t.operand(next++), t.type(1)).as_integer();
    } else if (t.has("grad")) {
        mode |= with_gradients;
        fill(offsetof(SampleRequest, gradients[0]), t.operand(next++), Type::f32);
        fill(offsetof(SampleRequest, gradients[1]), t.operand(next++), Type::f32);
    }
    for (; next < t.operand_count(); ++next) {
        if (t.operand(next).is(Operand::Kind::vector)) {
            fill(offsetof(SampleRequest, offsets), t.operand(next), Type::s32);
        } else {
            mode |= with_comparison;
            words[offsetof(SampleRequest, reference) / 4] = t.read(t.operand(next), Type::f32).as_integer();
        }
    }
    if (t.is("tld4")) {
        mode |= gathers | std::string_view("rgba").find(t.spelling().which({"r", "g", "b", "a"}))
                              << gathered_channel_shift;
    }

    const Value request = builder.allocate(sizeof(SampleRequest), 4), texel = builder.allocate(16, 4);
    for (size_t index = 0; index < words.size(); ++index)
        builder.store(words[index], request.offset(4 * index), word_access);
    builder.library(
        "zluda_sample", ir::none,
        {texel.in_space(space::generic), image.handle(), request.in_space(space::generic), builder.word(mode)});
    Values results;
    for (size_t index = 0; index < 4; ++index) {
        const Value word = builder.load(ir::i32, texel.offset(4 * index), word_access);
        results.push_back(element_of(t.type()) == Type::f16 ? narrow(word.as(ir::f32), Type::f16) : word);
    }
    if (is_packed(t.type())) results = {ir::join({results[0], results[1]}), ir::join({results[2], results[3]})};
    t.write_all(results);
    t.write_second(builder.constant(ir::i1, 1));  // every texel is resident
}

Value query(Translator& t) {
    constexpr std::string_view names[] = {"width",
                                          "height",
                                          "depth",
                                          "channel_data_type",
                                          "channel_order",
                                          "array_size",
                                          "num_mipmap_levels",
                                          "num_samples",
                                          "memory_layout",
                                          "normalized_coords",
                                          "force_unnormalized_coords",
                                          "filter_mode",
                                          "addr_mode_0",
                                          "addr_mode_1",
                                          "addr_mode_2"};
    static_assert(std::size(names) == static_cast<size_t>(ImageQuery::addr_mode_2) + 1);
    const size_t question = std::ranges::find_first_of(names, t.spelling().modifiers) - std::begin(names);
    return t.builder.library(
        "zluda_query_image", ir::i32,
        {ImageOperand(t, 1).handle(), t.builder.word(question), t.has("level") ? t.read(2) : t.builder.word(0)});
}

Value test_kind(Translator& t) {
    const ImageKind kind = t.has("texref")    ? ImageKind::texture
                           : t.has("surfref") ? ImageKind::surface
                                              : ImageKind::sampler;
    return t.builder.library("zluda_image_is", ir::i32, {t.read(1), t.builder.word(static_cast<uint32_t>(kind))})
        .differs(0);
}

void reduce_in_surface(Translator& t, Value image, Value pointer) {
    ir::Builder& builder = t.builder;
    using enum ir::Update;
    const ir::Access access{bytes_of(t.type()), ir::Ordering::relaxed};
    const auto update = [&](bool is_signed) {
        const ir::Update lesser = is_signed ? signed_min : unsigned_min,
                         greater = is_signed ? signed_max : unsigned_max;
        const ir::Update operation = t.has("add")   ? add
                                     : t.has("and") ? bit_and
                                     : t.has("or")  ? bit_or
                                     : t.has("min") ? lesser
                                                    : greater;
        builder.update(operation, pointer, t.read(1), access);
    };
    if (!t.has("p")) return update(is_signed(t.type()));
    const ir::Block if_signed = builder.add_block(), if_unsigned = builder.add_block(), after = builder.add_block();
    builder.branch(builder.library("zluda_image_is_signed", ir::i32, {image}).differs(0), if_signed, if_unsigned);
    builder.continue_in(if_signed);
    update(true);
    builder.jump(after);
    builder.continue_in(if_unsigned);
    update(false);
    builder.continue_in(after);
}

void access_surface(Translator& t) {
    ir::Builder& builder = t.builder;
    const ImageOperand image(t, t.is("suld") ? 1 : 0);
    const uint32_t count = t.spelling().vector, bytes = count * bytes_of(t.type());
    const uint32_t mode = geometry_of(t) |
                          (t.has("clamp")  ? clamps
                           : t.has("trap") ? traps
                                           : 0U) |
                          (t.has("p") ? scales_x : 0U);
    if (t.has("trap")) t.kernel.facts().uses_messages = true;
    const Value handle = image.handle();
    Values arguments = image.coordinates(Type::s32);
    arguments.insert(arguments.end(),
                     {handle, builder.word(t.is("sust") && t.has("p") ? 0 : bytes), builder.word(mode)});
    const Value address = builder.library("zluda_locate_in_surface", ir::i64, arguments);
    const Value pointer = builder.pointer_to(address, space::global);

    const ir::Block inside = builder.add_block(), after = builder.add_block();
    if (t.is("suld")) t.write_all(Values(count, builder.constant(ir_type_of(t.type()), 0)));
    builder.branch(address.differs(0), inside, after);
    builder.continue_in(inside);
    if (t.is("suld")) {
        t.write_all(builder.load(ir_type_of(t.type()), count, pointer, {.alignment = bytes}));
    } else if (t.is("sured")) {
        reduce_in_surface(t, handle, pointer);
    } else if (t.has("p")) {
        Values channels = t.read_all(1);
        channels.resize(4, builder.word(0));
        channels.insert(channels.end(), {handle, address});
        builder.library("zluda_store_formatted", ir::none, channels);
    } else {
        builder.store(t.read_all(1), pointer, {.alignment = bytes});
    }
    builder.continue_in(after);
}

}  // namespace

void translate_texture(Translator& t) {
    if (t.is("tex") || t.is("tld4")) return sample(t);
    if (t.is("txq") || t.is("suq")) return t.write(query(t));
    if (t.is("istypep")) return t.write(test_kind(t));
    access_surface(t);
}

}  // namespace zluda::ptx
