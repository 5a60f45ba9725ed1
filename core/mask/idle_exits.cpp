#include "mask/idle_exits.hpp"

#include <algorithm>
#include <utility>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr size_t kFewExits = 32;  // They cost their callers less than a search would.
constexpr uint32_t kLongestWord = 64;
constexpr uint8_t kFirstBeyondAscii = 0x80;
constexpr ByteSet kWordBytes{{0, 0x03FF0000, 0x87FFFFFE, 0x07FFFFFE}};

// [rule] -> the nodes at which its callers go on
std::vector<Words> return_sites(const Program& program) {
  std::vector<Words> sites(program.rules.size());
  charge(program.edges.size() / 8 + sites.size());
  for (const Edge& edge : program.edges) {
    if (edge.kind() == EdgeKind::kCall)
      sites[program.nodes[program.calls[edge.label()].start].rule()].push_back(edge.target);
  }
  return sites;
}

class NeededExits {
 public:
  NeededExits(const TokenTrie& vocabulary, const AfterWord& after_word, const TokenSet& inside,
              std::span<const TrieIndex> whole)
      : trie_(vocabulary.trie()),
        after_word_(after_word),
        inside_(vocabulary.mask_words()),
        idle_(trie_.size() / 32 + 1),
        needed_(idle_) {
    MaskWriter writer(inside_);
    writer.add(inside);
    writer.finish();
    for (const TrieIndex node : whole) set_bit(idle_, node);
  }

  // Whether a caller that starts with the node's byte may read a token that is not inside.
  bool has(TrieIndex node, uint32_t depth = 0) {  // NOLINT(misc-no-recursion): kLongestWord bounds it.
    if (has_bit(idle_, node)) return false;
    if (has_bit(needed_, node)) return true;
    ++work_;
    bool is_needed = false;
    if (depth == kLongestWord) {
      is_needed = !is_inside(node);
    } else if (kWordBytes.contains(trie_.byte(node))) {
      is_needed = !ends_inside(node);
      for (const TrieIndex child : trie_.children(node)) is_needed = is_needed || has(child, depth + 1);
    } else {
      is_needed = after_word_.first_bytes.contains(trie_.byte(node)) && has_after_word(node);
    }
    set_bit(is_needed ? needed_ : idle_, node);
    return is_needed;
  }

  uint64_t take_work() { return std::exchange(work_, 0); }

 private:
  [[nodiscard]] bool ends_inside(TrieIndex node) const {
    return std::ranges::all_of(trie_.tokens(node), [&](TokenId token) { return has_bit(inside_, token); });
  }

  bool is_inside(TrieIndex subtree) {
    return trie_.all_tokens_from(subtree, [&](TokenId token) {
      ++work_;
      return has_bit(inside_, token);
    });
  }

  bool has_after_word(TrieIndex node) {
    if (trie_.byte(node) < kFirstBeyondAscii) return !is_inside(node);
    return !ends_inside(node) || std::ranges::any_of(trie_.children(node), [&](TrieIndex child) {
      return after_word_.second_bytes.contains(trie_.byte(child)) && !is_inside(child);
    });
  }

  const Trie& trie_;
  AfterWord after_word_;
  Words inside_;
  Words idle_;  // A bit for each node.
  Words needed_;
  uint64_t work_ = 0;
};

}  // namespace

bool AfterWord::matters(const Rule& rule) {
  return rule.follow != ByteSet::all() && rule.follow.meets(kWordBytes);
}

// A search of the program that keeps no stack: a rule returns to all its callers.
AfterWord AfterWord::of(const Program& program, NodeId node) {
  if (!matters(program.rule_of(node))) return {};
  std::vector<Words> sites = return_sites(program);
  std::vector<bool> is_met(program.node_count());
  Words pending = std::exchange(sites[program.nodes[node].rule()], {});
  AfterWord after{{}, {}};
  bool is_spelt_oddly = false;
  const auto read = [&](const Edge& edge, const ByteRange& range) {
    ByteSet bytes;
    bytes.add_range(range.first, range.last);
    after.first_bytes.add(bytes);
    if (range.next != kSpelt) program.spellings.add_first_bytes(range.next, after.second_bytes);
    if (range.next == kSpelt && range.last >= kFirstBeyondAscii) after.second_bytes = ByteSet::all();
    if (!bytes.meets(kWordBytes)) return;
    is_spelt_oddly |= range.next != kSpelt;
    pending.push_back(edge.target);
  };
  while (!pending.empty()) {
    const NodeId at = pending.back();
    pending.pop_back();
    if (is_met[at]) continue;
    is_met[at] = true;
    charge(1 + 2 * program.edges_of(at).size());
    if (program.nodes[at].accepts())
      append<NodeId>(pending, std::exchange(sites[program.nodes[at].rule()], {}));
    for (const Edge& edge : program.edges_of(at)) {
      if (edge.kind() == EdgeKind::kRead) {
        program.spellings.for_each_range(edge.label(), [&](const ByteRange& range) { read(edge, range); });
      } else if (!edge.takes_token()) {
        pending.push_back(edge.kind() == EdgeKind::kCall ? program.calls[edge.label()].start : edge.target);
      }
    }
  }
  return is_spelt_oddly ? AfterWord{} : after;
}

void drop_idle_exits(const Program& program, NodeId node, const TokenTrie& vocabulary, const TokenSet& inside,
                     std::span<const TrieIndex> whole, std::vector<Exit>& exits) {
  // No token both stays inside a prefix-free rule and leaves it.
  if (exits.size() <= kFewExits || program.rule_of(node).follow == ByteSet::all()) return;
  charge(vocabulary.trie().size() / 1024);
  NeededExits needed(vocabulary, AfterWord::of(program, node), inside, whole);
  std::erase_if(exits, [&](const Exit& exit) {
    const bool is_needed = needed.has(exit.node);
    charge(needed.take_work() / 8);
    return !is_needed;
  });
}

}  // namespace tokendex
