#include "mask/partial_mask.hpp"

#include <array>
#include <bitset>
#include <numeric>
#include <utility>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr size_t kManyExits = 1000;

// It keeps the order of each byte's. A walk of the trie finds those in the order of their nodes.
std::vector<Exit> by_byte(const std::vector<Exit>& exits) {
  std::array<uint32_t, 257> starts{};
  for (const Exit& exit : exits) ++starts[exit.byte + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Exit> sorted(exits.size());
  for (const Exit& exit : exits) sorted[starts[exit.byte]++] = exit;
  return sorted;
}

void write_up_to(MaskWriter& mask, const Group& group, uint32_t characters, const TokenTrie& vocabulary) {
  if (characters >= group.most_characters) {
    mask.add(group.tokens);
    return;
  }
  if (!group.tokens.dense.empty()) mask.add_common(group.tokens.dense, vocabulary.table().up_to(characters));
  for (const TokenId token : group.tokens.added) {
    if (vocabulary.table().characters(token) <= characters) mask.add(token);
  }
}

void write_by_characters(MaskWriter& mask, const Group& group, Counts counts, const TokenTrie& vocabulary) {
  const Lengths lengths(group.lengths);
  const int64_t beyond = static_cast<int32_t>(group.ticks);
  if (counts.least == 0) {
    const int64_t room = int64_t{counts.most} - lengths.excess(0) - beyond;
    if (room >= 0)
      write_up_to(mask, group, static_cast<uint32_t>(std::min<int64_t>(room, UINT8_MAX)), vocabulary);
    return;
  }
  std::bitset<UINT8_MAX + 1> fits;
  uint32_t shortest_unfit = 0;
  for (uint32_t characters = 0; characters <= group.most_characters; ++characters) {
    const int64_t ticks = characters + beyond;
    fits[characters] = ticks < 0 || lengths.fit_after(counts, static_cast<uint32_t>(ticks));
    if (fits[characters] && shortest_unfit == characters) ++shortest_unfit;
  }
  if (fits.count() == shortest_unfit) {
    if (shortest_unfit > 0) write_up_to(mask, group, shortest_unfit - 1, vocabulary);
    return;
  }
  const auto add_if_fit = [&](TokenId token) {
    if (fits[vocabulary.table().characters(token)]) mask.add(token);
  };
  for_each_bit(group.tokens.dense, add_if_fit);
  std::ranges::for_each(group.tokens.added, add_if_fit);
}

}  // namespace

Words Exits::pack(std::vector<Exit> exits) {
  const auto order = [](const Exit& exit) {
    return std::pair(uint64_t{exit.byte} << 32 | exit.node, exit.ticks);
  };
  if (exits.size() > kManyExits) exits = by_byte(exits);
  if (!std::ranges::is_sorted(exits, {}, order)) std::ranges::sort(exits, {}, order);
  exits.erase(std::ranges::unique(exits, {}, order).begin(), exits.end());
  Words words;
  words.reserve(kHeader + 2 * exits.size());
  words.resize(kHeader);
  for (const Exit& exit : exits) {
    words.push_back(exit.node);
    words.push_back(exit.ticks << 8 | exit.byte);
    words[4] = std::max(words[4], exit.ticks);
  }
  const Hash hash = Hash{}.with_all(words);
  words[0] = static_cast<uint32_t>(hash.low >> 32);
  words[1] = static_cast<uint32_t>(hash.low);
  words[2] = static_cast<uint32_t>(hash.high >> 32);
  words[3] = static_cast<uint32_t>(hash.high);
  return words;
}

bool Exits::is_sound(WordSpan words, const Trie& trie) {
  if (words.empty()) return true;
  if (words.size() <= kHeader || (words.size() - kHeader) % 2 != 0) return false;
  bool is_sound = true;
  uint8_t byte = 0;
  Exits(words).for_each([&](const Exit& exit) {
    is_sound &= exit.node < trie.size() && std::exchange(byte, exit.byte) <= exit.byte;
  });
  return is_sound;
}

size_t OwnedMask::bytes() const {
  size_t total = sizeof(OwnedMask) + arrays.capacity() * sizeof(Words);
  for (const Words& array : arrays) total += array.capacity() * sizeof(uint32_t);
  return total;
}

void Groups::write(MaskWriter& mask, Counts counts, bool by_characters, const TokenTrie& vocabulary) const {
  charge(size() / 16 * 32);
  for_each([&](const Group& group) {
    if (by_characters) {
      write_by_characters(mask, group, counts, vocabulary);
    } else if (Lengths(group.lengths).fit_after(counts, group.ticks)) {
      mask.add(group.tokens);
    }
  });
}

void Groups::write(MaskWriter& mask, const Taken& taken) const {
  for_each([&](const Group& group) {
    if (!MemberRange::is_row(group.lengths) || taken.allows(MemberRange::of(group.lengths)))
      mask.add(group.tokens);
  });
}

}  // namespace tokendex
