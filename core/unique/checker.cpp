#include "unique/checker.hpp"

#include <bit>
#include <string>
#include <utility>

#include "base/threads.hpp"

namespace tokendex {

struct UniquenessChecker::Outer {
  Level level;
  uint32_t farthest_doubt;  // Its bit has no room while a further level is open.
  Hash hash;

  Outer(Level own, uint32_t doubt)
      : level(std::move(own)), farthest_doubt(doubt), hash(level.hash().with(doubt)) {}
  ~Outer() { release_link(std::move(level.outer)); }
};

Hash UniquenessChecker::Level::hash() const {
  return (outer ? outer->hash : Hash{})
      .with(step)
      .with(content)
      .with(uint32_t{is_object}, uint32_t{is_watched});
}

Hash UniquenessChecker::hash() const {
  return hash_with(mode_ == Mode::kNumber ? numeral_.hash() : escape_.hash());
}

Hash UniquenessChecker::outline() const {
  return mode_ == Mode::kNumber ? hash_with(numeral_.outline()) : hash();
}

Hash UniquenessChecker::hash_with(Hash rest) const {
  const Hash hash = level_.hash().with(seen_.hash()).with(blocks_).with(block_.hash());
  return hash.with(rest + Hash{sure_depth_, 0}).with(doubts_, static_cast<uint32_t>(mode_));
}

// Calls `visit(distance, origin)` for each near level that compares the present block. The origin is the
// block's path less that level's step, so it is the same in each of the level's items.
template <class Visit>
void UniquenessChecker::for_each_origin(Visit visit) const {
  const Hash path = level_.path + level_.step;
  const Level* level = &level_;
  for (uint32_t distance = 0; distance < kNearLevels && level->depth > 0; ++distance) {
    if (level->is_watched) visit(distance, (path - level->step).with(blocks_));
    level = &level->outer->level;
  }
}

Hash UniquenessChecker::origin_at_depth() const { return hash_of(depth(), 3).with(blocks_); }

std::optional<UniquenessChecker::Rivals> UniquenessChecker::rivals() const {
  if (!std::has_single_bit(doubts_) || level_.has_far_doubt || mode_ == Mode::kBetween || !escape_.is_idle())
    return std::nullopt;
  Block text = block_;
  uint32_t digits = 0;
  if (mode_ == Mode::kNumber) {
    const std::optional plain = numeral_.plain_text();
    if (!plain) return std::nullopt;
    for (const char byte : *plain) text.bytes[text.size++] = static_cast<uint8_t>(byte);
    digits = static_cast<uint32_t>(plain->size()) - uint32_t{plain->starts_with('-')};
  }
  const Rivals::Role role = doubts_ > 1        ? Rivals::Role::kPartOfItem
                            : level_.is_object ? Rivals::Role::kKey
                                               : Rivals::Role::kItem;
  std::optional<Rivals> found;
  for_each_origin([&](uint32_t distance, Hash origin) {
    const SeenNode* node = doubts_ == 1U << distance ? seen_.settled(origin, text.text()) : nullptr;
    if (node != nullptr) found = Rivals{node, seen_.count_recent(origin, text.text()), digits, role};
  });
  return found;
}

void UniquenessChecker::put(uint8_t byte) {
  block_.bytes[block_.size++] = byte;
  if (doubts_ != 0) {
    for_each_origin([&](uint32_t distance, Hash origin) {
      if ((doubts_ >> distance & 1) != 0 && !seen_.begins(origin, block_.text()))
        doubts_ &= ~(1U << distance);
    });
  }
  if (level_.has_far_doubt && !seen_.begins(origin_at_depth(), block_.text())) {
    level_.has_far_doubt = false;
    sure_depth_ = depth();
  }
  if (block_.size == block_.bytes.size()) end_block();
}

void UniquenessChecker::end_block() {
  if (block_.size == 0) return;
  for_each_origin([&](uint32_t, Hash origin) { seen_.add(origin, block_); });
  if (depth() > kNearLevels) seen_.add(origin_at_depth(), block_);
  blocks_ = blocks_.with(std::exchange(block_, {}).hash());
}

Hash UniquenessChecker::end_scalar() {
  end_block();
  mode_ = Mode::kBetween;
  return std::exchange(blocks_, {});
}

void UniquenessChecker::end_value(Hash value) {
  level_.content = level_.is_object ? level_.content + level_.step.with(value) : level_.content.with(value);
}

void UniquenessChecker::end_number_before(uint8_t byte) {
  if (mode_ != Mode::kNumber || Numeral::may_hold(byte)) return;
  for (const char each : std::exchange(numeral_, {}).canonical_text()) put(static_cast<uint8_t>(each));
  put(kEndOfScalar);
  end_value(end_scalar());
}

void UniquenessChecker::begin_element() {
  level_.is_watched |= level_.is_object;
  level_.step = level_.is_object ? hash_of(level_.depth, 1) : level_.step.with(level_.depth, 2);
}

void UniquenessChecker::open(uint8_t bracket, bool is_guard) {
  if (depth() == 0 && !is_guard) return;
  put(bracket);
  end_scalar();
  const uint32_t farthest = doubts_ >> (kNearLevels - 1);
  doubts_ = doubts_ << 1 & ((1U << kNearLevels) - 1);
  Level inner{nullptr,     level_.path + level_.step,
              {},          {},
              depth() + 1, bracket == '{',
              is_guard,    level_.has_far_doubt || farthest != 0};
  inner.outer = std::make_shared<const Outer>(std::move(level_), farthest);
  level_ = std::move(inner);
  begin_element();
}

void UniquenessChecker::close() {
  if (depth() == 1) {
    *this = {};
    return;
  }
  const Hash value = level_.content.with(uint64_t{level_.is_object});
  const std::shared_ptr outer = level_.outer;
  const bool is_sure = sure_depth_ == depth();
  doubts_ = doubts_ >> 1 | (is_sure ? 0 : outer->farthest_doubt << (kNearLevels - 1));
  level_ = outer->level;
  level_.has_far_doubt &= !is_sure;
  sure_depth_ -= uint32_t{is_sure};
  end_value(value);
  if (!level_.is_watched) return;
  // Each of its scalars may be some earlier item's, and the whole still new.
  const Hash item = level_.path.with(value).with(level_.depth);
  if ((doubts_ & 1) != 0 && !seen_.begins(item, {})) doubts_ &= ~1U;
  seen_.add(item, {});
}

UniquenessChecker::Repeat UniquenessChecker::read(uint8_t byte) {
  if (depth() == 0) return Repeat::kNone;
  end_number_before(byte);
  if (mode_ == Mode::kBetween) return read_between(byte);
  if (mode_ == Mode::kNumber) {
    numeral_.read(byte);
  } else if (escape_.is_open() || byte == '\\') {
    for (const char each : escape_.read(byte)) put(static_cast<uint8_t>(each));
  } else if (byte == '"') {
    return end_string();
  } else {
    put(byte);
  }
  return Repeat::kNone;
}

UniquenessChecker::Repeat UniquenessChecker::read_between(uint8_t byte) {
  if (byte == ',' || is_closer(byte)) {
    const bool repeats = (doubts_ & 1) != 0;
    level_.is_watched &= !repeats;  // No thread with guards here is left.
    if (byte == ',') {
      begin_element();
      doubts_ = (doubts_ & ~1U) | uint32_t{level_.is_watched};
    } else {
      close();
    }
    return repeats ? Repeat::kItem : Repeat::kNone;
  }
  if (byte == '"') {
    mode_ = Mode::kString;
    put(byte);
  } else if (byte == 't' || byte == 'f' || byte == 'n') {  // The other letters of these words say nothing.
    put(byte);
    end_value(end_scalar());
  } else if (byte == '-' || (byte >= '0' && byte <= '9')) {
    mode_ = Mode::kNumber;
    numeral_.read(byte);
    put('0');
  }
  return Repeat::kNone;
}

UniquenessChecker::Repeat UniquenessChecker::end_string() {
  put(kEndOfScalar);
  const Hash text = end_scalar();
  if (!level_.is_object || !level_.is_watched) {
    end_value(text);
    return Repeat::kNone;
  }
  level_.is_watched = false;
  level_.step = text.with(level_.depth);
  return (doubts_ & 1) != 0 ? Repeat::kKey : Repeat::kNone;
}

}  // namespace tokendex
