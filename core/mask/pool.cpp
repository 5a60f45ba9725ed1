#include "mask/pool.hpp"

#include <algorithm>
#include <array>
#include <tuple>

namespace tokendex {
namespace {

constexpr size_t kGroupWords = Groups::kRecordWords;

size_t pooled_words(const TokenSet& tokens) {
  return 3 + tokens.dense.size() + tokens.removed.size() + tokens.added.size();
}

bool are_same(const TokenSet& first, const TokenSet& second) {
  const auto place = [](const TokenSet& each) {
    return std::tuple(each.dense.data(), each.removed.data(), each.added.data(), pooled_words(each));
  };
  return place(first) == place(second);
}

// The record of a partial mask or a group begins with the positions of four arrays.
bool has_sound_tokens(WordSpan pool, WordSpan record, const TokenTrie& vocabulary) {
  if (!std::ranges::all_of(record.first(4), [&](uint32_t each) { return is_sound_array(pool, each); }))
    return false;
  const auto [dense, removed, added] = tokens_at(pool, record);
  const uint32_t size = vocabulary.size();
  uint32_t beyond = 0;
  for (const TokenId token : removed) beyond |= uint32_t{token >= size};
  for (const TokenId token : added) beyond |= uint32_t{token >= size};
  if (beyond != 0 || dense.empty()) return beyond == 0;
  const uint32_t spare = (32 - size % 32) % 32;
  return dense.size() == vocabulary.mask_words() &&
         static_cast<uint32_t>(std::countl_zero(dense.back())) >= spare;
}

}  // namespace

uint32_t PoolWriter::add(WordSpan array) {
  if (array.empty()) return 0;
  const auto end = static_cast<uint32_t>(words_.size());
  const auto [position, is_new] = positions_.insert(Hash{}.with_all(array), end);
  if (!is_new && std::ranges::equal(array, array_at(words_, *position))) return *position;
  words_.push_back(static_cast<uint32_t>(array.size()));
  append(words_, array);
  return end;
}

void PoolWriter::add_to(Words& record, const TokenSet& tokens) {
  const auto [mask, is_new] = masks_.insert(Hash{}.with(reinterpret_cast<uintptr_t>(tokens.dense.data())));
  if (is_new) *mask = add(tokens.dense);
  record.insert(record.end(), {*mask, add(tokens.removed), add(tokens.added)});
}

uint32_t PoolWriter::add(const PartialMask& partial) {
  Words record;
  record.reserve(kMaskWords + kGroupWords * partial.groups.size());
  add_to(record, partial.tokens);
  record.insert(record.end(), {add(partial.exits.words()), partial.reach, partial.completion_bytes,
                               uint32_t{partial.by_characters}});
  partial.groups.for_each([&](const Group& group) {
    add_to(record, group.tokens);
    record.insert(record.end(), {add(group.lengths), group.ticks, group.most_characters});
  });
  return add(record);
}

bool is_sound_array(WordSpan pool, uint32_t position) {
  return position < pool.size() && pool[position] < pool.size() - position;
}

bool is_sound_mask(WordSpan pool, uint32_t position, const TokenTrie& vocabulary) {
  if (!is_sound_array(pool, position)) return false;
  const WordSpan record = array_at(pool, position);
  if (record.size() < kMaskWords || (record.size() - kMaskWords) % kGroupWords != 0) return false;
  for (WordSpan rest = record.subspan(kMaskWords); !rest.empty(); rest = rest.subspan(kGroupWords)) {
    if (!has_sound_tokens(pool, rest, vocabulary) || !Lengths::is_sound(array_at(pool, rest[3])) ||
        rest[5] > vocabulary.table().most_characters())
      return false;
  }
  return has_sound_tokens(pool, record, vocabulary) &&
         Exits::is_sound(array_at(pool, record[3]), vocabulary.trie());
}

OwnedMask packed(const PartialMask& partial, std::span<const Group> groups) {
  const size_t record_words = kMaskWords + kGroupWords * groups.size();
  size_t size = 3 + record_words + pooled_words(partial.tokens) + partial.exits.words().size();
  for (const Group& group : groups)
    size +=
        1 + group.lengths.size() + (are_same(group.tokens, partial.tokens) ? 0 : pooled_words(group.tokens));
  Words pool;
  pool.reserve(size);
  pool.resize(2 + record_words);
  pool[1] = static_cast<uint32_t>(record_words);
  const auto add = [&](WordSpan array) {
    if (array.empty()) return uint32_t{0};
    pool.push_back(static_cast<uint32_t>(array.size()));
    pool.insert(pool.end(), array.begin(), array.end());
    return static_cast<uint32_t>(pool.size() - array.size() - 1);
  };
  const auto add_tokens = [&](const TokenSet& tokens) {
    return std::array{add(tokens.dense), add(tokens.removed), add(tokens.added)};
  };
  size_t next = 2;
  const auto record = [&](auto words) {
    for (const uint32_t word : words) pool[next++] = word;
  };
  const std::array all = add_tokens(partial.tokens);
  record(all);
  record(std::array{add(partial.exits.words()), partial.reach, partial.completion_bytes,
                    uint32_t{partial.by_characters}});
  for (const Group& group : groups) {
    record(are_same(group.tokens, partial.tokens) ? all : add_tokens(group.tokens));
    record(std::array{add(group.lengths), group.ticks, group.most_characters});
  }
  OwnedMask copy{mask_at(pool, 1)};
  copy.arrays.push_back(std::move(pool));
  return copy;
}

}  // namespace tokendex
