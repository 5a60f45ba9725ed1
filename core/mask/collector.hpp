// Puts a partial mask together from the nodes of the trie that a walk reaches.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "base/hash.hpp"
#include "mask/partial_mask.hpp"
#include "program/program.hpp"

namespace tokendex {

// A way in which a frame with a tally may stand, under whatever it has called.
struct Outcome {
  LengthsId lengths;
  uint32_t ticks;
  uint32_t takes;  // A member, or kNever.

  static Outcome of(const Program& program, const Frame& frame);
  auto operator<=>(const Outcome&) const = default;
};

class MaskCollector {
 public:
  MaskCollector(const Program& program, const TokenTrie& vocabulary, const Frame& frame, bool by_characters);

  // The node's tokens stay inside the frame.
  void add_tokens(TrieIndex node) {
    for (const TokenId token : vocabulary_.trie().tokens(node)) tokens_.add(token);
  }
  // They do so under the frame's counts or members, as far as those allow the outcome. A walk that says this
  // of all its tokens need not add them as well.
  void add_outcome(TrieIndex node, const Outcome& outcome);
  // The same two for the tokens of a subtree. In a partial mask by characters, the outcome's ticks are those
  // beyond a token's characters.
  void add_tokens(std::span<const TokenId> tokens) { tokens_.add(tokens); }
  void add_outcome(std::span<const TokenId> tokens, uint32_t most_characters, const Outcome& outcome);
  // The frame can return at the node.
  void add_exits(TrieIndex node, uint32_t ticks);
  // It can do so before the node's byte, which can follow it.
  void add_exit(TrieIndex node, uint32_t ticks) {
    exits_.push_back({node, ticks, vocabulary_.trie().byte(node)});
  }

  [[nodiscard]] size_t exit_count() const { return exits_.size(); }
  // All tokens of the subtrees at `whole` were added, which saves time in dropping idle exits.
  OwnedMask finish(uint64_t completion_bytes, std::span<const TrieIndex> whole = {});

 private:
  struct OpenGroup {
    LengthsId lengths = 0;
    uint32_t ticks = 0;
    uint32_t most_characters = 0;
    TokenCollector tokens;
  };

  OpenGroup& group(LengthsId lengths, uint32_t ticks);

  const Program& program_;
  const TokenTrie& vocabulary_;
  Frame frame_;
  const ByteSet& follow_;
  bool by_characters_;
  TokenCollector tokens_;
  std::vector<Exit> exits_;
  std::vector<OpenGroup> groups_;
  HashTable<uint32_t> group_ids_;
  uint32_t latest_group_ = 0;
};

// Adds an exit for each child of the node whose byte can follow the rule.
void append_exits(const Trie& trie, TrieIndex node, const ByteSet& follow, uint32_t ticks,
                  std::vector<Exit>& exits);

}  // namespace tokendex
