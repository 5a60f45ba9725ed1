#include "support.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "unique/due_items.hpp"

namespace tokendex::tests {
namespace {

std::mt19937 generator;

auto& all_tests() {
  static std::vector<std::pair<const char*, void (*)()>> tests;
  return tests;
}

class PatternReader {
 public:
  PatternReader(Expressions& expressions, std::string_view pattern)
      : expressions_(expressions), rest_(pattern) {}

  Expr whole() {
    if (rest_.find('@') == std::string_view::npos) return choice();
    self_ = expressions_.declare(false);
    expressions_.define(self_, choice());
    return self_;
  }

 private:
  char take() { return std::exchange(rest_, rest_.substr(1))[0]; }
  bool skip(char mark) { return rest_.starts_with(mark) && take() != 0; }

  Expr choice() {
    Exprs options{kEmpty};
    while (!rest_.empty() && !skip(')') && !skip('>')) {
      if (skip('|')) {
        options.push_back(kEmpty);
      } else {
        options.back() = expressions_.concat(options.back(), repeated(atom()));
      }
    }
    return expressions_.choice(options);
  }

  uint32_t number() {
    uint32_t value = 0;
    for (char digit = take(); digit != ',' && digit != '}'; digit = take())
      value = 10 * value + (digit - '0');
    return value;
  }

  Expr repeated(Expr body) {
    if (skip('*')) return expressions_.repeat(body, {});
    if (skip('+')) return expressions_.repeat(body, {1, kUnbounded});
    if (skip('?')) return expressions_.repeat(body, {0, 1});
    return skip('{') ? expressions_.repeat(body, {number(), number()}) : body;
  }

  Expr members() {
    const auto of = [&](const char* pattern) { return parse(expressions_, pattern); };
    const Diagram diagram{{{0, 0, 0}, {1, 0, 0}, {2, 0, 0}},
                          {{0, 1, 0, 0}, {0, 1, 0, 1}, {1, 2, 1, 0}, {1, 2, 1, 1}, {2, 3, 2, 0}},
                          {{3, kNever, {}}}};
    return expressions_.unordered(
        {{{of("ab"), of("[0-1]+")}, {of("ac"), of("<x*>")}, {of("no"), of("!")}}, of(","), diagram});
  }

  Expr atom() {
    if (skip('&')) return members();
    if (skip('(')) return choice();
    if (skip('<')) return expressions_.rule(choice(), false);
    if (skip('@')) return self_;
    if (!skip('[')) return expressions_.symbol(take());
    const bool is_negated = skip('^');
    Words bounds;  // The members must ascend, and not touch.
    while (!skip(']')) {
      bounds.push_back(take());
      bounds.push_back((skip('-') ? take() : bounds.back()) + 1);
    }
    if (is_negated) {
      bounds.insert(bounds.begin(), 0);
      bounds.push_back(kQuoted);
    }
    return expressions_.chars(bounds);
  }

  Expressions& expressions_;
  std::string_view rest_;
  Expr self_ = kNothing;
};

}  // namespace

bool list_test(const char* name, void (*run)()) {
  all_tests().emplace_back(name, run);
  return true;
}

void check(bool holds, const char* file, int line, const char* condition) {
  if (!holds) throw std::logic_error(std::string(file) + ':' + std::to_string(line) + ": " + condition);
}

uint32_t below(size_t stop) { return static_cast<uint32_t>(generator() % stop); }

std::string random_text(const Texts& parts, uint32_t most) {
  std::string text;
  for (uint32_t count = 1 + below(most); count > 0; --count) text += parts[below(parts.size())];
  return text;
}

ByteSpan bytes(std::string_view text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }

TokenTexts token_texts(const Texts& tokens) {
  TokenTexts texts{{}, {0}};
  for (const std::string& token : tokens) {
    texts.data.insert(texts.data.end(), token.begin(), token.end());
    texts.offsets.push_back(static_cast<uint32_t>(texts.data.size()));
  }
  return texts;
}

Ids ids_in(WordSpan mask) {
  Ids ids;
  for (uint32_t id = 0; id < 32 * mask.size(); ++id) {
    if ((mask[id / 32] >> id % 32 & 1) != 0) ids.insert(id);
  }
  return ids;
}

Ids ids_in(const TokenSet& tokens) {
  Ids ids = ids_in(tokens.dense);
  for (const TokenId token : tokens.removed) ids.erase(token);
  ids.insert(tokens.added.begin(), tokens.added.end());
  return ids;
}

Toy::Toy(Texts texts, bool has_bytes) : tokens(std::move(texts)) {
  const std::set<std::string> given(tokens.begin(), tokens.end());
  for (int byte = 0; has_bytes && byte < 256; ++byte) {
    if (const std::string text(1, static_cast<char>(byte)); !given.contains(text)) tokens.push_back(text);
  }
  tokens.emplace_back();
  cache = std::make_shared<SharedMaskCache>(token_texts(tokens));
}

Texts Toy::named(const Ids& ids) const {
  Texts names;
  for (const TokenId id : ids) names.push_back(tokens[id]);
  return names;
}

Program Toy::compile(Compilation& compilation, Expr root) const {
  weigh_guards(compilation, vocabulary());
  return emit(compilation, root, vocabulary(), {eos()}).value();
}

Program Toy::compile(std::string_view pattern) const {
  Compilation compilation{WorkLimit()};
  return compile(compilation, parse(compilation.expressions, pattern));
}

std::unique_ptr<Index> Toy::index(std::string_view pattern, StoredMasks stored) const {
  return std::make_unique<Index>(cache, compile(pattern), std::vector{eos()}, std::move(stored));
}

Toy large_toy() {
  const Texts letters{"a", "b", "c", "d", "e", "n", "o", "x"};
  const Texts others{"a", "b", "n", "o", "\"", ",", "!", "0", "1", " ", "\xc3\xa9", "\xc3", "\xa9", "\n"};
  Texts tokens{"aaaaaa", "no!"};
  while (tokens.size() < 2500)
    tokens.push_back(below(5) == 0 ? random_text(others, 4) : random_text(letters, 9));
  return Toy(tokens);
}

Expr parse(Expressions& expressions, std::string_view pattern) {
  return PatternReader(expressions, pattern).whole();
}

Program distinct_items(const Toy& toy, const char* pattern, uint32_t count) {
  Compilation compilation{WorkLimit()};
  Expressions& all = compilation.expressions;
  const Expr item = parse(all, pattern);
  const auto array = [&](Guard comma, Counts more) {
    const Expr rest = all.concat(all.repeat(all.concat(all.guard(comma), item), more), all.guard({']'}));
    return all.concat(all.guard({'['}), all.concat(item, rest));
  };
  return toy.compile(compilation, array({',', count, array({','}, {})}, {count - 1, count - 1}));
}

Threads after(const Program& program, Threads threads, std::string_view text) {
  Stepper stepper(program);
  for (size_t at = 0; at < text.size() && !threads.empty(); ++at) {
    threads = stepper.read(stepper.expand(threads), static_cast<uint8_t>(text[at]));
  }
  return threads;
}

Stack state_after(const Program& program, std::string_view text) {
  return {program, after(program, start_of(program).threads(), text)};
}

Ids readable(const Program& program, const Toy& toy, const Threads& threads) {
  Ids ids;
  for (TokenId token = 0; token < toy.eos(); ++token) {
    if (!after(program, threads, toy.tokens[token]).empty()) ids.insert(token);
  }
  return ids;
}

std::vector<Stack> random_states(const Program& program, uint32_t count) {
  constexpr std::string_view kBytes = "abcdnox01\",! \xc3\xa9";
  std::vector<Stack> states{start_of(program)};
  for (int tries = 0; states.size() < count && tries < 1000; ++tries) {
    Threads next = after(program, states.back().threads(), kBytes.substr(below(kBytes.size()), 1));
    if (!next.empty()) states.emplace_back(program, std::move(next));
  }
  return states;
}

}  // namespace tokendex::tests

// An argument runs only the tests whose names hold it.
int main(int count, char** arguments) {
  int ran = 0;
  int failed = 0;
  for (const auto& [name, run] : tokendex::tests::all_tests()) {
    if (count > 1 && std::string_view(name).find(arguments[1]) == std::string_view::npos) continue;
    ++ran;
    tokendex::tests::generator.seed();
    try {
      run();
    } catch (const std::exception& error) {
      ++failed;
      std::printf("FAILED %s\n  %s\n", name, error.what());
    }
  }
  std::printf("%d passed, %d failed\n", ran - failed, failed);
  return ran == 0 || failed > 0 ? 1 : 0;
}
