#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <tuple>

#include "base/threads.hpp"
#include "engine/forced_bytes.hpp"
#include "engine/work_ahead.hpp"
#include "migrations/version1.hpp"
#include "program/dump.hpp"
#include "python/bindings.hpp"
#include "python/buffers.hpp"
#include "python/gil.hpp"

namespace tokendex {
namespace {

using namespace nb::literals;
using MaskCachePtr = std::shared_ptr<SharedMaskCache>;
constexpr uint64_t kNodesPerUnit = 4;  // Of the trie. Few walks are as slow.

using Runs = std::vector<std::tuple<uint32_t, uint32_t, int64_t>>;
using Ids = std::vector<TokenId>;

void make_mask_cache(SharedMaskCache* self, nb::handle data, nb::handle offsets) {
  TokenTexts texts{copy_of<uint8_t>(data), copy_of<uint32_t>(offsets)};
  const MayReleaseGil guard;
  begin_long_work();
  std::construct_at(self, std::move(texts));
}

void bind_mask_cache(nb::module_& module) {
  nb::class_<SharedMaskCache>(module, "SharedMaskCache",
                              "A vocabulary's trie, and the partial masks that its indexes share.")
      .def("__init__", make_mask_cache, "data"_a, "offsets"_a)
      .def(
          "with_special",
          [](const SharedMaskCache& self, nb::handle special) {
            const Words tokens = copy_of<uint32_t>(special);
            return in_core([&] { return std::make_shared<SharedMaskCache>(self, tokens); });
          },
          "special"_a, "The same trie and partial masks, where these tokens are never text.")
      .def_prop_ro("learnt", &SharedMaskCache::learnt,
                   "How many partial masks were worked out here rather than loaded.")
      .def("store",
           [](const SharedMaskCache& self) {
             return to_python(in_core([&] {
               begin_long_work();
               return self.store();
             }));
           })
      .def(
          "load",
          [](SharedMaskCache& self, nb::handle data) { self.load(Buffer(data, PyBUF_SIMPLE).bytes()); },
          "data"_a);
}

Program load_program(const SharedMaskCache& mask_cache, nb::handle data) {
  const Buffer buffer(data, PyBUF_SIMPLE);
  Reader reader(buffer.bytes());
  Program program = Program::read(reader, mask_cache.vocabulary().size());
  require_sound(reader.at_end());
  return program;
}

nb::bytes store_program(const Program& program) {
  Words words;
  program.write(words);
  return to_python(words);
}

void bind_program(nb::module_& module) {
  nb::class_<Program>(module, "Program", "A part that is compiled by itself, for `Builder.link`.")
      .def_static("load", load_program, "mask_cache"_a, "data"_a)
      .def("store", store_program)
      .def_prop_ro("bytes_held", &Program::bytes);
}

NumberedIndex load(const MaskCachePtr& mask_cache, const Ids& eos, nb::handle data, nb::handle stored_masks,
                   std::optional<size_t> memo_bytes) {
  Program program = load_program(*mask_cache, data);
  StoredMasks stored(Buffer(stored_masks, PyBUF_SIMPLE).bytes());
  return NumberedIndex(
      std::make_shared<Index>(mask_cache, std::move(program), eos, std::move(stored), memo_bytes));
}

NumberedIndex load_version1(const MaskCachePtr& mask_cache, const Ids& eos, nb::handle byte_classes,
                            uint32_t class_count, nb::handle slots, nb::handle shapes, nb::handle first_edges,
                            nb::handle targets, nb::handle mask_ids) {
  const ByteAutomaton automaton{copy_of<uint8_t>(byte_classes), class_count,
                                copy_of<uint8_t>(slots),        copy_of<uint32_t>(shapes),
                                copy_of<uint32_t>(first_edges), copy_of<uint32_t>(targets),
                                copy_of<uint32_t>(mask_ids)};
  return in_core([&] {
    return NumberedIndex(
        std::make_shared<Index>(mask_cache, convert(automaton, mask_cache->vocabulary()), eos));
  });
}

void fill(NumberedIndex& self, nb::handle number, nb::handle out) {
  const StatePtr state = self.state(number);
  const size_t words = self.index->vocabulary().mask_words();
  const Bitmask bitmask(out, words);
  self.limit.step([&] { bitmask.fill(0, words, [&](Mask mask) { self.index->fill(state, {}, mask); }); });
}

std::optional<int64_t> next_state(NumberedIndex& self, nb::handle number, nb::handle token_id) {
  const StatePtr state = self.state(number);
  const std::optional token = integer_of(token_id);
  if (!token) throw nb::type_error(nb::str("A token id is an integer, not {!r}.").format(token_id).c_str());
  bool is_quick = true;
  const std::optional after = self.limit.step([&] { return self.index->next(state, {}, *token, is_quick); });
  return after ? std::optional(self.numbers->number(*after)) : std::nullopt;
}

std::optional<int64_t> after_bytes(NumberedIndex& self, const nb::bytes& data) {
  const ByteSpan bytes(static_cast<const uint8_t*>(data.data()), data.size());
  const StatePtr after =
      self.limit.search([&] { return self.index->after_bytes(*self.index->start(), bytes); });
  return after ? std::optional(self.numbers->number(after)) : std::nullopt;
}

uint32_t least_tokens(NumberedIndex& self, nb::handle number, bool search) {
  const StatePtr state = self.state(number);
  return self.limit.search([&] { return self.index->least_tokens(state, search); });
}

Runs byte_runs(NumberedIndex& self, const StatePtr& state) {
  Runs runs;
  const Program& program = self.index->program();
  Stepper stepper(program);
  const Moves moves = state ? stepper.expand(state->stack.threads()) : Moves();
  for (uint32_t first = 0, stop = 0; first <= UINT8_MAX; first = stop) {
    const auto byte = static_cast<uint8_t>(first);
    stop = last_alike(program, moves, byte) + 1U;
    if (stepper.read(moves, byte).empty()) continue;
    if (state->is_in_doubt()) stop = first + 1;
    std::optional after = self.index->read(*state, {&byte, 1});
    if (!after || (after->is_in_doubt() && !self.index->after_bytes(*after, {}))) continue;
    runs.emplace_back(first, stop, self.numbers->number(std::make_shared<const State>(std::move(*after))));
  }
  return runs;
}

}  // namespace

StatePtr NumberedIndex::state(nb::handle number) {
  const int64_t value = integer_of(number).value_or(0);
  if (std::optional found = limit.search([&] { return numbers->state(value); })) return std::move(*found);
  const nb::str message(
      "{!r} is no state of this index. Start from index.initial_state, and go on only with what next_state "
      "returns; None means that the token was not allowed.");
  throw nb::value_error(message.format(number).c_str());
}

void bind_index(nb::module_& module) {
  bind_mask_cache(module);
  bind_program(module);
  nb::class_<NumberedIndex>(module, "Index")
      .def_static("load", load, "mask_cache"_a, "eos"_a, "program"_a, "stored_masks"_a,
                  "memo_bytes"_a = nb::none())
      .def_static("load_version1", load_version1, "mask_cache"_a, "eos"_a, "byte_classes"_a, "class_count"_a,
                  "slots"_a, "shapes"_a, "first_edges"_a, "targets"_a, "mask_ids"_a)
      .def("store", [](const NumberedIndex& self) { return store_program(self.index->program()); })
      .def("dump", [](const NumberedIndex& self) { return dump(self.index->program()); })
      .def(
          "work_ahead",
          [](NumberedIndex& self, uint64_t work) {
            // It stops by itself between two states. The limit is for a state that is costly alone.
            const StepLimit limit{self.limit.max_step_work + work / kNodesPerUnit};
            return to_python(limit.step([&] { return work_ahead(*self.index, work); }));
          },
          "work"_a, "The partial masks that `load` takes.")
      .def(
          "limited",
          [](NumberedIndex self, uint64_t max_step_work) {
            self.limit = {max_step_work};
            return self;
          },
          "max_step_work"_a, "The same index, with the same memos, whose steps have this limit.")
      .def_prop_ro("max_step_work", [](const NumberedIndex& self) { return self.limit.max_step_work; })
      .def_prop_ro("node_count", [](const NumberedIndex& self) { return self.index->program().node_count(); })
      .def_prop_ro("most_bytes", [](const NumberedIndex& self) { return self.index->most_bytes(); })
      .def_prop_ro("learnt_bytes", [](const NumberedIndex& self) { return self.index->learnt_bytes(); })
      .def("fill", fill, "state"_a.none(), "out"_a.none())
      .def("next_state", next_state, "state"_a.none(), "token_id"_a.none())
      .def(
          "is_accepting",
          [](NumberedIndex& self, nb::handle number) {
            const StatePtr state = self.state(number);
            return !state || state->stack.accepts();
          },
          "state"_a.none())
      .def(
          "forced_bytes",
          [](NumberedIndex& self, nb::handle number) {
            const StatePtr state = self.state(number);
            const std::string text = self.limit.search([&] { return forced_bytes(*self.index, state); });
            return nb::bytes(text.data(), text.size());
          },
          "state"_a.none())
      .def("after_bytes", after_bytes, "data"_a,
           "The state after a text that begins so, if tokens can finish it.")
      .def("least_tokens", least_tokens, "state"_a, "search"_a = false,
           "The least budget, EOS included, for the shortest completion or, by a search, for any match.")
      .def(
          "byte_runs",
          [](NumberedIndex& self, nb::handle number) {
            const StatePtr state = self.state(number);
            return self.limit.step([&] { return byte_runs(self, state); });
          },
          "state"_a, "Each run of bytes as (first, last + 1, the state after its first).");
}

}  // namespace tokendex
