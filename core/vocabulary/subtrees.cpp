#include "vocabulary/subtrees.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <string_view>

namespace tokendex {
namespace {

constexpr uint32_t kCodes = 1U << 21;
constexpr uint8_t kUnfinished = UINT8_MAX;  // In place of a kind.
constexpr uint8_t kDeepest = 250;           // A token's count of characters is exact only so far.

// The kinds are a guess at what patterns tell apart. A poor guess costs time, and changes no answer.
enum Kind : uint8_t {
  kLower = Subtrees::kIrregular + 1,
  kUpper,
  kDigit,
  kControl,
  kSymbol,
  kLatin,
  kGreek,
  kCyrillic,
  kHebrew,
  kArabic,
  kKana,
  kHan,
  kHangul,
  kOtherScript,
  kFirstMark,
};
constexpr std::string_view kMarks = "\t\n\r !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x7f";
static_assert(kFirstMark + kMarks.size() <= Subtrees::kKinds);

struct Run {
  uint32_t first;
  Kind kind;
};
// Each lasts until the next. Those of the scripts hold letters, and none of their accents or punctuation.
constexpr auto kRuns = std::to_array<Run>({
    {0x80, kSymbol},        {0xC0, kLatin},        {0xD7, kSymbol},        {0xD8, kLatin},
    {0xF7, kSymbol},        {0xF8, kLatin},        {0x2B0, kSymbol},       {0x388, kGreek},
    {0x400, kCyrillic},     {0x482, kSymbol},      {0x48A, kCyrillic},     {0x530, kOtherScript},
    {0x5D0, kHebrew},       {0x5F3, kSymbol},      {0x620, kArabic},       {0x64B, kSymbol},
    {0x671, kArabic},       {0x6D4, kOtherScript}, {0x1E00, kLatin},       {0x1F00, kOtherScript},
    {0x2000, kSymbol},      {0x3041, kKana},       {0x30FB, kSymbol},      {0x30FC, kKana},
    {0x3100, kOtherScript}, {0x4E00, kHan},        {0xA000, kOtherScript}, {0xAC00, kHangul},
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
  return std::prev(std::ranges::upper_bound(kRuns, code, {}, &Run::first))->kind;
}

// The character that the bytes up to a node end in.
struct Decoding {
  Subtrees::Character bytes = 0;
  uint32_t code = 0;
  uint8_t size = 0;
  uint8_t missing = 0;
  uint8_t depth = 0;
  bool is_regular = true;

  [[nodiscard]] Decoding after(uint8_t byte) const {
    const auto ones = static_cast<uint8_t>(std::countl_one(byte));
    if (!is_regular || (missing > 0) != (ones == 1) || ones > 4 || depth == kDeepest)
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

std::vector<uint8_t> Subtrees::decode(const Trie& trie) {
  std::vector<uint8_t> kinds(trie.size(), kUnfinished);
  std::vector<bool> is_met(kCodes);
  std::vector<Decoding> parents{{}};
  std::vector<Decoding> level;
  for (TrieIndex parent = Trie::kRoot; !parents.empty(); parents.swap(level), level.clear()) {
    for (const Decoding& before : parents) {
      for (const TrieIndex node : trie.children(parent++)) {
        const Decoding& own = level.emplace_back(before.after(trie.byte(node)));
        subtrees_[node].characters = subtrees_[node].most_characters = own.depth;
        if (!own.is_regular || (own.missing > 0 && !trie.tokens(node).empty())) kinds[node] = kIrregular;
        if (!own.is_regular || own.missing > 0) continue;
        kinds[node] = kind_of(own.code);
        if (!is_met[own.code]) characters_[kinds[node]].push_back(own.bytes);
        is_met[own.code] = true;
      }
    }
  }
  return kinds;
}

Subtrees::Subtrees(const Trie& trie) : subtrees_(trie.size()) {
  const std::vector<uint8_t> kinds = decode(trie);
  Words counts(trie.size());
  for (TrieIndex node = trie.size(); node-- > 0;) {
    Subtree& whole = subtrees_[node];
    for (const TrieIndex child : trie.children(node)) {
      Subtree& part = subtrees_[child];
      whole.kinds |= part.kinds | (kinds[child] == kUnfinished ? 0 : Kinds{1} << kinds[child]);
      counts[node] += counts[child] + static_cast<uint32_t>(trie.tokens(child).size());
      whole.most_characters = std::max(whole.most_characters, part.most_characters);
      if (kinds[child] == kUnfinished || kinds[child] == kIrregular) part.kinds |= Kinds{1} << kIrregular;
    }
    whole.token_count = static_cast<uint16_t>(counts[node]);
    if (counts[node] > UINT16_MAX) whole.kinds |= Kinds{1} << kIrregular;
  }
  tokens_.resize(counts[Trie::kRoot]);
  for (TrieIndex node = Trie::kRoot; node < trie.size(); ++node) {
    uint32_t next = subtrees_[node].first_token;
    for (const TrieIndex child : trie.children(node)) {
      for (const TokenId token : trie.tokens(child)) tokens_[next++] = token;
      subtrees_[child].first_token = next;
      next += counts[child];
    }
  }
}

}  // namespace tokendex
