// Builds kernels from forms, runs them over edge values and random ones, and compares.
#include "tests/conformance/form.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <span>
#include <sstream>

namespace conformance {
namespace {

constexpr unsigned threads = form_block_threads * form_blocks;
constexpr unsigned max_inputs = 4;
constexpr uint64_t Inputs::* input_members[max_inputs] = {&Inputs::a, &Inputs::b, &Inputs::c, &Inputs::e};
constexpr const char* operand_names[1 + max_inputs] = {"d", "a", "b", "c", "e"};

constexpr const char* kernel_start = R"(
.visible .entry forms(.param .u64 results_, .param .u64 inputs_, .param .u64 slots_) {
.reg .pred p, q;
.reg .b16 h, i;
.reg .b32 r, s, t, u, lane, thread;
.reg .b64 x, y, z, w, results, inputs;
.reg .b64 global_slot, shared_slot, local_slot, generic_global_slot, generic_shared_slot, generic_local_slot;
.shared .align 16 .b8 shared_slots[4096];
.local .align 16 .b8 local_slots[32];
mov.u32 lane, %laneid;
mov.u32 r, %ctaid.x;
mov.u32 s, %ntid.x;
mov.u32 t, %tid.x;
mad.lo.u32 thread, r, s, t;
ld.param.u64 results, [results_];
cvta.to.global.u64 results, results;
mad.wide.u32 results, thread, 8, results;
ld.param.u64 inputs, [inputs_];
cvta.to.global.u64 inputs, inputs;
mad.wide.u32 inputs, thread, 8, inputs;
ld.param.u64 generic_global_slot, [slots_];
mad.wide.u32 generic_global_slot, thread, 32, generic_global_slot;
cvta.to.global.u64 global_slot, generic_global_slot;
mov.u64 shared_slot, shared_slots;
mad.wide.u32 shared_slot, t, 32, shared_slot;
cvta.shared.u64 generic_shared_slot, shared_slot;
mov.u64 local_slot, local_slots;
cvta.local.u64 generic_local_slot, local_slot;
)";

std::map<std::string, void (*)(Family&)>& describers() {
    static std::map<std::string, void (*)(Family&)> all;
    return all;
}

std::vector<const Type*> types_in(const std::string& names) {
    std::vector<const Type*> types;
    std::istringstream words(names);
    for (std::string word; words >> word;) types.push_back(&type_named(word));
    return types;
}

std::string kernel_of(const Family& family, std::span<const Form> forms) {
    std::string text =
        format(".version 8.8\n.target {}\n.address_size 64\n{}{}", family.target, family.declarations, kernel_start);
    for (size_t row = 0; row < forms.size(); ++row) {
        const std::vector<const Type*> types = types_in(forms[row].types);
        std::string store;
        text += "{\n";
        for (size_t i = 0; i < types.size(); ++i) {
            const char* name = operand_names[i];
            const unsigned bits = types[i]->bits * types[i]->elements;
            text += bits == 1 ? format(".reg .pred {};\n", name) : format(".reg .b{} {};\n", bits, name);
            if (i == 0) {
                const std::string place = format("[results+{}]", row * threads * 8);
                store = bits == 1 ? format("selp.b32 r, 1, 0, d;\nst.global.b32 {}, r;", place)
                                  : format("st.global.b{} {}, d;", bits, place);
            } else {
                const std::string place = format("[inputs+{}]", (row * max_inputs + i - 1) * threads * 8);
                text += bits == 1 ? format("ld.global.b32 r, {};\nsetp.ne.b32 {}, r, 0;\n", place, name)
                                  : format("ld.global.b{} {}, {};\n", bits, name, place);
            }
        }
        text += format("{}\n{}\n}}\n", forms[row].ptx, store);
    }
    return text + "ret;\n}\n";
}

/// Every pair of edge values for the first two operands, then random values.
std::vector<Inputs> inputs_for(const Form& form) {
    const std::vector<const Type*> types = types_in(form.types);
    Random random(form.ptx.size());
    std::vector<Inputs> inputs(threads);
    std::vector<std::vector<uint64_t>> edges;
    size_t combinations = 1;
    for (size_t i = 1; i < types.size(); ++i) {
        edges.push_back(types[i]->edge_values());
        if (i <= 2) combinations *= edges.back().size();
    }
    for (unsigned thread = 0; thread < threads; ++thread) {
        inputs[thread].thread = thread;
        size_t rest = thread;
        for (size_t i = 0; i < edges.size(); ++i) {
            const size_t edge = i < 2 ? rest % edges[i].size() : random.below(edges[i].size());
            rest /= edges[i].size();
            inputs[thread].*input_members[i] =
                thread < combinations ? edges[i][edge] : types[i + 1]->random_value(random);
        }
    }
    return inputs;
}

bool agrees(const Type& type, uint64_t got, const Expected& expected) {
    if (expected.is_open) return true;
    if (expected.tolerance) {
        return got == type.encode(expected.value) || (type.is_nan(got) && std::isnan(expected.value)) ||
               (std::isfinite(expected.value) && std::fabs(type.real(got) - expected.value) <= *expected.tolerance);
    }
    for (unsigned shift = 0; shift < type.bits * type.elements; shift += type.bits) {
        const auto matches = [&](uint64_t bits) {
            const uint64_t one = got >> shift & type.mask(), other = bits >> shift & type.mask();
            return one == other || (type.is_nan(one) && type.is_nan(other));
        };
        if (!matches(expected.bits) && !matches(expected.alternative.value_or(expected.bits))) return false;
    }
    return true;
}

void compare(const Form& form, const std::vector<Inputs>& inputs, const uint64_t* results, Problems& problems) {
    const std::vector<const Type*> types = types_in(form.types);
    const Type& type = *types[0];
    std::string examples;
    unsigned wrong = 0;
    for (const Inputs& in : inputs) {
        const Expected expected = form.reference(in);
        if (agrees(type, results[in.thread], expected) || ++wrong > 3) continue;
        examples += format("\n  thread {}:", in.thread);
        for (size_t i = 1; i < types.size(); ++i) {
            examples += format(" {}={:#x}", operand_names[i], in.*input_members[i - 1]);
        }
        const uint64_t bits = expected.tolerance ? type.encode(expected.value) : expected.bits;
        examples += format(" gave {:#x}, not {}{:#x}", results[in.thread], expected.tolerance ? "about " : "",
                           bits & ~uint64_t{0} >> (64 - type.bits * type.elements));
    }
    if (wrong) problems.push_back(format("{} ({} wrong){}", form.ptx, wrong, examples));
}

Problems check(const Module& module, std::span<const Form> forms) {
    std::vector<std::vector<Inputs>> inputs;
    std::vector<uint64_t> table(forms.size() * max_inputs * threads);
    for (size_t row = 0; row < forms.size(); ++row) {
        for (const Inputs& in : inputs.emplace_back(inputs_for(forms[row]))) {
            for (unsigned i = 0; i < max_inputs; ++i) {
                table[(row * max_inputs + i) * threads + in.thread] = in.*input_members[i];
            }
        }
    }
    const Buffer operands(table), results(std::vector<uint64_t>(forms.size() * threads));
    const Buffer slots(std::vector<uint64_t>(threads * 4));
    module.run("forms", {{form_blocks}, {form_block_threads}},
               {results.address(), operands.address(), slots.address()});
    const std::vector<uint64_t> got = results.read<uint64_t>();
    Problems problems;
    for (size_t row = 0; row < forms.size(); ++row) compare(forms[row], inputs[row], &got[row * threads], problems);
    return problems;
}

}  // namespace

Expected Expected::anything() {
    Expected expected(0);
    expected.is_open = true;
    return expected;
}

Expected Expected::either(uint64_t one, uint64_t other) {
    Expected expected(one);
    expected.alternative = other;
    return expected;
}

Expected Expected::near(Real value, Real tolerance) {
    Expected expected(0);
    expected.value = value;
    expected.tolerance = tolerance;
    return expected;
}

void Family::add(std::string ptx, std::string types, Reference reference) {
    if (ptx.find(' ') == std::string::npos) {
        for (size_t i = 0; i < types_in(types).size(); ++i) ptx += format("{} {}", i ? "," : "", operand_names[i]);
        ptx += ';';
    }
    forms.push_back({std::move(ptx), std::move(types), std::move(reference)});
}

RegisterFamily::RegisterFamily(const char* name, void (*describe)(Family&)) { describers()[name] = describe; }

std::string repeated(std::string_view type, unsigned count) {
    std::string types;
    for (unsigned i = 0; i < count; ++i) types += format("{} ", type);
    return types;
}

std::vector<Case> instruction_cases() {
    std::vector<Case> cases;
    for (const auto& [name, describe] : describers()) {
        const auto family = std::make_shared<Family>(Family{.name = name});
        describe(*family);
        // Dealt out like cards, so that the first kernel samples the whole family.
        const size_t kernels = (family->forms.size() + family->forms_per_kernel - 1) / family->forms_per_kernel;
        for (size_t kernel = 0; kernel < kernels; ++kernel) {
            const auto forms = std::make_shared<std::vector<Form>>();
            for (size_t i = kernel; i < family->forms.size(); i += kernels) forms->push_back(family->forms[i]);
            cases.push_back({format("{} {}", name, kernel + 1),
                             format("[instructions][{}]{}", name, kernel == 0 ? "[quick]" : ""),
                             [=] { return kernel_of(*family, *forms); },
                             [=](const Module& module) { return check(module, *forms); }});
        }
    }
    return cases;
}

}  // namespace conformance
