// The options for an answer's next byte, and what speaks for each.
//
// Inside  {"unit": "k  under the enum  kg, km , they are  g  and  m . Inside a free string they are the
// closing quote, and the bytes that the transcript suggests. Between JSON's symbols white space is no option,
// since the layout decides it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "draft/analogy.hpp"
#include "draft/json_cursor.hpp"
#include "draft/precedents.hpp"
#include "draft/ranker.hpp"
#include "draft/repeats.hpp"
#include "draft/transcript.hpp"
#include "engine/matcher.hpp"
#include "parse/stepper.hpp"

namespace tokendex {

struct DraftRequest {
  const TokenTrie& vocabulary;
  const Matcher* matcher;  // Null for free text. It has not taken an EOS.
  WordSpan context;
  size_t written;  // How many of the context's last tokens are the answer's.
};

// It follows the program alone, so a budget or a uniqueness checker may still refuse its guess.
class Guesser {
 public:
  explicit Guesser(const DraftRequest& request);
  Guesser(const Guesser&) = delete;
  Guesser& operator=(const Guesser&) = delete;

  [[nodiscard]] const Transcript& transcript() const { return transcript_; }
  [[nodiscard]] const JsonCursor& cursor() const { return cursor_; }

  // Works out the two below. With one option there is no choice, and nothing is known of it but its byte.
  void look();
  [[nodiscard]] const Situation& situation() const { return situation_; }
  [[nodiscard]] std::span<Option> options() { return options_; }
  // After `look`, whether white space may come before an option.
  [[nodiscard]] bool may_space() const { return may_space_; }
  // After `look`, the likeliest token that a mark stands for.
  [[nodiscard]] TokenId token_of_mark(uint8_t mark) const;

  // These give false, and change nothing, if it is not allowed.
  bool push(uint8_t byte);
  bool push_special(TokenId token);

 private:
  void find_allowed();
  // Null if the byte is not allowed.
  Option* option_for(uint8_t byte);
  Option* option_at(size_t place);
  Option* option_along(size_t start, std::string_view word);
  bool fits(std::string_view text);

  void describe_place();
  void add_usual_options();
  void add_repeats();
  void add_keys();
  void add_precedent();
  void compare_with_earlier();
  void add_mention();
  void describe_options();

  DraftRequest request_;
  Transcript transcript_;
  JsonCursor cursor_;
  Repeats repeats_;
  Precedents precedents_;
  Analogy analogy_;
  size_t analogy_of_ = kNowhere;

  std::optional<Stepper> stepper_;  // None in free text.
  Threads threads_;
  Moves moves_;
  ByteSet allowed_;
  bool may_space_ = false;
  Words specials_;  // Those that are allowed.
  Situation situation_;
  std::vector<Option> options_;
};

}  // namespace tokendex
