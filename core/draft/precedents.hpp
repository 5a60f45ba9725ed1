// What a transcript holds for the JSON member that is being written: an earlier member with the same key.
// That may stand in an example, in an earlier item, or among the properties of a schema in the prompt.
//
// After  {"unit": {"default": "kg"}, "amount": {}}  and the answer's  {"unit": , the hint is  "kg" . Once the
// value is written, a comma follows as it did there, and then the key  "amount" .
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "draft/json_cursor.hpp"

namespace tokendex {

// Each place is one of the transcript, or kNowhere.
class Precedents {
 public:
  enum class HintKind : uint8_t { kNone, kDefault, kExample, kEnum, kProse };
  struct Hint {
    size_t at = kNowhere;
    HintKind kind = HintKind::kNone;
  };
  struct Precedent {
    size_t value = kNowhere;
    size_t next = kNowhere;  // The comma or bracket after it.
    Hint hint{};             // A value that it suggests, if it is a schema.
  };
  struct Listed {
    size_t key = kNowhere;
    bool is_later = false;  // It stands after the previous key's precedent.
  };

  Precedents(const Transcript& transcript, const JsonCursor& cursor)
      : transcript_(transcript), cursor_(cursor) {}

  // These are for a cursor inside JSON. That of the value at which it stands, or which it has just ended.
  Precedent of_value() { return of_value(cursor_.levels().size() - 1); }
  Precedent of_key(JsonCursor::Range key);
  // The key that followed the previous key's precedent, or that opened the object's.
  size_t next_key();
  // The first key from there on, in a circle, that goes on from the cursor's word with a text that fits.
  Listed listed_key(const std::function<bool(std::string_view)>& fits);

 private:
  Precedent of_value(size_t depth);

  Precedent before_key();
  const std::vector<size_t>& key_ends();
  [[nodiscard]] size_t after_value(size_t at) const;
  [[nodiscard]] std::string_view key_before(size_t end) const;
  Hint hint_between(size_t start, size_t stop);

  const Transcript& transcript_;
  const JsonCursor& cursor_;
  std::vector<size_t> key_ends_;  // After each colon that follows a quote, up to `keys_found_to_`.
  size_t keys_found_to_ = 0;
  std::vector<std::pair<size_t, Precedent>> known_;  // By the start of the answer's key.
};

}  // namespace tokendex
