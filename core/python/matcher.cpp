#include "engine/matcher.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string>

#include "engine/forced_bytes.hpp"
#include "python/bindings.hpp"
#include "python/buffers.hpp"
#include "python/gil.hpp"

namespace tokendex {
namespace {

using namespace nb::literals;

std::optional<Generation> begin(nb::object owner, NumberedIndex& core, int64_t number,
                                std::optional<uint64_t> max_tokens) {
  const StatePtr state = core.state(nb::int_(number));
  const std::optional budget =
      core.limit.search([&] { return core.index->budget(state, max_tokens.value_or(kUnbounded)); });
  if (!budget) return std::nullopt;
  return Generation{std::move(owner), core.index, core.limit,
                    number,           max_tokens, {*core.index, state, *budget}};
}

template <bool kHasBudget>
void fill_row(const Generation& self, nb::handle out) {
  const Bitmask bitmask(out, self.mask_words());
  const StatePtr state = self.matcher.state();
  const TokenBudget budget = kHasBudget ? self.matcher.budget() : TokenBudget();
  self.limit.step(
      [&] { bitmask.fill(0, self.mask_words(), [&](Mask mask) { self.index->fill(state, budget, mask); }); });
}

bool advance(Generation& self, nb::handle token_id) {
  const int64_t token = integer_of(token_id).value_or(-1);
  const StatePtr state = self.matcher.state();
  const TokenBudget budget = self.matcher.budget();
  bool is_quick = true;
  std::optional after = self.limit.step([&] { return self.index->next(state, budget, token, is_quick); });
  if (after) self.matcher.move_to(std::move(*after), static_cast<TokenId>(token), is_quick);
  return after.has_value();
}

size_t validate(const Generation& self, const nb::typed<nb::iterable, nb::object>& token_ids) {
  Generation copy = self;
  size_t count = 0;
  for (const nb::handle token_id : token_ids) {
    if (!advance(copy, token_id)) break;
    ++count;
  }
  return count;
}

size_t fill_along(const Generation& self, const nb::typed<nb::iterable, nb::object>& draft, nb::handle out) {
  std::vector<int64_t> tokens;
  for (const nb::handle token_id : draft) tokens.push_back(integer_of(token_id).value_or(-1));
  const Bitmask bitmask(out, self.mask_words(), tokens.size() + 1);
  Matcher matcher = self.matcher;
  return self.limit.step([&] {
    size_t taken = 0;
    for (;; ++taken) {
      WorkLimit::begin_next_step();
      bitmask.fill(taken, self.mask_words(), [&](Mask mask) { matcher.fill(mask); });
      WorkLimit::begin_next_step();
      if (taken == tokens.size() || !matcher.advance(tokens[taken])) break;
    }
    for (size_t row = taken + 1; row <= tokens.size(); ++row) {
      bitmask.fill(row, bitmask.width(), [](Mask mask) { std::ranges::fill(mask, UINT32_MAX); });
    }
    return taken;
  });
}

void rollback(Generation& self, nb::handle count) {
  const int64_t tokens = integer_of(count).value_or(-1);
  if (tokens < 0 || static_cast<uint64_t>(tokens) > self.matcher.count()) {
    const nb::str message(
        "Cannot roll back {0!r} tokens: the matcher has taken {1}. Pass a count from 0 to {1}.");
    throw nb::value_error(message.format(count, self.matcher.count()).c_str());
  }
  const Matcher matcher = self.matcher;
  // It repeats only a few quick steps, so it needs no limit.
  self.matcher = in_core([&] { return matcher.before(tokens); });
}

nb::bytes forced(const Generation& self) {
  const StatePtr state = self.matcher.state();
  const std::string text = self.limit.search([&] { return forced_bytes(*self.index, state); });
  return nb::bytes(text.data(), text.size());
}

bool was_cut(const Generation& self) {
  const Matcher matcher = self.matcher;
  return self.limit.step([&] { return matcher.was_cut(); });
}

void fill_bitmasks(const nb::iterable& matchers, nb::handle out) {
  std::vector<std::optional<Generation>> rows;
  size_t words = 0;
  for (const nb::handle each : matchers) {
    rows.push_back(generation_of(each));
    if (const auto& row = rows.back()) words = std::max(words, row->mask_words());
  }
  const Bitmask bitmask(out, words, rows.size());
  const MayReleaseGil guard;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (const auto& row = rows[i]) {
      WorkLimit limit = WorkLimit::of_step(row->limit.max_step_work);
      const WorkLimit::Payer payer(limit);
      bitmask.fill(i, row->mask_words(), [&](Mask mask) { row->matcher.fill(mask); });
    } else {
      bitmask.fill(i, bitmask.width(), [](Mask mask) { std::ranges::fill(mask, UINT32_MAX); });
    }
  }
}

}  // namespace

std::optional<Generation> generation_of(nb::handle object) {
  if (object.is_none()) return std::nullopt;
  if (nb::isinstance<Generation>(object)) return nb::cast<const Generation&>(object);
  const nb::str message("A {} is no matcher. Pass what index.matcher() gives, or None for free text.");
  throw nb::type_error(message.format(object.type().attr("__name__")).c_str());
}

void bind_matcher(nb::module_& module) {
  const auto copy = [](const Generation& self) { return self; };
  nb::class_<Generation>(module, "Matcher", nb::is_weak_referenceable(),
                         "One generation on an index. Get one from `Index.matcher`.")
      .def("fill_bitmask", fill_row<true>, "out"_a.none(),
           "Set bit `t & 31` of `out[t >> 5]` for each allowed token `t`, and clear every other bit.")
      .def("fill_bitmasks", fill_along, "draft"_a, "out"_a.none(),
           "Fill a row of `out` before each token of the draft, and one after the last. Nothing changes.\n\n"
           "It gives how many tokens are allowed. The rows after a forbidden one allow every token.")
      .def("advance", advance, "token_id"_a.none(),
           "Take the token. False, and nothing changes, if it is not allowed.")
      .def("validate", validate, "token_ids"_a,
           "How many of the tokens are allowed in turn. Nothing changes.")
      .def("rollback", rollback, "count"_a.none(), "Undo so many tokens, an EOS included.")
      .def("copy", copy, "A matcher at the same place, which goes on by itself.")
      .def(
          "is_accepting",
          [](const Generation& self) {
            return !self.matcher.state() || self.matcher.state()->stack.accepts();
          },
          "Whether the text may end here.")
      .def(
          "is_finished", [](const Generation& self) { return !self.matcher.state(); },
          "Whether an EOS was taken.")
      .def("forced_bytes", forced, "What every completion starts with. It can stop inside a character.")
      .def("was_cut", was_cut, "Whether, on the way here, the budget forbade a token that the index allows.")
      .def("__copy__", copy)
      .def(
          "__deepcopy__", [](const Generation& self, nb::handle) { return self; }, "memo"_a.none())
      .def("__reduce__",
           [](const Generation& self) -> nb::typed<nb::tuple, nb::any, nb::any> {
             return nb::make_tuple(self.owner.attr("_replay"),
                                   nb::make_tuple(self.first_state, self.max_tokens, self.matcher.tokens()));
           })
      .def("__repr__", [](const Generation& self) {
        return nb::str("<Matcher after {:,} tokens>").format(self.matcher.count());
      });
  module.def("begin", begin, "owner"_a, "index"_a, "state"_a, "budget"_a.none(),
             "A matcher in the state, or None if no match fits the budget.");
  module.def("fill_without_budget", fill_row<false>, "matcher"_a, "out"_a,
             "The bitmask that the matcher would give if it had no budget.");
  module.def(
      "fill_bitmasks", fill_bitmasks, "matchers"_a, "out"_a.none(),
      nb::sig("def fill_bitmasks(matchers: collections.abc.Iterable[Matcher | None], out: object) -> None"),
      "Fill a row of `out` for each matcher. The row of a None allows every token.");
}

}  // namespace tokendex
