#include "unique/separators.hpp"

#include <algorithm>

#include "base/work_limit.hpp"

namespace tokendex {
namespace {

constexpr uint32_t kMostVisits = 100;

// It takes no account of counts, so it finds at least what a text can reach.
// NOLINTBEGIN(misc-no-recursion): kMostVisits bounds it.
class SeparatorSearch {
 public:
  SeparatorSearch(const Program& program, bool if_returned) : program_(program), if_returned_(if_returned) {}

  bool has_only_guards(const Stack& stack) {
    return std::ranges::all_of(stack.threads(), [&](const Thread& thread) {
      has_failed_ |= thread.frame.spelling != kSpelt;
      const bool can_return = returns(thread.frame.node);
      return !has_failed_ && (!can_return || (thread.below ? has_only_guards(*thread.below) : if_returned_));
    });
  }

 private:
  // Whether its rule can end before a separator.
  bool returns(NodeId start) {
    bool does = false;
    Words met{start};
    for (size_t i = 0; i < met.size(); ++i) {
      has_failed_ |= ++visits_ > kMostVisits;
      if (has_failed_) break;
      does |= program_.nodes[met[i]].accepts();
      for (const Edge& edge : program_.edges_of(met[i])) {
        charge(1);
        if (passes(edge) && std::ranges::find(met, edge.target) == met.end()) met.push_back(edge.target);
      }
    }
    return does;
  }

  bool passes(const Edge& edge) {
    if (edge.kind() == EdgeKind::kCall) return returns(program_.calls[edge.label()].start);
    if (edge.kind() == EdgeKind::kSkip) return true;
    bool is_blank = false;
    has_failed_ |= edge.kind() != EdgeKind::kRead;
    if (has_failed_) return false;
    program_.spellings.for_each_range(edge.label(), [&](const ByteRange& range) {
      for (const char byte : kAfterScalar) {
        if (range.weight != 0 || byte < range.first || byte > range.last) continue;
        is_blank |= byte <= ' ';
        has_failed_ |= byte > ' ' || range.next != kSpelt;
      }
    });
    return is_blank;
  }

  const Program& program_;
  bool if_returned_;
  bool has_failed_ = false;
  uint32_t visits_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

bool has_only_guards(const Program& program, const Stack& stack, bool if_returned) {
  return SeparatorSearch(program, if_returned).has_only_guards(stack);
}

}  // namespace tokendex
