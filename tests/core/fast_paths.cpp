// Each fast path gives what the general one does. Each test also shows that the fast path was taken.
#include <algorithm>
#include <cstdio>

#include "engine/work_ahead.hpp"
#include "mask/composition.hpp"
#include "mask/general_walk.hpp"
#include "mask/idle_exits.hpp"
#include "mask/loop_difference.hpp"
#include "mask/narrow_walk.hpp"
#include "mask/subtree_skipper.hpp"
#include "parse/one_pass.hpp"
#include "support.hpp"
#include "unique/guarded_walk.hpp"

namespace tokendex::tests {
namespace {

// Names in three levels of rules, with keywords between them.
const std::string kOperators = R"(<<<[a-z]+|[0-1]>(on<[a-z]+>|")*>(a!<[a-z]+>)*>(no,@|0 )?)";
const Texts kPatterns{
    R"("no","[^"]*",(ab|[ac]d)+)",
    "(<ab?>|<[0-1]+>,)*!",
    "(a|b,){2,25}x",
    R"("[^"]{2,30}"!)",
    "a@b|a@c|<n?o>",
    "[a-d]{3,40}[a-b]0",
    "no!|[a-z]*",
    "(ab|[ac]d)+",
    "(&\")+",
    "<[a-z]+>( <[a-z]+>)*,",
    "(<ab*>0|<a[a-c]*>1|a[a-d]*,|<ab*>!)+",
    kOperators,
    R"(<no!|[a-mo-z][a-z]*>(a[^a-z]|0"|e)[a-c]*)",
};

// As the gatherer asks for it: whatever its counts or members.
Frame without_counts(const Program& program, const Frame& frame) {
  const Rule& rule = program.rule_of(frame.node);
  return {frame.node, frame.spelling,
          rule.stride != 0 || rule.is_unordered() ? Counts{0, kAnyBound} : Counts{}};
}

// A walk may keep some that are idle.
Words needed_exits(const Program& program, const Frame& frame, const PartialMask& partial, const Toy& toy) {
  std::vector<Exit> exits;
  partial.exits.for_each(
      [&](const Exit& exit) { exits.insert(exits.end(), 50, exit); });  // Few are all kept.
  if (!frame.counts.is_tally())
    drop_idle_exits(program, frame.node, toy.vocabulary(), partial.tokens, {}, exits);
  return Exits::pack(exits);
}

// Under these counts, or these members if there are any.
bool are_alike(const Program& program, const Frame& frame, const PartialMask& first,
               const PartialMask& second, Counts counts, const Toy& toy, const Taken* members = nullptr) {
  const auto written = [&](const PartialMask& partial) {
    Words mask(toy.vocabulary().mask_words());
    MaskWriter writer(mask);
    members != nullptr ? partial.write(writer, *members) : partial.write(writer, counts, toy.vocabulary());
    writer.finish();
    return mask;
  };
  return written(first) == written(second) &&
         needed_exits(program, frame, first, toy) == needed_exits(program, frame, second, toy);
}

// Its text tokens.
Ids filled(Index& index, const Stack& state, uint32_t tokens = kUnbounded) {
  Words mask(index.vocabulary().mask_words());
  index.fill(std::make_shared<const State>(State{state}), {tokens, nullptr}, mask);
  clear_bit(mask, index.vocabulary().size() - 1);
  return ids_in(mask);
}

uint64_t work_of(auto run) {
  WorkLimit limit;
  const WorkLimit::Payer payer(limit);
  run();
  return limit.units_spent();
}

TEST(the_one_pass_step_ends_where_the_general_step_does) {
  const Toy toy = large_toy();
  size_t handed_over = 0;
  for (const std::string& pattern : kPatterns) {
    const Program program = toy.compile(pattern);
    size_t taken = 0;
    for (const Stack& state : random_states(program, 12)) {
      for (TokenId token = below(7); token < toy.eos(); token += 7) {
        const std::string_view text = toy.tokens[token];
        Threads threads = state.threads();
        ByteSpan rest = bytes(text);
        if (advance_one_pass(program, threads, rest) == Settled::kNo)
          threads = Stepper(program).settle(threads);
        const size_t read = text.size() - rest.size();
        CHECK(hash_of(threads) == hash_of(after(program, state.threads(), text.substr(0, read))));
        const Threads general = after(program, state.threads(), text);
        CHECK(hash_of(Stepper(program).advance(state.threads(), bytes(text))) == hash_of(general));
        taken += read;
        handed_over += general.empty() ? 0 : rest.size();
      }
    }
    CHECK(taken > 0);
  }
  CHECK(handed_over > 0);
}

TEST(the_narrow_walk_gives_the_general_walks_partial_mask) {
  const Toy toy = large_toy();
  uint64_t work = 0;
  const Program string = toy.compile(R"("[^"]*",)");
  const OwnedMask of_string =
      walk_general(string, toy.vocabulary(), state_after(string, "\"").threads()[0].frame, {}, work);
  CHECK(!of_string.exits.empty());
  for (const Rest& rest : {Rest{}, Rest::after(of_string.exits, {})}) {
    int taken = 0;
    int counted = 0;
    for (const std::string& pattern : kPatterns) {
      const Program program = toy.compile(pattern);
      for (const Stack& state : random_states(program, 12)) {
        const Frame& own = state.threads()[0].frame;
        const Frame frame = without_counts(program, own);
        const std::optional narrow = walk_narrow(program, toy.vocabulary(), frame, rest, work);
        if (!narrow) continue;
        const Taken* members = program.has_members(own) ? &program.taken_in(own) : nullptr;
        const OwnedMask general = walk_general(program, toy.vocabulary(), frame, rest, work);
        CHECK(are_alike(program, frame, *narrow, general, own.counts, toy, members));
        taken += int{!narrow->tokens.empty()};
        counted += int{!narrow->groups.empty()};
      }
    }
    CHECK(taken > 20 && counted > 5);
  }
}

TEST(a_loops_partial_mask_and_its_difference_give_the_general_walks) {
  const Toy toy = large_toy();
  // Tokens are added, tokens are removed, and exits are added and removed.
  for (const char* pattern : {"no!|[a-z]*", "([a-mo-z]|n[a-np-z])[a-z]*", "<(no!|[a-mo-z][a-z]*)>,",
                              "<(no|[a-mo-z][a-z]*)>[a-z]+!"}) {
    const Program program = toy.compile(pattern);
    const Frame frame = start_of(program).threads()[0].frame;
    uint64_t work = 0;
    const std::optional difference = walk_beside_loop(program, toy.vocabulary(), frame, work);
    CHECK(difference);
    const auto of_loop = std::make_shared<const OwnedMask>(
        walk_general(program, toy.vocabulary(), difference->loop, {}, work));
    const OwnedMask general = walk_general(program, toy.vocabulary(), frame, {}, work);
    CHECK(are_alike(program, frame, amended(program, toy.vocabulary(), of_loop, *difference), general, {},
                    toy));
    CHECK(!are_alike(program, frame, *of_loop, general, {}, toy));
    CHECK(toy.index(pattern)->gatherer().get({}, frame, work)->lender);  // An index takes that way too.
  }
}

TEST(a_walk_by_shapes_gives_the_general_walks_partial_mask) {
  Texts tokens{std::string(300, 'a'), "\xc0\xaf", "a\xff"};
  const Texts usual{"a", "b", "x", "A", " ", "\xc3\xa9", "\xc3\xa8", "\xe6\xbc\xa2", "\xe5\xad\x97"};
  const Texts rare{"a", "B", "0", "7", ",", "\"", "!", "\n", "\xc3", "\xa9", "\xe6\xbc", "\xc3\xaa"};
  while (tokens.size() < 1500)
    tokens.push_back(below(20) == 0 ? random_text(rare, 4) : random_text(usual, 5));
  const Toy toy(tokens);
  int taken = 0;
  int with_exits = 0;
  int declined = 0;
  for (const char* pattern : {R"("[^"]*",)", R"("[^"]{2,30}"!)", "[^,]{3,7}[0-3]", "<[^!]+>[0-1]!",
                              "<[ a-z]+>[a-z]0", "(<[^ ]+ >){2,25}", "[^0-3]*[4-7]x", "[a-z]*[0-4]",
                              "[a-w]*!", "[^A]*AB", "<[A-Z][a-z]*>( <[a-z]+>)*,", "(<[^,]{1,30}>,?){2,30}"}) {
    const Program program = toy.compile(pattern);
    for (const Stack& state : random_states(program, 5)) {
      for (const Thread& thread : state.threads()) {
        const Frame frame = without_counts(program, thread.frame);
        uint64_t work = 0;
        std::optional by_shapes = walk_by_shapes(program, toy.vocabulary(), frame, work);
        declined += int{!by_shapes};
        if (!by_shapes) continue;
        const OwnedMask general = walk_general(program, toy.vocabulary(), frame, {}, work);
        with_exits += int{!by_shapes->exits.empty()};
        for (const Counts counts : {thread.frame.counts, Counts{}, Counts{0, 1}, Counts{2, 3}, Counts{4, 4}})
          CHECK(are_alike(program, frame, *by_shapes, general, counts, toy));
        ++taken;
      }
    }
  }
  CHECK(taken > 30 && with_exits > 10 && declined > 0);
}

TEST(a_member_of_independent_keys_leaves_what_a_search_of_the_diagram_does) {
  for (int round = 0; round < 100; ++round) {
    const uint32_t keys = 1 + below(40);
    Diagram chain{{}, {}, {{keys, round % 2 == 0 ? keys : kNever, {}}}, below(3)};
    uint32_t last_required = kNever;
    for (uint32_t key = 0; key < keys; ++key) {
      chain.members.push_back({key, 0, 1 + below(30)});
      chain.arcs.push_back({key, key + 1, key, 0});
      if (below(3) != 0) {
        chain.arcs.push_back({key, key + 1, key, 1});
      } else if (const uint32_t before = std::exchange(last_required, key); before != kNever) {
        chain.precedences.push_back({before, key});
      }
    }
    chain.members.push_back({Diagram::kRepeatable, 0, 4});
    Diagram searched = chain;
    searched.endings.push_back(chain.endings[0]);  // The same sets, but no longer a chain.
    TakenPtr quick = std::make_shared<const Taken>(chain);
    TakenPtr general = std::make_shared<const Taken>(searched);
    for (int tries = 0; tries < 60; ++tries) {
      const uint32_t member = below(keys + 1);
      const MemberRange range{member, member + 1 + below(4)};
      CHECK(quick->allows(range) == general->allows(range) &&
            quick->excess(chain, range) == general->excess(searched, range));
      CHECK(quick->due_bytes() == general->due_bytes() &&
            quick->most_due_bytes() == general->most_due_bytes());
      CHECK(quick->hash() == general->hash());
      if (!quick->allows({member, member + 1})) continue;
      if (TakenPtr more = quick->with(chain, member)) quick = std::move(more);
      if (TakenPtr more = general->with(searched, member)) general = std::move(more);
    }
  }
  Diagram wide{{}, {}, {{1000, kNever, {}}}, 1};
  for (uint32_t key = 0; key < 1000; ++key) {
    wide.members.push_back({key, 0, 5});
    wide.arcs.push_back({key, key + 1, key, 0});
  }
  const Taken none(wide);
  CHECK(4 * work_of([&] { CHECK(none.with(wide, 7)); }) < work_of([&] { CHECK(!Taken(wide).is_whole()); }));
}

TEST(a_walk_that_skips_subtrees_finds_the_tokens_that_can_be_read) {
  const Toy toy = large_toy();
  for (const char* pattern : {R"([^"]*")", "[a-w][a-z]*|x[a-z][a-z][a-z][a-z][a-z][a-z]0", "[^,]{3,7}"}) {
    const Program program = toy.compile(pattern);
    const Stack start = start_of(program);
    const Frame frame = without_counts(program, start.threads()[0].frame);
    uint64_t work = 0;
    const OwnedMask partial = walk_general(program, toy.vocabulary(), frame, {}, work);
    Words mask(toy.vocabulary().mask_words());
    MaskWriter writer(mask);
    partial.write(writer, start.threads()[0].frame.counts, toy.vocabulary());
    CHECK(ids_in(writer.finish()) == readable(program, toy, start.threads()));
    Dfa dfa(program);
    const Trie& trie = toy.vocabulary().trie();
    dfa.walk(trie, Trie::kRoot, {dfa.add({{frame, nullptr}})},
             [&](TrieIndex node, auto) { return trie.has_children(node); });
    CHECK(2 * work < dfa.work());
  }
}

TEST(a_looping_thread_covers_subtrees_in_which_the_state_changes) {
  const Toy toy = large_toy();
  const Program program = toy.compile("[a-z]+(no[a-z]+|a[a-z]+!|e[a-c]*,)*");
  const Stack start = start_of(program);
  uint64_t work = 0;
  const OwnedMask partial = walk_general(program, toy.vocabulary(), start.threads()[0].frame, {}, work);
  CHECK(ids_in(partial.tokens) == readable(program, toy, start.threads()));
  CHECK(2 * work < toy.vocabulary().trie().size());
}

TEST(a_composed_partial_mask_gives_the_general_walks) {
  const Toy toy = large_toy();
  const auto index = toy.index(kOperators);
  const Program& program = index->program();
  uint64_t work = 0;
  const Program string = toy.compile(R"("[^"]*",)");
  const OwnedMask of_string =
      walk_general(string, toy.vocabulary(), state_after(string, "\"").threads()[0].frame, {}, work);
  for (const Rest& rest : {Rest{}, Rest::after(of_string.exits, {})}) {
    int taken = 0;
    for (NodeId node = 0; node < program.node_count(); ++node) {
      const Frame frame{node, kSpelt, {}};
      const std::optional composed =
          compose(program, toy.vocabulary(), index->gatherer(), frame, rest, 0, work);
      if (!composed) continue;
      CHECK(are_alike(program, frame, *composed, walk_general(program, toy.vocabulary(), frame, rest, work),
                      {}, toy));
      taken += int{!composed->tokens.empty()};
    }
    CHECK(taken > 1);
  }
}

TEST(a_mask_of_partial_masks_has_the_tokens_that_can_be_read) {
  const Toy toy = large_toy();
  for (const std::string& pattern : kPatterns) {
    const auto index = toy.index(pattern);
    for (const Stack& state : random_states(index->program(), 7)) {
      Words mask(toy.vocabulary().mask_words());
      MaskWriter writer(mask);
      CHECK(index->gatherer().gather(state, writer));
      CHECK(ids_in(writer.finish()) == readable(index->program(), toy, state.threads()));
    }
  }
}

TEST(stored_partial_masks_give_the_same_masks_with_no_walk) {
  const Toy toy = large_toy();
  for (const std::string& pattern : kPatterns) {
    const Words stored = work_ahead(*toy.index(pattern), 10'000'000);
    const auto warm = toy.index(pattern, StoredMasks(bytes_of(stored)));
    const auto cold = toy.index(pattern);
    uint64_t work = 0;
    const Frame first = warm->start()->stack.threads()[0].frame;
    CHECK(warm->gatherer().get({}, first, work) && work == 0);
    CHECK(cold->gatherer().get({}, first, work) && work > 0);
    for (const Stack& state : random_states(cold->program(), 12))
      CHECK(filled(*warm, state) == filled(*cold, state));
  }
  const Words stored = work_ahead(*toy.index(kPatterns[0]), 10'000'000);
  const auto warm = toy.index(kPatterns[0], StoredMasks(bytes_of(stored)));
  CHECK(!filled(*warm, state_after(warm->program(), R"("no",")")).empty());
  CHECK(warm->learnt_bytes() == 0);  // With no counts, they are used where they lie.
}

TEST(a_shared_partial_mask_serves_another_index_and_another_process) {
  const Toy toy = large_toy();
  const Toy loaded(Texts(toy.tokens.begin(), toy.tokens.end() - 1));
  const auto inside = [](const Toy& own, const char* pattern, const char* text) {
    const auto index = own.index(pattern);
    const Stack state = state_after(index->program(), text);
    CHECK(filled(*index, state) == readable(index->program(), own, state.threads()));
    uint64_t work = 0;
    return index->gatherer().get({}, state.threads()[0].frame, work);
  };
  const PartialMaskPtr first = inside(toy, R"(a"[^"]*")", "a\"");
  CHECK(inside(toy, R"(bb"[^"]*"c)", "bb\"") == first && toy.cache->learnt() == 1);
  CHECK(inside(toy, R"(a"[^"x]*")", "a\"") != first);
  loaded.cache->load(bytes_of(toy.cache->store()));
  const PartialMaskPtr again = inside(loaded, R"("[^"]*",)", "\"");
  CHECK(ids_in(again->tokens) == ids_in(first->tokens) && loaded.cache->learnt() == 0);
  CHECK(std::ranges::equal(again->exits.words(), first->exits.words()));
  // These differ only in what can come after a word that follows the rule, and so in which exits are idle.
  CHECK(inside(toy, "0<[a-z]+>[a-z]+!", "0a") != inside(toy, "0<[a-z]+>[a-z]+,", "0a"));
}

// The tokens after which the shortest completion has so many tokens at most, by tokenising each.
Ids within_room(const Program& program, const Toy& toy, const Stack& state, uint32_t room) {
  Completions completions(program, toy.vocabulary(), 1 << 20);
  Ids ids;
  for (TokenId token = 0; token < toy.eos(); ++token) {
    Threads threads = after(program, state.threads(), toy.tokens[token]);
    if (!threads.empty() && completions.tokens({program, std::move(threads)}) <= room) ids.insert(token);
  }
  return ids;
}

TEST(a_budget_gives_the_same_mask_by_bytes_around_a_block_and_by_a_whole_walk) {
  const Toy toy = large_toy();
  const std::string pattern = R"("[^"]*")" + std::string(24, 'a');  // The tail is 4 tokens.
  enum Way { kByBytes, kAroundBlock, kWholeWalk };
  for (const auto& [room, way] :
       {std::pair(40U, kByBytes), {12U, kAroundBlock}, {5U, kWholeWalk}, {4U, kWholeWalk}}) {
    const auto index = toy.index(pattern);
    const Program& program = index->program();
    const Stack state = state_after(program, "\"a");
    const Ids unbounded = filled(*index, state);
    const size_t learnt = index->learnt_bytes();
    Ids found;
    const uint64_t work = work_of([&, room = room] { found = filled(*index, state, room + 2); });
    Words mask(toy.vocabulary().mask_words());
    MaskWriter writer(mask);
    const uint64_t whole_walk = work_of(
        [&, room = room] { Completions(program, toy.vocabulary(), 1 << 20).write(state, {}, room, writer); });
    CHECK(found == within_room(program, toy, state, room) && found == ids_in(writer.finish()));
    CHECK((found == unbounded) == (way != kWholeWalk));
    CHECK(way == (index->learnt_bytes() == learnt ? kByBytes
                  : 2 * work < whole_walk         ? kAroundBlock
                                                  : kWholeWalk));
  }
}

TEST(a_bound_by_savings_is_never_below_the_tokens_of_a_shortest_completion) {
  Texts tokens{"aaaaaaa", "bbb", "abab", "ababab", ",no,", "no,no", "a0,a0,", "!!!!!"};
  while (tokens.size() < 60) tokens.push_back(random_text({"a", "b", "c", "no", ",", "!", "\"", "0"}, 4));
  const Toy toy(tokens);
  const std::string tail(90, '!');
  for (const std::string& pattern : Texts{
           R"("[^"]{300,400}",)", "(ab|c0c){150,150}", "(no,|<[a-c]+>0,){100,120}x", "(<[a-c]+> ?){200,300}",
           "<(a|b,){40,50}[a-c]{10,30}>" + tail, "<(a|ab)(no|n|c){21,22}>" + tail + "|abn(ab){150,150}"}) {
    const Program program = toy.compile(pattern);
    Completions completions(program, toy.vocabulary(), 1 << 20);
    int saved = 0;
    for (const Stack& state : random_states(program, 12)) {
      uint64_t bytes = 0;
      uint32_t most = 0;
      for (const TokenId token : readable(program, toy, state.threads())) {
        const Stack next(program, after(program, state.threads(), toy.tokens[token]));
        bytes = std::max(bytes, next.completion_bytes());
        most = std::max(most, completions.tokens(next));
      }
      const uint32_t own = completions.tokens(state);
      CHECK(completions.fits(state, own) && (own == 0 || !completions.fits(state, own - 1)));
      CHECK(most == 0 || !completions.fit_after_any_token(state, bytes, most - 1));
      saved += int{bytes > 40 && completions.fit_after_any_token(state, bytes, bytes - 40)};
    }
    CHECK(saved > 0);
  }
}

TEST(to_try_only_the_tokens_in_doubt_or_with_a_comma_finds_every_repeat) {
  Texts tokens;
  while (tokens.size() < 1500)
    tokens.push_back(random_text({"a", "b", "c", "d", "e", "f", "\"", "\",\"", "\"]"}, 5));
  const Toy toy(tokens);
  Index index(toy.cache, distinct_items(toy, R"("[a-f]*")", 3), {toy.eos()});
  for (const char* text : {R"(["a)", R"(["a",")", R"(["a","b)", R"(["ab","b","a)"}) {
    const StatePtr state = index.after_bytes(*index.start(), bytes(text));
    Words mask(toy.vocabulary().mask_words());
    index.fill(state, {}, mask);
    const uint64_t work = work_of([&] { index.fill(state, {}, mask); });
    Words each_tried(mask.size());
    const Ids by_program = readable(index.program(), toy, state->stack.threads());
    for (const TokenId token : by_program) set_bit(each_tried, token);
    Completions completions(index.program(), toy.vocabulary(), 1 << 20);
    GuardedWalk walk(index.program(), toy.vocabulary(), completions);
    const Words all(by_program.begin(), by_program.end());
    CHECK(work < work_of([&] { walk.forbid_among(walk.at(*state), all, kUnbounded, each_tried); }));
    CHECK(mask == each_tried && ids_in(mask).size() < all.size());
  }
}

TEST(a_step_among_many_distinct_items_takes_no_more_work_than_among_few) {
  const Toy toy = large_toy();
  const Texts letters{"a", "b", "c", "d", "e"};
  const Texts digits{"1", "2", "3", "4", "5"};
  for (const auto& [pattern, parts] :
       {std::pair(R"("[a-e]{4,4}")", letters), {R"("[^"\]*")", letters}, {"[1-5]{4,4}", digits}}) {
    const std::string quote = parts == letters ? "\"" : "";
    Index index(toy.cache, distinct_items(toy, pattern, 625), {toy.eos()});
    Words mask(toy.vocabulary().mask_words());
    StatePtr state = index.after_bytes(*index.start(), bytes("["));
    std::vector<uint64_t> works;
    for (uint32_t item = 0; item < 624; ++item) {
      std::string text = quote;
      for (uint32_t rest = item * 7 % 625; text.size() < quote.size() + 4; rest /= 5) text += parts[rest % 5];
      text += quote + ',';
      works.push_back(work_of([&] {
        for (const uint8_t byte : bytes(text)) {
          index.fill(state, {}, mask);
          state = index.after_bytes(*state, {&byte, 1});
          CHECK(state);
        }
      }));
    }
    CHECK(std::ranges::max(std::span(works).last(300)) <
          4 * std::ranges::max(std::span(works).subspan(10, 20)));
  }
}

TEST(vector_instructions_write_what_a_loop_does_at_every_size_and_alignment) {
  bool has_cleared = false;
  bool has_merged = false;
  for (size_t size = 1; size < 170; ++size) {
    for (size_t skew = 0; skew < 16; ++skew) {
      Words words(200);
      Words first(size);
      Words second(size);
      for (Words* each : {&words, &first, &second})
        std::ranges::generate(*each, [] { return below(UINT32_MAX); });
      Words naive = words;
      const Mask mask = Mask(words).subspan(skew, size);
      const uint32_t keep = below(2) * UINT32_MAX;
      has_merged = merge_by_vectors(mask, keep, first, second);
      for (size_t i = 0; has_merged && i < size; ++i)
        naive[skew + i] = (naive[skew + i] & keep) | (first[i] & second[i]);
      CHECK(words == naive);
      if (copy_by_vectors(mask, first)) std::ranges::copy(first, Mask(naive).subspan(skew).begin());
      CHECK(words == naive);
      has_cleared = copy_by_vectors(mask, {});
      if (has_cleared) std::ranges::fill(Mask(naive).subspan(skew, size), 0U);
      CHECK(words == naive);
    }
  }
#if defined(__x86_64__) && defined(__GNUC__)
  CHECK(has_merged == (__builtin_cpu_supports("avx2") != 0));
  CHECK(has_cleared == (__builtin_cpu_supports("avx512vbmi2") != 0));
#endif
  if (!has_merged) std::puts("Not tested, as this processor lacks AVX2: merge_by_vectors");
  if (!has_cleared) std::puts("Not tested, as this processor lacks AVX-512: copy_by_vectors");
}

}  // namespace
}  // namespace tokendex::tests
