#include "match/stored_pieces.hpp"

#include <algorithm>
#include <iterator>

#include "base/errors.hpp"
#include "match/piece_pool.hpp"

namespace tokendex {

StoredPieces::StoredPieces(ByteSpan data) {
  if (data.empty()) return;
  Reader reader(data);
  keys_ = reader.array<Key>();
  is_checked_ = std::vector<std::atomic<bool>>(keys_.size());
  pool_ = std::make_shared<const Words>(reader.array<uint32_t>());
  require_sound(reader.at_end() && std::ranges::is_sorted(keys_, {}, &Key::value));
}

Words StoredPieces::store(const std::vector<std::pair<Hash, PiecePtr>>& pieces) {
  PoolWriter pool;
  std::vector<Key> keys;
  keys.reserve(pieces.size());
  for (const auto& [key, piece] : pieces) {
    keys.push_back({static_cast<uint32_t>(key.low >> 32), static_cast<uint32_t>(key.low), pool.add(*piece)});
  }
  std::ranges::sort(keys, {}, &Key::value);
  Words words;
  append_array(words, keys);
  append_array(words, pool.words());
  return words;
}

const StoredPieces::Key* StoredPieces::checked(Hash key, const Lexicon& lexicon) const {
  // Keys are spread evenly, so a key's own value says about where it is.
  auto found = keys_.begin() + static_cast<ptrdiff_t>((key.low >> 32) * keys_.size() >> 32);
  while (found != keys_.begin() && std::prev(found)->value() >= key.low) --found;
  while (found != keys_.end() && found->value() < key.low) ++found;
  if (found == keys_.end() || found->value() != key.low) return nullptr;
  std::atomic<bool>& is_checked = is_checked_[static_cast<size_t>(found - keys_.begin())];
  if (!is_checked.load(std::memory_order_relaxed)) {
    if (!is_sound_piece(*pool_, found->position, lexicon)) return nullptr;
    is_checked.store(true, std::memory_order_relaxed);
  }
  return &*found;
}

PiecePtr StoredPieces::find(Hash key, const Lexicon& lexicon) const {
  const Key* found = checked(key, lexicon);
  return found != nullptr ? std::make_shared<const Piece>(piece_at(pool_, found->position)) : nullptr;
}

bool StoredPieces::view(Hash key, const Lexicon& lexicon, Piece& piece) const {
  const Key* found = checked(key, lexicon);
  return found != nullptr && view_piece(*pool_, found->position, piece).empty();
}

size_t StoredPieces::bytes() const {
  return keys_.size() * (sizeof(Key) + 1) + (pool_ ? 4 * pool_->size() : 0);
}

}  // namespace tokendex
