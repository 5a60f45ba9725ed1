// Applying masks to a batch's scores. A score is only copied and compared, so an integer can stand for it.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/threads.hpp"
#include "python/bindings.hpp"
#include "python/buffers.hpp"
#include "python/gil.hpp"

namespace tokendex {
namespace {

using namespace nb::literals;
using Masks = std::vector<std::optional<ByteSpan>>;  // Nothing for a free row.

constexpr size_t kWordBits = 32;
constexpr Py_ssize_t kLongWorkBytes = 4 << 20;
// A look-up vectorises on every processor. A shift by the column needs AVX2.
constexpr auto kBit = [] {
  std::array<uint32_t, kWordBits> bits{};
  for (size_t i = 0; i < kWordBits; ++i) bits[i] = uint32_t{1} << i;
  return bits;
}();

template <class Score>
struct SpecialScores {
  Score forbidden;  // Minus infinity.
  Score lowest;
  Score rescue;
};

// The bits of the 32 columns from this one on. Nothing past the mask's end is allowed.
uint32_t word_at(ByteSpan mask, size_t column) {
  uint32_t word = 0;
  if (column / 8 + sizeof word <= mask.size()) std::memcpy(&word, mask.data() + column / 8, sizeof word);
  return word;
}

bool is_mostly_allowed(ByteSpan mask) {
  const size_t words = mask.size() / sizeof(uint32_t);
  uint32_t full = 0;
  for (size_t i = 0; i < words; ++i) {
    uint32_t word = 0;
    std::memcpy(&word, mask.data() + i * sizeof word, sizeof word);
    full += word == UINT32_MAX ? 1 : 0;
  }
  return full > words / 2;
}

// For free text. In place, it leaves most of the row's memory untouched.
template <class Score>
void forbid_one_by_one(const Score* from, Score* to, size_t width, ByteSpan mask, Score forbidden) {
  if (to != from) std::copy_n(from, width, to);
  for (size_t column = 0; column < width; column += kWordBits) {
    for (uint32_t bits = ~word_at(mask, column); bits != 0; bits &= bits - 1) {
      to[column + std::countr_zero(bits)] = forbidden;
    }
  }
}

// A mixed mask defeats branch prediction. Compilers vectorise the plain form only up to 32 bits.
template <class Score>
Score choose(bool condition, Score then, Score otherwise) {
  if constexpr (std::is_same_v<Score, uint64_t>) {
    return otherwise ^ ((otherwise ^ then) & (Score{0} - Score{condition}));
  } else {
    return condition ? then : otherwise;
  }
}

template <class Score>
void forbid_word_by_word(const Score* from, Score* to, size_t width, ByteSpan mask, Score forbidden) {
  for (size_t column = 0; column < width; column += kWordBits) {
    Score* const scores = to + column;
    const uint32_t word = word_at(mask, column);
    if (word == 0) {
      std::fill_n(scores, kWordBits, forbidden);
      continue;
    }
    if (to != from) std::memcpy(scores, from + column, kWordBits * sizeof(Score));
    for (size_t i = 0; i < kWordBits; ++i) scores[i] = choose((word & kBit[i]) == 0, forbidden, scores[i]);
  }
}

template <class Score>
void mask_row(const Score* from, Score* to, size_t width, ByteSpan mask, Score forbidden) {
  const size_t whole_words = width - width % kWordBits;
  if (is_mostly_allowed(mask)) {
    forbid_one_by_one(from, to, whole_words, mask, forbidden);
  } else {
    forbid_word_by_word(from, to, whole_words, mask, forbidden);
  }
  const uint32_t last = word_at(mask, whole_words);
  for (size_t i = whole_words; i < width; ++i)
    to[i] = (last & kBit[i - whole_words]) == 0 ? forbidden : from[i];
}

// The first allowed column from this one on, or else at least the width.
size_t next_allowed(ByteSpan mask, size_t column, size_t width) {
  while (column < width) {
    const size_t offset = column % kWordBits;
    const uint32_t rest = word_at(mask, column - offset) >> offset;
    if (rest != 0) return column + std::countr_zero(rest);
    column += kWordBits - offset;
  }
  return width;
}

// The search nearly always ends at the first allowed column.
template <class Score>
void rescue_if_all_banned(Score* row, size_t width, ByteSpan mask, SpecialScores<Score> special) {
  const size_t first = next_allowed(mask, 0, width);
  for (size_t i = first; i < width; i = next_allowed(mask, i + 1, width)) {
    if (row[i] != special.forbidden && row[i] != special.lowest) return;
  }
  for (size_t i = first; i < width; i = next_allowed(mask, i + 1, width)) row[i] = special.rescue;
}

template <class Score>
Score* start_of(const Buffer& table) {
  if (table->len > 0 && reinterpret_cast<uintptr_t>(table->buf) % alignof(Score) != 0) {
    throw nb::value_error("The scores are misaligned.");
  }
  return static_cast<Score*>(table->buf);
}

template <class Score>
void mask_rows(const Buffer& scores, const Buffer& out, const Masks& masks, nb::handle special_scores) {
  const std::vector<Score> three = copy_of<Score>(special_scores);
  if (three.size() != 3) throw nb::value_error("There must be three special scores, of the scores' type.");
  const SpecialScores<Score> special{three[0], three[1], three[2]};
  const auto width = static_cast<size_t>(scores->shape[1]);
  const Score* from = start_of<Score>(scores);
  auto* to = start_of<Score>(out);

  const MayReleaseGil guard;
  if (scores->len >= kLongWorkBytes) begin_long_work();
  for (const auto& mask : masks) {
    if (mask) {
      mask_row(from, to, width, *mask, special.forbidden);
      rescue_if_all_banned(to, width, *mask, special);
    } else if (to != from) {
      std::copy_n(from, width, to);
    }
    from += width;
    to += width;
  }
}

// A tuple and its bytes cannot change, so the spans hold while the GIL is released.
Masks spans_of(const nb::tuple& masks) {
  Masks spans(masks.size());
  for (size_t row = 0; row < spans.size(); ++row) {
    const nb::handle mask = masks[row];
    if (mask.is_none()) continue;
    if (!nb::isinstance<nb::bytes>(mask)) throw nb::type_error("A mask must be bytes or None.");
    const auto bytes = nb::borrow<nb::bytes>(mask);
    spans[row] = ByteSpan(static_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
  return spans;
}

void mask_scores(nb::handle scores, nb::handle out, const nb::tuple& masks, nb::handle special_scores) {
  const Buffer from(scores, PyBUF_ND);
  const Buffer to(out, PyBUF_ND | PyBUF_WRITABLE);
  const Masks spans = spans_of(masks);
  if (from->ndim != 2 || static_cast<size_t>(from->shape[0]) != spans.size() || from->len != to->len) {
    throw nb::value_error("The scores must have a row for each mask, and `out` as many bytes as they have.");
  }
  switch (from->itemsize) {
    case 1:
      return mask_rows<uint8_t>(from, to, spans, special_scores);
    case 2:
      return mask_rows<uint16_t>(from, to, spans, special_scores);
    case 4:
      return mask_rows<uint32_t>(from, to, spans, special_scores);
    case 8:
      return mask_rows<uint64_t>(from, to, spans, special_scores);
    default:
      // Its padding would spoil a comparison of bits.
      if (from->itemsize != sizeof(long double)) throw nb::value_error("The scores are of no floating type.");
      return mask_rows<long double>(from, to, spans, special_scores);
  }
}

}  // namespace

void bind_scores(nb::module_& module) {
  module.def("mask_scores", mask_scores, "scores"_a, "out"_a, "masks"_a, "special_scores"_a,
             nb::sig("def mask_scores(scores: object, out: object, masks: tuple[bytes | None, ...], "
                     "special_scores: object) -> None"),
             "Write contiguous scores to `out`, which may be themselves, with each row's mask applied.\n\n"
             "None frees a row. The special scores are minus infinity, the lowest finite score, and the\n"
             "one that a row's allowed columns get if they are all at those two.");
}

}  // namespace tokendex
