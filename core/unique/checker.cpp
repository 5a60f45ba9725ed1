#include "unique/checker.hpp"

#include <array>
#include <bit>
#include <string_view>
#include <utility>

#include "base/threads.hpp"

namespace tokendex {
namespace {

constexpr uint8_t kEndOfString = 0xFF;  // UTF-8 has no such byte.
constexpr std::string_view kEscapeLetters = "bfnrt";
constexpr std::string_view kEscapedCharacters = "\b\f\n\r\t";

uint32_t hex_value(uint8_t digit) { return (digit <= '9' ? digit : digit + 9U) & 15; }

}  // namespace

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
  return hash_with(mode_ == Mode::kNumber ? numeral_.hash() : hash_of(hex_, high_half_));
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

SeenBlock UniquenessChecker::block_at_depth() const { return {hash_of(depth(), 3).with(blocks_), block_}; }

void UniquenessChecker::put(uint8_t byte) {
  block_.bytes[block_.size++] = byte;
  if (doubts_ != 0) {
    for_each_origin([&](uint32_t distance, Hash origin) {
      if ((doubts_ >> distance & 1) != 0 && !seen_.begins({origin, block_})) doubts_ &= ~(1U << distance);
    });
  }
  if (level_.has_far_doubt && !seen_.begins(block_at_depth())) {
    level_.has_far_doubt = false;
    sure_depth_ = depth();
  }
  if (block_.size == block_.bytes.size()) end_block();
}

void UniquenessChecker::put_character(uint32_t code) {
  const int more = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  put(static_cast<uint8_t>(more == 0 ? code : 0xFF80U >> more | code >> (6 * more)));
  for (int i = more; i-- > 0;) put(static_cast<uint8_t>(0x80 | (code >> (6 * i) & 0x3F)));
}

void UniquenessChecker::end_block() {
  if (block_.size == 0) return;
  for_each_origin([&](uint32_t, Hash origin) { seen_.add({origin, block_}); });
  if (depth() > kNearLevels) seen_.add(block_at_depth());
  blocks_ = blocks_.with(std::exchange(block_, {}).hash());
}

Hash UniquenessChecker::end_scalar() {
  end_block();
  mode_ = Mode::kBetween;
  return std::exchange(blocks_, {});
}

void UniquenessChecker::end_value(Hash value) {
  level_.content = level_.is_object ? level_.content + level_.step.with(value) : level_.content.with(value);
  if (!level_.is_watched) return;
  const SeenBlock item{level_.path.with(value).with(level_.depth), {}};
  if ((doubts_ & 1) != 0 && !seen_.begins(item)) doubts_ &= ~1U;
  seen_.add(item);
}

void UniquenessChecker::end_number() {
  for (const uint8_t byte : std::bit_cast<std::array<uint8_t, 8>>(std::exchange(numeral_, {}).value()))
    put(byte);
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
}

UniquenessChecker::Repeat UniquenessChecker::read(uint8_t byte) {
  if (depth() == 0) return Repeat::kNone;
  if (mode_ == Mode::kNumber) {
    if (numeral_.read(byte)) return Repeat::kNone;
    end_number();
  }
  if (mode_ == Mode::kBetween) return read_between(byte);
  if (mode_ != Mode::kString) {
    read_escape(byte);
  } else if (byte == '"') {
    return end_string();
  } else if (byte == '\\') {
    mode_ = Mode::kEscape;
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
  put(kEndOfString);
  const Hash text = end_scalar();
  if (!level_.is_object || !level_.is_watched) {
    end_value(text);
    return Repeat::kNone;
  }
  level_.is_watched = false;
  level_.step = text.with(level_.depth);
  return (doubts_ & 1) != 0 ? Repeat::kKey : Repeat::kNone;
}

void UniquenessChecker::read_escape(uint8_t byte) {
  if (mode_ == Mode::kEscape && byte == 'u') {
    mode_ = Mode::kHexDigits;
    hex_ = 1;
    return;
  }
  if (mode_ == Mode::kEscape) {
    const size_t letter = kEscapeLetters.find(static_cast<char>(byte));
    mode_ = Mode::kString;
    put(letter == std::string_view::npos ? byte : static_cast<uint8_t>(kEscapedCharacters[letter]));
    return;
  }
  hex_ = hex_ << 4 | hex_value(byte);
  if (hex_ < 0x10000) return;
  mode_ = Mode::kString;
  const uint32_t unit = std::exchange(hex_, 0) & 0xFFFF;
  if (unit >= 0xD800 && unit < 0xDC00) {
    high_half_ = unit;
  } else if (const uint32_t high = std::exchange(high_half_, 0); high != 0) {
    put_character(0x10000 + ((high & 0x3FF) << 10 | (unit & 0x3FF)));
  } else {
    put_character(unit);
  }
}

}  // namespace tokendex
