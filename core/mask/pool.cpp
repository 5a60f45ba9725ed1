#include "mask/pool.hpp"

#include <algorithm>

namespace tokendex {
namespace {

// A partial mask is its tokens, exits, reach, completion bytes and `by_characters`, and then its groups. A
// group is its tokens, lengths, ticks and most characters. Tokens are three arrays.
constexpr size_t kMaskWords = 7;
constexpr size_t kGroupWords = 6;

TokenSet tokens_at(WordSpan pool, WordSpan record) {
  return {array_at(pool, record[0]), array_at(pool, record[1]), array_at(pool, record[2])};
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
  for (const Group& group : partial.groups) {
    add_to(record, group.tokens);
    record.insert(record.end(), {add(group.lengths), group.ticks, group.most_characters});
  }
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

bool has_groups(WordSpan pool, uint32_t position) { return pool[position] > kMaskWords; }

PartialMask mask_without_groups(WordSpan pool, uint32_t position) {
  const WordSpan record = pool.subspan(position + 1, kMaskWords);
  return {tokens_at(pool, record), {}, Exits(array_at(pool, record[3])), record[4], record[5],
          record[6] != 0};
}

OwnedMask mask_at(const std::shared_ptr<const Words>& pool, uint32_t position) {
  OwnedMask partial{mask_without_groups(*pool, position)};
  WordSpan rest = array_at(*pool, position).subspan(kMaskWords);
  partial.own_groups.reserve(rest.size() / kGroupWords);
  for (; !rest.empty(); rest = rest.subspan(kGroupWords)) {
    partial.own_groups.push_back({tokens_at(*pool, rest), array_at(*pool, rest[3]), rest[4], rest[5]});
  }
  partial.groups = partial.own_groups;
  partial.lender = pool;
  return partial;
}

}  // namespace tokendex
