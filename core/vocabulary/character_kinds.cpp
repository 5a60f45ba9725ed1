#include "vocabulary/character_kinds.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <string_view>

namespace tokendex {
namespace {

constexpr uint32_t kCodes = 1U << 21;

// The kinds are a guess at what patterns tell apart. A poor guess costs time, and changes no answer.
enum Kind : uint8_t {
  kLower = CharacterKinds::kIrregular + 1,
  kUpper,
  kDigit,
  kControl,
  kSymbol,  // Or whatever else has no kind of its own.
  kLatin,
  kGreek,
  kCyrillic,
  kHebrew,
  kArabic,
  kKana,
  kHan,
  kHangul,
  kOtherLetter,
  kAccent,
  kPunctuation,
  kFirstMark,
};
constexpr std::string_view kMarks = "\t\n\r !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x7f";
static_assert(kFirstMark + kMarks.size() <= CharacterKinds::kKinds);

struct Run {
  uint32_t first;
  Kind kind;
};
// Each lasts until the next. Those of the scripts hold letters, and none of their accents or punctuation.
constexpr auto kRuns = std::to_array<Run>({
    {0x80, kSymbol},        {0xC0, kLatin},        {0xD7, kSymbol},       {0xD8, kLatin},
    {0xF7, kSymbol},        {0xF8, kLatin},        {0x2B0, kSymbol},      {0x300, kAccent},
    {0x370, kSymbol},       {0x388, kGreek},       {0x400, kCyrillic},    {0x482, kSymbol},
    {0x48A, kCyrillic},     {0x530, kOtherLetter}, {0x559, kSymbol},      {0x560, kOtherLetter},
    {0x589, kSymbol},       {0x5D0, kHebrew},      {0x5F3, kSymbol},      {0x620, kArabic},
    {0x64B, kAccent},       {0x660, kSymbol},      {0x671, kArabic},      {0x6D4, kSymbol},
    {0xE01, kOtherLetter},  {0xE31, kAccent},      {0xE32, kOtherLetter}, {0xE34, kAccent},
    {0xE3F, kSymbol},       {0xE40, kOtherLetter}, {0xE47, kAccent},      {0xE4F, kSymbol},
    {0x1000, kOtherLetter}, {0x102B, kAccent},     {0x103F, kSymbol},     {0x10D0, kOtherLetter},
    {0x10FB, kSymbol},      {0x1E00, kLatin},      {0x1F00, kSymbol},     {0x2010, kPunctuation},
    {0x2028, kSymbol},      {0x3041, kKana},       {0x30FB, kSymbol},     {0x30FC, kKana},
    {0x3100, kSymbol},      {0x4E00, kHan},        {0xA000, kSymbol},     {0xAC00, kHangul},
    {0xD7A4, kSymbol},
});

constexpr auto kAsciiKinds = [] {
  std::array<uint8_t, 0x80> kinds{};
  kinds.fill(kControl);
  std::fill_n(&kinds['a'], 26, kLower);
  std::fill_n(&kinds['A'], 26, kUpper);
  std::fill_n(&kinds['0'], 10, kDigit);
  for (size_t i = 0; i < kMarks.size(); ++i)
    kinds[static_cast<uint8_t>(kMarks[i])] = static_cast<uint8_t>(kFirstMark + i);
  return kinds;
}();

uint8_t kind_of(uint32_t code) {
  if (code < kAsciiKinds.size()) return kAsciiKinds[code];
  if (code >= 0x900 && code < 0xD80) {  // The scripts of India each have 128 codes, and lay them out alike.
    const uint32_t place = code % 0x80;
    return place >= 0x4 && place < 0x3A ? kOtherLetter : place < 0x4E && place != 0x3D ? kAccent : kSymbol;
  }
  return std::prev(std::ranges::upper_bound(kRuns, code, {}, &Run::first))->kind;
}

// The character that the bytes up to a node end in.
struct Decoding {
  CharacterKinds::Character bytes = 0;
  uint32_t code = 0;
  uint8_t size = 0;
  uint8_t missing = 0;
  uint8_t depth = 0;
  bool is_regular = true;

  [[nodiscard]] Decoding after(uint8_t byte) const {
    const auto ones = static_cast<uint8_t>(std::countl_one(byte));
    if (!is_regular || (missing > 0) != (ones == 1) || ones > 4 || depth == CharacterKinds::kDeepest)
      return {0, 0, 0, 0, 0, false};
    if (missing == 0) {
      return {byte,
              byte & (0x7FU >> ones),
              1,
              static_cast<uint8_t>(std::max(ones - 1, 0)),
              static_cast<uint8_t>(depth + 1),
              true};
    }
    constexpr std::array<uint32_t, 4> kLowest{0, 0x80, 0x800, 0x10000};  // [size - 1]
    const uint32_t longer = code << 6 | (byte & 0x3FU);
    return {bytes | uint32_t{byte} << (8 * size), longer, static_cast<uint8_t>(size + 1),
            static_cast<uint8_t>(missing - 1),    depth,  missing > 1 || longer >= kLowest[size]};
  }
};

}  // namespace

CharacterKinds::CharacterKinds(const Trie& trie) : nodes_(trie.size()) {
  std::vector<bool> is_met(kCodes);
  std::vector<Decoding> parents{{}};
  std::vector<Decoding> level;
  for (TrieIndex parent = Trie::kRoot; !parents.empty(); parents.swap(level), level.clear()) {
    for (const Decoding& before : parents) {
      for (const TrieIndex node : trie.children(parent++)) {
        const Decoding& own = level.emplace_back(before.after(trie.byte(node)));
        nodes_[node] = {own.is_regular ? kUnfinished : kIrregular, own.depth};
        if (!own.is_regular || own.missing > 0) continue;
        nodes_[node].kind = kind_of(own.code);
        if (!is_met[own.code]) characters_[nodes_[node].kind].push_back(own.bytes);
        is_met[own.code] = true;
      }
    }
  }
  const auto last_byte_aside = [](Character bytes) {
    return bytes & ((1U << (std::bit_width(bytes | 1U) - 1) / 8 * 8) - 1);
  };
  for (int kind = 0; kind < kKinds; ++kind) {
    std::ranges::sort(characters_[kind], {}, last_byte_aside);
    for (const Character character : characters_[kind])
      first_bytes_[kind].add(static_cast<uint8_t>(character));
  }
}

}  // namespace tokendex
