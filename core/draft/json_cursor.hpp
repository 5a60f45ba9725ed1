// Where an answer stands in its JSON, and how it is laid out. This only steers guesses, so it is lenient:
// whatever is no JSON is text.
//
// After  {"a": [1,  it is before the next item, two levels deep, and expects a space, as after the colon.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "draft/transcript.hpp"

namespace tokendex {

enum class JsonPlace : uint8_t {
  kText,
  kKey,
  kString,
  // White space means nothing from here on.
  kScalar,
  kBeforeFirst,  // Key or item.
  kBeforeNext,
  kBeforeColon,
  kAfterColon,
  kAfterValue,
};

class JsonCursor {
 public:
  // Of the transcript. A key's has its quotes.
  struct Range {
    size_t start = kNowhere;
    size_t size = 0;
  };
  // An open object or array.
  struct Level {
    bool is_object = false;
    uint32_t commas = 0;
    Range key{};
    Range previous_key{};
    size_t value = kNowhere;
    size_t previous_value = kNowhere;
    Range line{};  // The white space after its bracket, if that holds a line end.
  };
  struct Spacing {
    std::string text;
    bool is_sure;  // The answer itself shows it.
  };

  // It reads the answer. Until that shows its own layout, the prompt's last key does.
  explicit JsonCursor(const Transcript& transcript);

  // Reads what was added to the transcript.
  void catch_up();

  [[nodiscard]] JsonPlace place() const { return place_; }
  [[nodiscard]] const std::vector<Level>& levels() const { return levels_; }
  [[nodiscard]] bool skips_spaces() const { return place_ >= JsonPlace::kScalar; }
  [[nodiscard]] bool is_before_key() const;
  // The key, string or scalar so far, with its opening quote.
  [[nodiscard]] std::string_view word() const;
  // The white space that is still to come, if this byte is the next other one.
  [[nodiscard]] Spacing spacing_before(uint8_t byte) const;

 private:
  // What was last seen, or else a guess.
  struct Habit {
    bool holds = false;
    bool is_seen = false;
  };

  [[nodiscard]] std::string_view text_of(Range range) const;
  [[nodiscard]] std::string_view outer_line() const;
  [[nodiscard]] Spacing whole_spacing_before(uint8_t byte) const;
  void guess_layout();
  void read(uint8_t byte);
  void read_quoted(uint8_t byte);
  void read_symbol(uint8_t byte);
  void note_layout();
  void begin_value(uint8_t byte);
  void open(uint8_t bracket);
  void leave_json();

  const Transcript& transcript_;
  size_t at_;
  size_t gap_start_;  // After the last byte that is no white space.
  JsonPlace place_ = JsonPlace::kText;
  bool is_escaped_ = false;
  std::vector<Level> levels_;
  std::array<Habit, 2> breaks_lines_;  // [is_object]
  Habit space_after_colon_{true};
  Habit space_after_comma_;
  std::string indent_ = "  ";
  bool is_indent_seen_ = false;
};

}  // namespace tokendex
