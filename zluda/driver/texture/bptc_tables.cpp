// The partitions of BC6H and BC7, and the modes of BC6H, as the formats define them.
#include "zluda/driver/texture/bptc_tables.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace zluda::driver {
namespace {

using ptx::BptcTables;

/// Each texel's subset, row by row. A capital marks an anchor.
constexpr std::string_view two_subsets[64] = {
    "AabbaabbaabbaabB", "AaabaaabaaabaaaB", "AbbbabbbabbbabbB", "AaabaabbaabbabbB", "AaaaaaabaaabaabB",
    "AabbabbbabbbbbbB", "AaabaabbabbbbbbB", "AaaaaaabaabbabbB", "AaaaaaaaaaabaabB", "AabbabbbbbbbbbbB",
    "AaaaaaababbbbbbB", "AaaaaaaaaaababbB", "AaababbbbbbbbbbB", "AaaaaaaabbbbbbbB", "AaaabbbbbbbbbbbB",
    "AaaaaaaaaaaabbbB", "AaaabaaabbbabbbB", "AbBbaaabaaaaaaaa", "AaaaaaaaBaaabbba", "AbBbaabbaaabaaaa",
    "AaBbaaabaaaaaaaa", "AaaabaaaBbaabbba", "AaaaaaaaBaaabbaa", "AbbbaabbaabbaaaB", "AaBbaaabaaabaaaa",
    "AaaabaaaBaaabbaa", "AbBaabbaabbaabba", "AaBbabbaabbabbaa", "AaababbbBbbabaaa", "AaaabbbbBbbbaaaa",
    "AbBbaaabbaaabbba", "AaBbbaabbaabbbaa", "AbababababababaB", "AaaabbbbaaaabbbB", "AbabbaBaababbaba",
    "AabbaabbBbaabbaa", "AaBbbbaaaabbbbaa", "AbabababBabababa", "AbbabaababbabaaB", "AbabbabababaabaB",
    "AbBbaabbbbaabbba", "AaabaabbBbaabaaa", "AaBbaabaabaabbaa", "AaBbbabbbbabbbaa", "AbBabaabbaababba",
    "AabbbbaabbaaaabB", "AbbaabbabaabbaaB", "AaaaabBaabbaaaaa", "AbaabbBaabaaaaaa", "AaBaabbbaabaaaaa",
    "AaaaaaBaabbbaaba", "AaaaabaaBbbaabaa", "AbbabbaabaabaabB", "AabbabbabbaabaaB", "AbBaaabbbaabbbaa",
    "AaBbbaabbbaaabba", "AbbabbaabbaabaaB", "AbbaaabbaabbbaaB", "AbbbbbbabaaaaaaB", "AaabbaaabbbaabbB",
    "AaaabbbbaabbaabB", "AaBbaabbbbbbaaaa", "AaBaaababbbabbba", "AbaaabaaabbbabbB",
};
constexpr std::string_view three_subsets[64] = {
    "AabBaabbaccbcccC", "AaaBaabbCcbbcccb", "AaaacaabCcbbccbB", "AccCaaccaabbabbB", "AaaaaaaaBbccbbcC",
    "AabBaabbaaccaacC", "AacCaaccbbbbbbbB", "AabbaabbCcbbccbB", "AaaaaaaaBbbbcccC", "AaaabbbbBbbbcccC",
    "AaaabbBbcccccccC", "AabcaaBcaabcaabC", "AbbcabBcabbcabbC", "AbccaBccabccabcC", "AabBabbcbbccbccC",
    "AabBcaabCcaaccca", "AaaBaabbabbcbbcC", "AbbBaabbCaabccaa", "AaaabbccBbccbbcC", "AacCaaccaaccbbbB",
    "AbbBabbbacccaccC", "AaaBaaabCccbcccb", "AaaaaaBbabccabcC", "AaaabbaaCcBaccba", "AbcCaBccaabbaaaa",
    "AabcaabcBbcccccC", "AbbabcCbBccbabba", "AaaaabBabcCbbccb", "AaccbbacBbacaacC", "AbbaaBbacaaccccC",
    "AabbabccabCcaabB", "AaaacaaaCcbbcccB", "AaaaaaacBbccbccC", "AccCaaccaabcaabB", "AabBaabcaaccaccC",
    "AbcaaBcaabCaabca", "AaaabbBbccCcaaaa", "AbcabcabCaBcabca", "AbcacabcBCababca", "AabbccaabbCcaabB",
    "AabbbbCcccaaaabB", "AbaBababcccccccC", "AaaaaaaaCbcbcbcB", "AaccbBccaaccbbcC", "AacCaabbaaccaabB",
    "AccabcCbaccabccB", "AbabccCcccccabaB", "AaaacbcbCbcbcbcB", "AbaBababababcccC", "AccCabbbacccabbB",
    "AaacbBbcaaacbbbC", "AaaacBbccbbccbbC", "AcccaBbbabbbaccC", "AaacbbbcBbbcaaaC", "AbbaaBbaabbacccC",
    "AaaaaaaacbBccbbC", "AbbaaBbacccccccC", "AaccaabbaaBbaacC", "AaccbbccBbccaacC", "AaaaaaaaaaaacBbC",
    "AaaCaaabaaacaaaB", "AcccbcccacccBccC", "AbaBcccccccccccC", "AbbBcabbCcabccca",
};

struct Bc6hLayout {
    unsigned code;  ///< of two bits if it is below 2, else of five
    /// What follows the code, from the lowest bit: a channel, an endpoint from w to z, and its bit or a range of them.
    std::string_view fields;
};

constexpr Bc6hLayout bc6h_layouts[] = {
    {0, "gy4 by4 bz4 rw09 gw09 bw09 rx04 gz4 gy03 gx04 bz0 gz03 bx04 bz1 by03 ry04 bz2 rz04 bz3"},
    {1, "gy5 gz45 rw06 bz01 by4 gw06 by5 bz2 gy4 bw06 bz3 bz5 bz4 rx05 gy03 gx05 gz03 bx05 by03 ry05 rz05"},
    {2, "rw09 gw09 bw09 rx04 rwa gy03 gx03 gwa bz0 gz03 bx03 bwa bz1 by03 ry04 bz2 rz04 bz3"},
    {6, "rw09 gw09 bw09 rx03 rwa gz4 gy03 gx04 gwa gz03 bx03 bwa bz1 by03 ry03 bz0 bz2 rz03 gy4 bz3"},
    {10, "rw09 gw09 bw09 rx03 rwa by4 gy03 gx03 gwa bz0 gz03 bx04 bwa by03 ry03 bz12 rz03 bz4 bz3"},
    {14, "rw08 by4 gw08 gy4 bw08 bz4 rx04 gz4 gy03 gx04 bz0 gz03 bx04 bz1 by03 ry04 bz2 rz04 bz3"},
    {18, "rw07 gz4 by4 gw07 bz2 gy4 bw07 bz34 rx05 gy03 gx04 bz0 gz03 bx04 bz1 by03 ry05 rz05"},
    {22, "rw07 bz0 by4 gw07 gy5 gy4 bw07 gz5 bz4 rx04 gz4 gy03 gx05 gz03 bx04 bz1 by03 ry04 bz2 rz04 bz3"},
    {26, "rw07 bz1 by4 gw07 by5 gy4 bw07 bz5 bz4 rx04 gz4 gy03 gx04 bz0 gz03 bx05 by03 ry04 bz2 rz04 bz3"},
    {30, "rw05 gz4 bz01 by4 gw05 gy5 by5 bz2 gy4 bw05 gz5 bz3 bz5 bz4 rx05 gy03 gx05 gz03 bx05 by03 ry05 rz05"},
    {3, "rw09 gw09 bw09 rx09 gx09 bx09"},
    {7, "rw09 gw09 bw09 rx08 rwa gx08 gwa bx08 bwa"},
    {11, "rw09 gw09 bw09 rx07 rwb rwa gx07 gwb gwa bx07 bwb bwa"},
    {15, "rw09 gw09 bw09 rx03 rwf rwe rwd rwc rwb rwa gx03 gwf gwe gwd gwc gwb gwa bx03 bwf bwe bwd bwc bwb bwa"},
};

constexpr BptcTables::Partition partition_of(std::string_view texels) {
    BptcTables::Partition partition{};
    for (unsigned texel = 0; texel < 16; ++texel) {
        const bool is_anchor = texels[texel] < 'a';
        partition.subsets |= static_cast<unsigned>(texels[texel] - (is_anchor ? 'A' : 'a')) << 2 * texel;
        partition.anchors |= unsigned{is_anchor} << texel;
    }
    return partition;
}

constexpr BptcTables::Bc6hMode mode_of(const Bc6hLayout& layout) {
    const auto place_in = [](std::string_view letters, char letter) {
        return static_cast<uint8_t>(letters.find(letter));
    };
    constexpr std::string_view digits = "0123456789abcdef";
    BptcTables::Bc6hMode mode{};
    unsigned runs[3]{};
    uint8_t from = layout.code < 2 ? 2 : 5;
    for (std::string_view rest = layout.fields; !rest.empty();) {
        const std::string_view field = rest.substr(0, rest.find(' '));
        rest.remove_prefix(std::min(rest.size(), field.size() + 1));
        const uint8_t channel = place_in("rgb", field[0]), endpoint = place_in("wxyz", field[1]);
        const uint8_t first = place_in(digits, field[2]), count = place_in(digits, field.back()) - first + 1;
        mode.runs[channel][runs[channel]++] = {from, count, static_cast<uint8_t>(16 * endpoint + first)};
        from += count;
        if (endpoint == 0 && channel == 0) mode.endpoint_bits += count;
        if (endpoint == 1) mode.delta_bits[channel] += count;
    }
    return mode;
}

constexpr BptcTables make_tables() {
    BptcTables tables{};
    for (unsigned number = 0; number < 64; ++number) {
        tables.partitions[0][number] = {.anchors = 1};
        tables.partitions[1][number] = partition_of(two_subsets[number]);
        tables.partitions[2][number] = partition_of(three_subsets[number]);
    }
    uint8_t number = 0;  // stays empty, for the reserved codes
    for (const Bc6hLayout& layout : bc6h_layouts) {
        tables.bc6h_modes[++number] = mode_of(layout);
        for (unsigned bits = layout.code; bits < 32; bits += layout.code < 2 ? 4 : 32)
            tables.bc6h_mode_of[bits] = number;
    }
    return tables;
}

}  // namespace

const BptcTables& bptc_tables() {
    static constexpr BptcTables tables = make_tables();
    return tables;
}

}  // namespace zluda::driver
