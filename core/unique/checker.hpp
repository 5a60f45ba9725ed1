// Reads JSON beside a program, and finds the items and keys that repeat an earlier one of their container.
//
// It starts at a bracket that the program reads by a guard, and stops where that closes. It compares values,
// not texts: strings are decoded, numbers are doubles, and the order of keys does not count.
//
// From a comma on, the new item or key is *in doubt*. The doubt ends once it has, at some path, a beginning
// that no earlier one has there. Most end within a token, and the program alone then tells what may follow.
// So  ["ab","a  is in doubt. A  c  ends that, while after  b"  the  ]  reports a repeat.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/hash.hpp"
#include "unique/escape.hpp"
#include "unique/numeral.hpp"
#include "unique/seen_blocks.hpp"

namespace tokendex {

inline bool is_opener(uint8_t byte) { return byte == '[' || byte == '{'; }
inline bool is_closer(uint8_t byte) { return byte == ']' || byte == '}'; }

class UniquenessChecker {
 public:
  enum class Repeat : uint8_t {
    kNone,
    kItem,  // The byte is the comma or bracket after it.
    kKey,   // The byte is its closing quote.
  };

  // The earlier strings or integers that begin as the present one does, and that keep it in doubt.
  struct Rivals {
    enum class Role : uint8_t { kItem, kKey, kPartOfItem };

    const SeenNode* node;  // It lasts while the checker is unchanged.
    uint32_t recent;       // At most so many more are not yet below the node.
    uint32_t digits;       // Of the integer so far. 0 in a string.
    Role role;
  };

  // How many containers are open. With none, it is idle.
  [[nodiscard]] uint32_t depth() const { return level_.depth; }
  [[nodiscard]] bool is_in_doubt() const { return doubts_ != 0 || level_.has_far_doubt; }
  [[nodiscard]] bool has_far_doubt() const { return level_.has_far_doubt; }
  [[nodiscard]] bool is_in_string() const { return mode_ == Mode::kString; }
  [[nodiscard]] Hash hash() const;
  // For a search, which need not try each of the endless spellings of one double.
  [[nodiscard]] Hash outline() const;

  // Nothing unless just one container is in doubt, and the text stands in a string or after an integer's
  // digit.
  [[nodiscard]] std::optional<Rivals> rivals() const;

  // For a checker that is kept, and not only tried on a token.
  void settle() { seen_.settle(); }
  // Ends a number that the byte is no part of, as reading the byte would.
  void end_number_before(uint8_t byte);
  // Reads an opening bracket outside a string. An array's items are compared only if that is by a guard.
  void open(uint8_t bracket, bool is_guard);
  // Reads any other byte.
  Repeat read(uint8_t byte);

 private:
  enum class Mode : uint8_t { kBetween, kNumber, kString };
  // A value tells on the items of so many containers around it. Those further out stay in doubt,
  // until it has a beginning that no value has had at its depth.
  static constexpr uint32_t kNearLevels = 16;

  struct Outer;
  struct Level {
    std::shared_ptr<const Outer> outer;
    Hash path;     // The sum of the steps of all levels around it.
    Hash step;     // To the present item, key or value.
    Hash content;  // Of what is complete.
    uint32_t depth = 0;
    bool is_object = false;
    bool is_watched = false;  // Whether its items, or now its keys, are compared.
    bool has_far_doubt = false;

    [[nodiscard]] Hash hash() const;
  };

  template <class Visit>
  void for_each_origin(Visit visit) const;
  [[nodiscard]] Hash hash_with(Hash rest) const;
  [[nodiscard]] Hash origin_at_depth() const;
  void put(uint8_t byte);
  void end_block();
  Hash end_scalar();
  void end_value(Hash value);
  void begin_element();
  void close();
  Repeat read_between(uint8_t byte);
  Repeat end_string();

  Level level_;
  SeenBlocks seen_;
  Block block_;  // The end of the present scalar,
  Hash blocks_;  // and what came before that.
  Numeral numeral_;
  Escape escape_;
  uint32_t doubts_ = 0;      // A bit for each near level, from the innermost out.
  uint32_t sure_depth_ = 0;  // The far doubts that levels up to this depth hold have ended.
  Mode mode_ = Mode::kBetween;
};

}  // namespace tokendex
