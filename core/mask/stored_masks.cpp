#include "mask/stored_masks.hpp"

#include "base/errors.hpp"

namespace tokendex {
namespace {

size_t first_slot(Hash key, size_t slots) { return (key.low >> 32) * slots >> 32; }
size_t next_slot(size_t slot, size_t slots) { return slot + 1 < slots ? slot + 1 : 0; }

}  // namespace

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

uint32_t StoredMasks::position_of(Hash key, const TokenTrie& vocabulary) const {
  size_t slot = first_slot(key, slots_.size());
  for (size_t left = slots_.size(); left > 0; --left, slot = next_slot(slot, slots_.size())) {
    const auto [high, low, position] = slots_[slot];
    if (position == 0) break;
    if ((uint64_t{high} << 32 | low) != key.low) continue;
    if (is_checked_[slot].load(std::memory_order_relaxed)) return position;
    if (!is_sound_mask(*pool_, position, vocabulary)) break;
    is_checked_[slot].store(true, std::memory_order_relaxed);
    return position;
  }
  return 0;
}

PartialMaskPtr StoredMasks::find(Hash key, const TokenTrie& vocabulary) const {
  const uint32_t position = position_of(key, vocabulary);
  return position != 0 ? std::make_shared<const OwnedMask>(OwnedMask{at(position), {}, pool_}) : nullptr;
}

size_t StoredMasks::bytes() const {
  return slots_.size() * (sizeof(Slot) + 1) + (pool_ ? 4 * pool_->size() : 0);
}

}  // namespace tokendex
