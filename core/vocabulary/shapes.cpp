#include "vocabulary/shapes.hpp"

#include <utility>

#include "base/hash.hpp"

namespace tokendex {
namespace {

// Shapes in the order in which they are met, so each comes after its parent. The first is the empty one.
class MetShapes {
 public:
  struct Met {
    uint32_t parent = 0;
    uint8_t kind = CharacterKinds::kUnfinished;
    uint32_t shapes = 1;  // In its subtree.
    uint32_t tokens = 0;
  };

  uint32_t longer(uint32_t shape, uint8_t kind) {
    if (kind == CharacterKinds::kUnfinished || all[shape].kind == CharacterKinds::kIrregular) return shape;
    const auto [id, is_new] =
        ids_.insert(hash_of_id(uint64_t{shape} << 8 | kind), static_cast<uint32_t>(all.size()));
    if (is_new) all.push_back({shape, kind});
    return *id;
  }

  std::vector<Met> all{{}};

 private:
  HashTable<uint32_t> ids_;
};

}  // namespace

Shapes::Shapes(const Trie& trie, const CharacterKinds& kinds) {
  MetShapes met;
  Words shape_at(trie.size());
  std::vector<std::pair<uint32_t, TokenId>> owners;
  owners.reserve(trie.size());
  for (TrieIndex parent = Trie::kRoot; parent < trie.size(); ++parent) {
    for (const TrieIndex node : trie.children(parent)) {
      shape_at[node] = met.longer(shape_at[parent], kinds.kind_at(node));
      for (const TokenId token : trie.tokens(node)) {
        const bool is_cut = kinds.kind_at(node) == CharacterKinds::kUnfinished;
        const uint32_t shape =
            is_cut ? met.longer(shape_at[node], CharacterKinds::kIrregular) : shape_at[node];
        ++met.all[shape].tokens;
        owners.emplace_back(shape, token);
      }
    }
  }
  std::vector<MetShapes::Met>& all = met.all;
  for (size_t id = all.size() - 1; id > 0; --id) all[all[id].parent].shapes += all[id].shapes;

  // Each shape hands out the places after its own to its children.
  shapes_.resize(all.size());
  Words places(all.size());
  Words next_free(all.size());
  for (size_t id = 1; id < all.size(); ++id) {
    const auto& [parent, kind, shapes, tokens] = all[id];
    const ShapeIndex place = places[id] = next_free[parent];
    next_free[parent] += shapes;
    next_free[id] = place + 1;
    const auto length = static_cast<uint8_t>(parent == 0 ? 1 : shapes_[places[parent]].length + 1);
    shapes_[place] = {kind, length, place + shapes, tokens};
  }
  uint32_t total = 0;
  for (Shape& shape : shapes_) shape.first_token = total += shape.first_token;
  tokens_.resize(total);
  for (const auto& [id, token] : owners) tokens_[--shapes_[places[id]].first_token] = token;
}

}  // namespace tokendex
