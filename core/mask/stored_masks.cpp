#include "mask/stored_masks.hpp"

#include "base/errors.hpp"

namespace tokendex {

StoredMasks::StoredMasks(ByteSpan data) {
  if (data.empty()) return;
  Reader reader(data);
  slots_ = reader.array<Slot>();
  is_checked_ = std::vector<std::atomic<bool>>(slots_.size());
  pool_ = std::make_shared<const Words>(reader.array<uint32_t>());
  require_sound(reader.at_end());
}

Words StoredMasks::store(const std::vector<std::pair<Hash, PartialMaskPtr>>& partials) {
  PoolWriter pool;
  std::vector<Slot> slots(2 * partials.size());
  for (const auto& [key, partial] : partials) {
    size_t slot = first_slot(key, slots.size());
    while (slots[slot].position != 0) slot = next_slot(slot, slots.size());
    slots[slot] = {static_cast<uint32_t>(key.low >> 32), static_cast<uint32_t>(key.low), pool.add(*partial)};
  }
  Words words;
  append_array(words, slots);
  append_array(words, pool.words());
  return words;
}

bool StoredMasks::check(size_t slot, const TokenTrie& vocabulary) const {
  const bool is_sound = is_sound_mask(*pool_, slots_[slot].position, vocabulary);
  is_checked_[slot].store(is_sound, std::memory_order_relaxed);
  return is_sound;
}

PartialMaskPtr StoredMasks::find(Hash key, const TokenTrie& vocabulary) const {
  const uint32_t position = position_of(key, vocabulary);
  return position != 0 ? std::make_shared<const OwnedMask>(OwnedMask{at(position), {}, pool_}) : nullptr;
}

size_t StoredMasks::bytes() const {
  return slots_.size() * (sizeof(Slot) + 1) + (pool_ ? 4 * pool_->size() : 0);
}

}  // namespace tokendex
