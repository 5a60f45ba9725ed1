// How likely each option for the next byte is, from what is known of the place and of the option.
//
// It is a network with one small hidden layer, in integers. Each feature has one of a few values, and each
// value has a row of weights. scripts/fit_drafts.py fits them, and must run again when a feature changes.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>
#include <span>

namespace tokendex {

// Bytes that say alike about what follows them. Some that answers often hold have a kind each.
enum class ByteKind : uint8_t {
  kNone,
  kQuote,
  kComma,
  kCloser,
  kBrace,
  kBracket,
  kSpace,
  kLineEnd,
  kZero,
  kOne,
  kDigit,
  kPoint,
  kHyphen,
  kPunctuation,
  kUpper,
  kLower,
  kTrue,
  kFalse,
  kNull,
  kEos,
  kSpecial,
};
inline constexpr uint8_t kByteKinds = 21;

// What is known where a choice is made. Lengths and counts are by their size class.
struct Situation {
  enum Feature : uint8_t {
    kPlace,            // The JsonPlace, and whether it is in an object.
    kBreadth,          // How many bytes are allowed, or that there is no constraint.
    kPosition,         // Later in the draft, first in it, or first in the answer.
    kLastByte,         // Its kind,
    kFirstByte,        // and that of the first of the key or value.
    kWordSize,         // Of the key or value.
    kCommas,           // In the object or array.
    kPrecedent,        // None, the answer's, an example's or a schema's.
    kSpaces,           // Or a number's points: fewer than in the value's precedent, as many or more.
    kSizeToPrecedent,  // The same for the value's bytes.
    kLongestRepeat,    // Its length,
    kRepeatCover,      // how much of the key or value it covers,
    kAfterRepeat,      // the kind of the byte after it, allowed or not,
    kSecondAfter,      // and that of the next.
    kRunSize,          // Of the letters or digits at the end.
    kSeparators,       // How many other bytes the key or value has,
    kLastSeparator,    // and the kind of the last.
    kLastToken,        // Its length, at a draft's start.
    kKeptOrder,        // The value's key was the one that the precedents led to expect, or another.
    kExample,          // An example's value stood in its request. It stands in this one too, or not.
    kKeptValue,        // The value before was its precedent's, its hint, or neither.
    kCount,
  };
  // [feature] -> how many values it has
  static constexpr auto kValues =
      std::to_array<uint8_t>({18, 9,          3,          kByteKinds, kByteKinds, 11,         6,  4, 4, 4, 11,
                              6,  kByteKinds, kByteKinds, 11,         6,          kByteKinds, 11, 3, 3, 5});
  static_assert(kValues.size() == kCount);

  std::array<uint8_t, kCount> features{};
};

// With no kind, it stands for all the bytes that are no option.
struct Option {
  enum Feature : uint8_t {
    kKind,
    kAnswerRepeat,   // The length of the longest repeat in the answer that it follows,
    kPromptRepeat,   // in the prompt,
    kCommonRepeat,   // and among the common texts.
    kShare,          // Of the longest repeats, how many it follows,
    kIsLatest,       // and whether the latest is one.
    kAsPrecedent,    // It goes on as the precedent's value, or as what followed that.
    kAsHint,         // The HintKind.
    kAsAnalogy,      // Its likeness.
    kAsListedKey,    // Earlier or later in the transcript.
    kAsMentioned,    // It goes on as a word near the prompt's end: in JSON, or after all of that.
    kIsNextInOrder,  // It leads to the first key after the previous one, by the alphabet.
    kCompletion,     // How it changes the shortest completion.
    kJoins,          // At a draft's start: the last token and it begin no token, begin one, or are one.
    kCount,
  };
  // [feature] -> how many values it has
  static constexpr auto kValues =
      std::to_array<uint8_t>({kByteKinds, 11, 11, 11, 5, 2, 2, 5, 5, 3, 3, 2, 5, 4});
  static_assert(kValues.size() == kCount);

  uint8_t byte = 0;
  std::array<uint8_t, kCount> features{};
  float chance = 0;
};

struct Weights {
  static constexpr size_t kHidden = 24;
  static constexpr size_t kRows = std::accumulate(Situation::kValues.begin(), Situation::kValues.end(), 0) +
                                  std::accumulate(Option::kValues.begin(), Option::kValues.end(), 0);
  static constexpr float kUnit = 32;
  using Row = std::array<int16_t, kHidden>;

  std::array<Row, kRows> inputs;
  Row output;
};
extern const Weights kWeights;

// Sets the chances, which add up to 1.
void rank(const Situation& situation, std::span<Option> options);

}  // namespace tokendex
