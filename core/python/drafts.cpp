#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/threads.hpp"
#include "draft/draft.hpp"
#include "python/bindings.hpp"
#include "python/buffers.hpp"

namespace tokendex {
namespace {

using namespace nb::literals;

constexpr size_t kLongestDraft = 1024;

[[noreturn]] void refuse_context(const char* what, nb::handle object) {
  const nb::str message(
      "The context {} {}. Pass the ids of one prompt and its answer, as a list or an array.");
  throw nb::type_error(message.format(what, object.type().attr("__name__")).c_str());
}

// An id that no token can have, as an image's placeholder may be, becomes one that none has.
TokenId id_of(int64_t id) { return id < 0 || id > kMostTokens ? kMostTokens : static_cast<TokenId>(id); }

template <class Integer>
Words ids_in(const Buffer& buffer) {
  Words ids(buffer.bytes().size() / sizeof(Integer));
  const auto* next = static_cast<const char*>(buffer->buf);
  for (TokenId& id : ids) {
    Integer value = 0;
    std::memcpy(&value, std::exchange(next, next + sizeof(Integer)), sizeof(Integer));
    id = id_of(value);
  }
  return ids;
}

Words context_of(nb::handle context) {
  const bool is_text = nb::isinstance<nb::str>(context) || nb::isinstance<nb::bytes>(context);
  if (is_text || PySequence_Check(context.ptr()) == 0) refuse_context("is a", context);
  if (PyObject_CheckBuffer(context.ptr()) != 0) {
    const Buffer buffer(context, PyBUF_RECORDS_RO);
    const std::string_view format = buffer->format != nullptr ? buffer->format : "B";
    if (buffer->ndim == 1 && PyBuffer_IsContiguous(buffer.operator->(), 'C') != 0 &&
        (format == "i" || format == "I" || format == "l" || format == "q")) {
      return buffer->itemsize == 4 ? ids_in<int32_t>(buffer) : ids_in<int64_t>(buffer);
    }
  }
  // A tensor gives its items far sooner all at once.
  const bool is_list = nb::isinstance<nb::list>(context);
  const nb::list items(!is_list && nb::hasattr(context, "tolist") ? context.attr("tolist")()
                                                                  : nb::borrow(context));
  Words ids;
  ids.reserve(items.size());
  // An item's `__index__` may change the list.
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(items.ptr()); ++i) {
    const nb::handle item = PyList_GET_ITEM(items.ptr(), i);
    if (int overflow = 0; PyLong_CheckExact(item.ptr())) {
      ids.push_back(id_of(PyLong_AsLongLongAndOverflow(item.ptr(), &overflow)));
      continue;
    }
    const nb::object held = nb::borrow(item);
    const std::optional id = integer_of(held);
    if (!id) refuse_context("holds a", held);
    ids.push_back(id_of(*id));
  }
  return ids;
}

size_t most_tokens_of(nb::handle max_tokens) {
  const std::optional count = PyBool_Check(max_tokens.ptr()) ? std::nullopt : integer_of(max_tokens);
  if (count && *count >= 0) return std::min(static_cast<size_t>(*count), kLongestDraft);
  if (count && max_tokens > nb::int_(0)) return kLongestDraft;
  throw nb::value_error(
      nb::str("max_tokens must be a whole number, 0 or more; got {!r}.").format(max_tokens).c_str());
}

bool has_same_tokens(const TokenTable& first, const TokenTable& second) {
  return &first == &second ||
         (first.texts().offsets == second.texts().offsets && first.texts().data == second.texts().data);
}

struct Row {
  Row(const TokenTrie& vocabulary, nb::handle matcher, nb::handle ids)
      : free_vocabulary(&vocabulary), generation(generation_of(matcher)), context(context_of(ids)) {
    if (generation && !has_same_tokens(generation->index->vocabulary().table(), vocabulary.table())) {
      throw nb::value_error("The matcher is for another tokenizer. Pass one from the drafter's own index.");
    }
  }

  [[nodiscard]] DraftRequest request() const {
    if (!generation) return {*free_vocabulary, nullptr, context, 0};
    // One that began later follows a token that held a thought's end or a space, and the answer's start.
    const size_t written =
        generation->matcher.count() + size_t{generation->first_state != StateNumbers::kInitial};
    return {generation->index->vocabulary(), &generation->matcher, context, written};
  }

  const TokenTrie* free_vocabulary;
  std::optional<Generation> generation;
  Words context;
  size_t max_tokens = 0;
};

using Asked = nb::typed<nb::tuple, nb::object, nb::object, nb::object>;
using Drafts = std::vector<std::pair<Words, std::vector<float>>>;

Drafts draft(const SharedMaskCache& tokens, const std::vector<Asked>& asked, float least_chance) {
  std::vector<Row> rows;
  rows.reserve(asked.size());
  for (const Asked& row : asked) {
    rows.emplace_back(tokens.vocabulary(), row[0], row[1]).max_tokens = most_tokens_of(row[2]);
  }
  return in_core([&] {
    Drafts drafts;
    for (const Row& row : rows) {
      if (rows.size() > 1) begin_long_work();
      const bool is_over = row.generation && !row.generation->matcher.state();
      const uint64_t work = (row.generation ? row.generation->limit : StepLimit()).max_step_work;
      Draft made = is_over || row.max_tokens == 0
                       ? Draft()
                       : make_draft(row.request(), {row.max_tokens, least_chance, work});
      drafts.emplace_back(std::move(made.tokens), std::move(made.chances));
    }
    return drafts;
  });
}

nb::bytes draft_choices(const SharedMaskCache& tokens, nb::handle matcher, nb::handle context,
                        const Words& next, size_t count) {
  const Row row(tokens.vocabulary(), matcher, context);
  const bool is_over = row.generation && !row.generation->matcher.state();
  return to_python(is_over ? Words() : choices_along(row.request(), next, count));
}

}  // namespace

void bind_drafts(nb::module_& module) {
  module.def("draft", draft, "tokens"_a, "rows"_a, "least_chance"_a,
             "For each row of a matcher or None, a context and the most tokens: a draft, and its chances.");
  module.def(
      "draft_choices", draft_choices, "tokens"_a, "matcher"_a.none(), "context"_a, "next"_a, "count"_a,
      "The choices on the way through so many next tokens, to fit the weights on. See draft/draft.hpp.");
  module.attr("DRAFT_FEATURES") = int{Situation::kCount} + int{Option::kCount};
  module.attr("DRAFT_WEIGHT_ROWS") = Weights::kRows;
}

}  // namespace tokendex
