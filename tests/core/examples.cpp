// The worked examples that open the core's files are true. Each test is named for its file.
#include "compile/annotations.hpp"
#include "engine/forced_bytes.hpp"
#include "engine/state_numbers.hpp"
#include "mask/general_walk.hpp"
#include "mask/idle_exits.hpp"
#include "mask/loop_difference.hpp"
#include "mask/narrow_walk.hpp"
#include "parse/one_pass.hpp"
#include "program/dump.hpp"
#include "support.hpp"
#include "unique/guarded_walk.hpp"
#include "unique/separators.hpp"

namespace tokendex::tests {
namespace {

Frame first_frame(const Program& program) { return start_of(program).threads()[0].frame; }

TEST(example_of_trie_and_subtrees) {
  const TokenTable table(token_texts({"a", "ab", "ac", "ba"}));
  CHECK(table.trie().size() == 6 && std::ranges::equal(table.trie().children(1), Words{3, 4}));
  const Subtree below_a = TokenTable(token_texts({"a", "ab", "a1"})).subtrees()[1];
  CHECK(below_a.token_count == 2 && std::popcount(below_a.kinds) == 2);
}

TEST(example_of_shapes) {
  const TokenTable table(token_texts({"ab", "xy", "a1", "b"}));
  const Shapes& shapes = table.shapes();
  std::set<Ids> alike;
  for (ShapeIndex shape = 0; shape < shapes.size(); ++shape)
    alike.emplace(shapes.tokens(shape, shape + 1).begin(), shapes.tokens(shape, shape + 1).end());
  CHECK(alike == std::set<Ids>{{0, 1}, {2}, {3}} && shapes[0].end == 3);
}

TEST(example_of_counts) {
  Compilation compilation{WorkLimit()};
  const Machine& machine = compilation.automata.of(parse(compilation.expressions, "(ab)*")).machine;
  const Words row = finishing_lengths(machine, 3, compilation.limit)[0];
  CHECK(row == Words{0, 0, 1} && Lengths(row).fit({3, 4}) && !Lengths(row).fit({3, 3}));
}

TEST(example_of_diagram) {
  const Diagram diagram{
      {{0, 0, 5}, {1, 0, 7}}, {{0, 1, 0, 0}, {1, 2, 1, 0}, {1, 2, 1, 1}}, {{2, kNever, {}}}, 1};
  const TakenPtr taken = Taken(diagram).with(diagram, 1);
  CHECK(taken->allows({0, 1}) && !taken->allows({1, 2}) && taken->due_bytes() == 6);
}

TEST(example_of_dump_and_emitter) {
  CHECK(dump(Toy({}).compile("a[b-z]{2,30}")) ==
        "start 0\nrule 1\n  0: 'a' -> 1\n  1: call 2{2,30} -> 3\n  3: end\n"
        "rule 2, counted\n  2: [b-z] tick -> 2 | end\n");
  CHECK(Toy({}).compile("a[b-z]{2,30000}").node_count() == 4);
}

TEST(example_of_annotations) {
  const Keywords keywords{{"title", Holds::kText}, {"properties", Holds::kMap}};
  CHECK(without_annotations(R"({"title": "A", "properties": {"title": {}}})", keywords)->text ==
        R"({"properties":{"title":{}}})");
}

TEST(example_of_expressions_derivatives_and_automata) {
  Compilation compilation{WorkLimit()};
  Expressions& expressions = compilation.expressions;
  const auto of = [&](const char* pattern) { return parse(expressions, pattern); };
  CHECK(of("(ab)c") == of("a(bc)") && of("b|a|b") == of("a|b"));
  const Derivative derivative = Derivatives(expressions).of(of("ab|ac|b*"));
  std::set<std::pair<SetId, Expr>> found;
  for (const auto& [symbols, rest] : derivative.remainders) found.emplace(symbols, rest);
  CHECK(found ==
        decltype(found){{expressions[of("a")].first, of("b|c")}, {expressions[of("b")].first, of("b*")}});
  CHECK(derivative.accepts);
  const Program both = Toy({}).compile(compilation, expressions.intersection({of("ab|cd"), of("[^!]d")}));
  CHECK(state_after(both, "a").threads().empty() && state_after(both, "cd").accepts());
}

TEST(example_of_speller) {
  Compilation compilation{WorkLimit()};
  const Program program = Toy({}).compile(compilation, compilation.expressions.symbol(kQuoted + 0xE9));
  for (const char* text : {"\xc3\xa9", "\\u00e9", "\\u00E9"}) CHECK(state_after(program, text).accepts());
}

TEST(example_of_special_tokens_network_and_left_recursion) {
  const Toy toy({});
  Compilation compilation{WorkLimit()};
  Expressions& all = compilation.expressions;
  const auto before_eos = [&](char letter, Expr rest) {
    return all.concat(all.symbol(letter), all.concat(all.special(toy.eos()), rest));
  };
  const Program ended =
      toy.compile(compilation, all.choice({before_eos('a', all.symbol('b')), before_eos('c', kEmpty)}));
  CHECK(toy.named(readable(ended, toy, start_of(ended).threads())) == Texts{"c"});
  const Program trimmed =
      toy.compile(compilation, all.choice({all.concat(all.symbol('a'), parse(all, "x@")), all.symbol('b')}));
  CHECK(toy.named(readable(trimmed, toy, start_of(trimmed).threads())) == Texts{"b"});
  const Program sum = toy.compile("@[+]n|n");
  CHECK(state_after(sum, "n+n+n").accepts() && state_after(sum, "n+n+n").depth() == 0);
}

TEST(example_of_stack_stepper_and_one_pass) {
  const Stack nested = state_after(Toy({}).compile("[(]@[)]|x"), "((");
  CHECK(nested.threads().size() == 1 && nested.depth() == 2 && nested.completion_bytes() == 3);
  const Program program = Toy({}).compile("ab|[ac]d");
  CHECK(Stepper(program).expand(start_of(program).threads()).size() == 2);
  CHECK(state_after(program, "a").threads().size() == 2 && state_after(program, "ad").accepts());
  const Program calls = Toy({}).compile("<a+>0|<[ab]+>1");
  for (const auto& [own, text, left] :
       {std::tuple(&program, "cd", 0U), {&program, "ad", 0U}, {&calls, "a0", 2U}}) {
    Threads threads = start_of(*own).threads();
    ByteSpan rest = bytes(text);
    advance_one_pass(*own, threads, rest);
    CHECK(rest.size() == left);
  }
}

TEST(example_of_lazy_dfa_and_the_walks) {
  uint64_t work = 0;
  const Program program = Toy({}).compile("[a-z]*0");
  Dfa dfa(program);
  dfa.walk(Toy({"ab", "ba", "b0"}, false).vocabulary().trie(), Trie::kRoot,
           {dfa.add(start_of(program).threads())}, [](auto, auto) { return true; });
  CHECK(dfa.size() == 1 + 2);  // The dead state counts.
  const Toy few({"ab", "b0", "0a", "1a"}, false);
  CHECK(ids_in(walk_general(program, few.vocabulary(), first_frame(program), {}, work).tokens) == Ids{0, 1});
  const Program name = Toy({}).compile("name");
  CHECK(ids_in(walk_narrow(name, Toy({"n", "na", "no", "x"}, false).vocabulary(), first_frame(name), {}, work)
                   ->tokens) == Ids{0, 1});
  const Toy toy({"no!", "no", "ab"});
  const Program nearly = toy.compile("no!|[a-z]*");
  const std::optional difference = walk_beside_loop(nearly, toy.vocabulary(), first_frame(nearly), work);
  CHECK(difference && difference->added == Words{0} && difference->removed.empty());
}

TEST(example_of_partial_mask_and_gatherer) {
  const Toy toy({"ab", "c\"", "\",", "\"}", "\n"}, false);
  const Program program = Toy({}).compile("\"[^\n\"]*\",");
  const Stack inside = state_after(program, "\"");
  MaskGatherer gatherer(program, *toy.cache, {}, 1 << 20);
  uint64_t work = 0;
  const PartialMaskPtr partial = gatherer.get({}, inside.threads()[0].frame, work);
  std::string left;
  partial->exits.for_each([&](const Exit& exit) { left += static_cast<char>(exit.byte); });
  CHECK(toy.named(ids_in(partial->tokens)) == Texts{"ab", "c\""} && left == ",}");
  Words mask(1);
  MaskWriter writer(mask);
  gatherer.gather(inside, writer);
  CHECK(toy.named(ids_in(mask)) == Texts{"ab", "c\"", "\","});
}

TEST(example_of_idle_exits) {
  const Program program = Toy({}).compile("<[a-z]+>or[(]");
  for (const auto& [token, is_needed] : {std::pair("for", false), {"for(", true}, {"for;", false}}) {
    const Toy toy({token}, false);
    uint64_t work = 0;
    const OwnedMask name = walk_general(program, toy.vocabulary(), first_frame(program), {}, work);
    std::vector<Exit> exits(50, {2, 0, 'o'});  // Few are all kept.
    drop_idle_exits(program, first_frame(program).node, toy.vocabulary(), name.tokens, {}, exits);
    CHECK(exits.empty() != is_needed);
  }
}

TEST(example_of_pool) {
  PoolWriter pool;
  CHECK(Words{pool.add(Words{7, 8}), pool.add(Words{9}), pool.add(Words{7, 8})} == Words{1, 4, 1});
  CHECK(pool.words() == Words{0, 2, 7, 8, 1, 9});
}

TEST(example_of_shortest_completion) {
  const Toy toy({"tru", "false"});
  const Program program = toy.compile("true|false");
  Completions completions(program, toy.vocabulary(), 1 << 20);
  const Stack start = start_of(program);
  CHECK(start.completion_bytes() == 4 && completions.fits(start, 4) && completions.bytes() == 0);
  CHECK(completions.fits(start, 2) && !completions.fits(start, 1) && completions.bytes() > 0);
}

TEST(example_of_savings) {
  const Toy toy({std::string(64, ' ')});
  const Program program = toy.compile("[^!]{2000,2000}");
  Completions completions(program, toy.vocabulary(), 1 << 20);
  CHECK(completions.fit_after_any_token(start_of(program), 2000, 200) && completions.bytes() < 2000);
}

TEST(example_of_unused_values_separators_and_escape) {
  const Toy toy({});
  Index index(toy.cache, distinct_items(toy, R"("ab"|"ac"|"x")", 3), {toy.eos()});
  const State state = *index.read(*index.start(), bytes(R"(["ab","ac",")"));
  Dfa dfa(index.program());
  const auto unused =
      UnusedValues(index.program(), dfa).at(dfa.add(state.stack.threads()), *state.checker)->unused;
  CHECK(unused->count == 1 && unused->scarce.size() == 1);
  CHECK(unused->scarce[0].first == 'a' && unused->scarce[0].second->is_used_up());
  CHECK(has_only_guards(index.program(), state_after(index.program(), R"(["x","x")"), false));
  const Program free = toy.compile(R"("x"(,"x")*])");
  CHECK(!has_only_guards(free, state_after(free, R"("x")"), true));
  Escape escape;
  for (const uint8_t byte : bytes("\\u00e")) CHECK(escape.read(byte).empty());
  CHECK(escape.read('9') == "\xc3\xa9" && escape.is_idle());
}

TEST(example_of_checker_guarded_walk_and_due_items) {
  const Toy toy({});
  Index index(toy.cache, distinct_items(toy, R"("ab"|"ac"|"cd")", 2), {toy.eos()});
  const auto read = [&](const char* text) { return index.read(*index.start(), bytes(text)); };
  CHECK(read(R"(["ab","a)")->is_in_doubt() && !read(R"(["ab","ac)")->is_in_doubt());
  CHECK(read(R"(["ab","ab")") && !read(R"(["ab","ab"])"));
  Index other(toy.cache, distinct_items(toy, R"("ab"|"cd")", 2), {toy.eos()});
  CHECK(!state_after(other.program(), R"(["ab","a)").threads().empty());
  CHECK(!other.after_bytes(*other.start(), bytes(R"(["ab","a)")) &&
        other.after_bytes(*other.start(), bytes(R"(["ab","c)")));
  CHECK(distinct_items(toy, "1|234", 2).spellings.heaviest_guard() == 1 + 2);
}

TEST(example_of_forced_bytes_and_state_numbers) {
  const Toy toy({});
  const auto forced = toy.index("yes|yet");
  CHECK(forced_bytes(*forced, forced->start()) == "ye");
  const auto number = [&](const char* pattern, const char* text) {
    const auto index = toy.index(pattern);
    return StateNumbers(*index).number(index->after_bytes(*index->start(), bytes(text)));
  };
  CHECK(number("abc", "") == 2 && number("abc", "a") == 3 && number("abc", "abc") == 5);
  CHECK(number("[a-z]{30,30}", "a") > UINT32_MAX &&
        number("[a-z]{30,30}", "a") != number("[a-z]{30,30}", "ab"));
}

}  // namespace
}  // namespace tokendex::tests
