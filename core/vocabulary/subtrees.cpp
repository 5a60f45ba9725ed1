#include "vocabulary/subtrees.hpp"

#include <algorithm>
#include <utility>

namespace tokendex {

Subtrees::Subtrees(const Trie& trie, const CharacterKinds& kinds) : subtrees_(trie.size()) {
  constexpr Kinds kIrregular = Kinds{1} << CharacterKinds::kIrregular;
  // Until the second pass, `first_token` holds the exact count.
  for (TrieIndex node = trie.size(); node-- > 0;) {
    Subtree whole{0, 0, 0, kinds.characters_up_to(node), kinds.characters_up_to(node)};
    for (const TrieIndex child : trie.children(node)) {
      Subtree& part = subtrees_[child];
      const uint8_t kind = kinds.kind_at(child);
      const auto own = static_cast<uint32_t>(trie.tokens(child).size());
      const bool is_inside = kind == CharacterKinds::kUnfinished;
      whole.kinds |= part.kinds | (!is_inside ? Kinds{1} << kind : own > 0 ? kIrregular : 0);
      whole.first_token += part.first_token + own;
      whole.most_characters = std::max(whole.most_characters, part.most_characters);
      if (is_inside || kind == CharacterKinds::kIrregular) part.kinds |= kIrregular;
    }
    whole.token_count = static_cast<uint16_t>(std::min<uint32_t>(whole.first_token, UINT16_MAX));
    if (whole.first_token >= UINT16_MAX) whole.kinds |= kIrregular;
    subtrees_[node] = whole;
  }
  tokens_.resize(std::exchange(subtrees_[Trie::kRoot].first_token, 0));
  for (TrieIndex node = Trie::kRoot; node < trie.size(); ++node) {
    uint32_t next = subtrees_[node].first_token;
    for (const TrieIndex child : trie.children(node)) {
      for (const TokenId token : trie.tokens(child)) tokens_[next++] = token;
      const uint32_t count = std::exchange(subtrees_[child].first_token, next);
      next += count;
    }
  }
}

}  // namespace tokendex
