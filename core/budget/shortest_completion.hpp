// How many tokens finish a match from a state, the EOS aside.
//
// A state's shortest completion follows from the state alone: each byte is one that lowers its completion
// bytes. So after any token of that text, what is left of the text is the next state's, and a budget that
// fits the count once fits it to the end.
//
// For  true|false , with a token for each letter and  tru  and  false , the shortest completion is  true : 4
// bytes, and 2 tokens. With room for 4 it fits by its bytes alone, and with less it is tokenised.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/memo.hpp"
#include "mask/partial_mask.hpp"
#include "parse/stepper.hpp"
#include "vocabulary/token_trie.hpp"

namespace tokendex {

struct Successor {
  TokenId token;
  Stack state;
};

// Each state that a text token of the trie, or a special token, leads to. It adds to `work`, in trie nodes.
std::vector<Successor> successors(const Program& program, const TokenTrie& vocabulary, const Trie& trie,
                                  const Stack& state, uint64_t& work);

// The same for states that differ only in the room that they have to spare beyond a whole token.
Hash outline(const Stack& state, const TokenTrie& vocabulary);

class Completions {
 public:
  // A longer shortest completion is not tokenised. Each of its bytes counts as a token.
  static constexpr uint64_t kLongestText = 1U << 21;

  Completions(const Program& program, const TokenTrie& vocabulary, size_t memo_bytes);

  // Whether each byte of the program is a token.
  [[nodiscard]] bool spells_bytes() const { return spells_bytes_; }
  // Whether that is so, or each character is. To finish in bytes is then to finish in no more tokens.
  [[nodiscard]] bool spells_all() const { return spells_all_; }

  // kNever if no way to finish was found: there is none, or two bounded searches both missed it.
  uint32_t tokens(const Stack& state);
  // Those of its shortest completion. kNever if the tokens cannot spell that.
  uint32_t text_tokens(const Stack& state);
  // The first of the shortest completion: a byte, a higher number for a special token, or kNever.
  [[nodiscard]] uint32_t completion_symbol(const Moves& moves) const;
  bool fits(const Stack& state, uint32_t most_tokens);
  // Whether, by a quick bound, so many tokens are enough after any token that leaves at most so many
  // completion bytes.
  bool fit_after_any_token(const Stack& state, uint64_t bytes, uint32_t most_tokens) {
    return has_ample_room(state, bytes, vocabulary_.longest(), most_tokens);
  }
  // Writes the tokens of the rest after which so many more can finish a match, by a walk of the whole state.
  void write(const Stack& state, const Rest& rest, uint32_t most_tokens, MaskWriter& mask);

  [[nodiscard]] size_t bytes() const { return links_.bytes() + surveys_.bytes() + stretches_.bytes(); }

 private:
  struct Link;
  using LinkPtr = std::shared_ptr<const Link>;

  // Tokens by how many more must follow them. Those that lead nowhere are left out.
  struct Survey {
    std::vector<std::pair<uint32_t, TokenSet>> levels;
    std::vector<Words> arrays;
  };

  // Some ticks of a counted rule's shortest completion.
  struct Stretch {
    uint32_t saving = 0;      // At least so many fewer tokens than bytes,
    uint32_t last_ticks = 0;  // unless it lies within so many of the last that is due.
  };

  // These four are in savings.cpp. The text may first go on by `reach` bytes.
  bool has_ample_room(const Stack& state, uint64_t bytes, uint32_t reach, uint32_t most_tokens);
  uint64_t saving(const Stack& state, uint64_t most_bytes, uint64_t reach, uint32_t& visits);
  uint64_t saving_of_ticks(const Frame& frame, uint64_t reach);
  [[nodiscard]] Stretch measure_stretch(RuleId id) const;

  // The tokens of the shortest completion's first bytes, or kNever.
  [[nodiscard]] uint32_t first_tokens(Stack state, uint32_t bytes) const;
  [[nodiscard]] Stack after(Stepper& stepper, const Moves& moves, uint32_t symbol) const;
  std::shared_ptr<const Survey> survey(const Stack& state, const Rest& rest, bool counts_tokens);
  [[nodiscard]] Stack nearest(Threads threads) const;
  [[nodiscard]] LinkPtr link(uint32_t symbol, uint32_t weight, LinkPtr next) const;
  uint32_t search(const Stack& state);
  bool search_far(const Stack& state);
  [[nodiscard]] LinkPtr cut_short(const Link& text) const;
  void remember_search(Hash state, uint32_t tokens);

  const Program& program_;
  const TokenTrie& vocabulary_;
  bool spells_bytes_;
  bool spells_all_;
  bool has_exact_bytes_;
  Memo<Link> links_;
  Memo<Survey> surveys_;
  Memo<Stretch> stretches_;
};

}  // namespace tokendex
