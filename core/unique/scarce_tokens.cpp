#include "unique/scarce_tokens.hpp"

#include <memory>

#include "base/threads.hpp"
#include "base/work_limit.hpp"

namespace tokendex {
namespace {

// A list is kept where it spares a few subtrees, and is short enough for each item to leave one behind.
constexpr size_t kFewestSpared = 4;
constexpr size_t kLongestKept = 1024;

}  // namespace

// NOLINTBEGIN(misc-no-recursion): a block is short.
void ScarceTokens::add(const Unused& unused, TrieIndex node) {
  const size_t before = forbidden.size();
  if (unused.count > 0) {
    add_children(unused, node);
  } else if (unused.is_open) {
    open.emplace_back(node, text_);
  } else {
    trie_.all_tokens_from(node, [&](TokenId token) {
      forbidden.push_back(token);
      return true;
    });
  }
  charge(1 + (forbidden.size() - before) / 64);
}

void ScarceTokens::add_children(const Unused& unused, TrieIndex node) {
  const bool is_worth_keeping = unused.scarce.size() >= kFewestSpared;
  std::shared_ptr<const Unused::Forbidden> known;
  if (is_worth_keeping) {
    const auto lock = lock_tables();
    known = unused.forbidden;
  }
  if (known && known->node == node) {
    append<TokenId>(forbidden, known->tokens);
    return;
  }
  const size_t before = forbidden.size();
  const size_t open_before = open.size();
  for (const auto& [byte, further] : unused.scarce) {
    const TrieIndex child = trie_.child(node, byte);
    if (child == Trie::kRoot) continue;
    text_.push_back(byte);
    add(*further, child);
    text_.pop_back();
  }
  const WordSpan own = WordSpan(forbidden).subspan(before);
  if (!is_worth_keeping || open.size() > open_before || own.size() > kLongestKept) return;
  known = std::make_shared<const Unused::Forbidden>(Unused::Forbidden{node, {own.begin(), own.end()}});
  const auto lock = lock_tables();
  unused.forbidden.swap(known);
}
// NOLINTEND(misc-no-recursion)

}  // namespace tokendex
