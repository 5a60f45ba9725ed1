// Each data structure, against the naive way to do its job.
#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <map>

#include "support.hpp"

namespace tokendex::tests {
namespace {

TEST(a_byte_set_agrees_with_a_bitset) {
  for (int round = 0; round < 200; ++round) {
    ByteSet sets[2];
    std::bitset<256> naive[2];
    for (uint32_t ranges = below(5); ranges > 0; --ranges) {
      const uint32_t which = below(2);
      const uint32_t first = below(256);
      const uint32_t last = std::min(first + below(100), 255U);
      sets[which].add_range(static_cast<uint8_t>(first), static_cast<uint8_t>(last));
      for (uint32_t byte = first; byte <= last; ++byte) naive[which].set(byte);
    }
    const std::bitset<256> both = naive[0] | naive[1];
    CHECK(sets[0].includes(sets[1]) == (both == naive[0]));
    CHECK(sets[0].add(sets[1]) == (both != naive[0]));
    CHECK(sets[0].size() == static_cast<int>(both.count()));
    for (int byte = 0; byte < 256; ++byte) CHECK(sets[0].contains(static_cast<uint8_t>(byte)) == both[byte]);
  }
}

TEST(hash_tables_agree_with_a_map_though_keys_share_slots) {
  HashTable<uint32_t> table;
  IdTable ids;
  std::vector<Hash> kept;
  std::map<Hash, uint32_t> naive;
  for (int round = 0; round < 5000; ++round) {
    const Hash key{1 + below(60), UINT64_MAX - below(20)};  // The last slots, so that probes wrap around.
    const auto known = naive.find(key);
    const std::optional id = ids.find(key, [&](uint32_t each) { return kept[each] == key; });
    CHECK(known == naive.end() ? !id && table.find(key) == nullptr : id == known->second);
    const auto next = static_cast<uint32_t>(kept.size());
    const auto [value, is_new] = table.insert(key, next);
    CHECK(is_new == naive.emplace(key, next).second && *value == naive[key] && table.size() == naive.size());
    if (!is_new) continue;
    ids.insert(key, next);
    kept.push_back(key);
  }
  table.clear();
  CHECK(table.size() == 0 && table.find(kept[0]) == nullptr && table.insert(kept[0]).second);
}

TEST(a_memo_stays_near_its_size_and_forgets_rather_than_errs) {
  Memo<uint32_t> memo(20'000);
  int found = 0;
  int forgotten = 0;
  Ids inserted;
  for (int round = 0; round < 3000; ++round) {
    const uint32_t key = below(200);
    if (const auto known = memo.find(hash_of(key))) {
      CHECK(*known == key);
      ++found;
      continue;
    }
    forgotten += int{!inserted.insert(key).second};
    memo.insert(hash_of(key), std::make_shared<const uint32_t>(key), 100);
    CHECK(memo.find(hash_of(key)) && memo.bytes() < 30'000);
  }
  CHECK(found > 100 && forgotten > 100);
}

TEST(a_reader_takes_words_at_any_alignment_and_refuses_every_cut) {
  const std::vector<Counts> records{{1, 2}, {3, kUnbounded}};
  Words words{7};
  append_array(words, records);
  std::vector<uint8_t> data{0};
  for (const uint8_t byte : bytes_of(words)) data.push_back(byte);
  const auto reads_all = [&](size_t size) {
    Reader reader(ByteSpan(data).subspan(1, size));
    return reader.word() == 7 && reader.array<Counts>() == records && reader.at_end();
  };
  CHECK(reads_all(data.size() - 1));
  for (size_t size = 0; size + 1 < data.size(); ++size) CHECK(throws<FormatError>([&] { reads_all(size); }));
  CHECK(throws<FormatError>([] { Reader(bytes_of(Words{1U << 29})).array<Counts>(); }));  // 2^32 bytes.
}

TEST(work_is_charged_to_the_innermost_limit_up_to_its_last_step) {
  WorkLimit outer(10);
  WorkLimit inner(1);
  const WorkLimit::Payer payer(outer);
  {
    const WorkLimit::Payer nested(inner);
    charge(WorkLimit::kStepsPerUnit);
    CHECK(throws<LimitError>([] { charge(1); }));
  }
  charge(10 * WorkLimit::kStepsPerUnit);
  CHECK(outer.units_spent() == 10 && throws<LimitError>([] { charge(1); }));
}

Texts random_tokens(uint32_t count) {
  Texts tokens(count);
  for (std::string& token : tokens) token = random_text({"", "a", "b", ",", "\xc3\xa9", "\xff", {'\0'}}, 5);
  return tokens;
}

// [node] -> the bytes that lead to it
Texts node_texts(const Trie& trie) {
  Texts texts(trie.size());
  for (TrieIndex node = 0; node < trie.size(); ++node) {
    for (const TrieIndex child : trie.children(node))
      texts[child] = texts[node] + static_cast<char>(trie.byte(child));
  }
  return texts;
}

TEST(a_trie_has_each_prefix_once_with_its_tokens_and_its_subtree) {
  for (const uint32_t count : {1U, 20U, 400U}) {
    const Texts tokens = random_tokens(count);
    const TokenTable table(token_texts(tokens));
    const Trie& trie = table.trie();
    const Texts texts = node_texts(trie);
    std::set<std::pair<size_t, std::string>> prefixes;
    for (const std::string& token : tokens) {
      for (size_t size = 0; size <= token.size(); ++size) prefixes.emplace(size, token.substr(0, size));
    }
    CHECK(std::ranges::equal(texts, prefixes | std::views::values));
    for (TrieIndex node = 1; node < trie.size(); ++node) {
      Ids own;
      Ids under;
      for (TokenId token = 0; token < count; ++token) {
        if (tokens[token].starts_with(texts[node]))
          (tokens[token] == texts[node] ? own : under).insert(token);
      }
      const std::span subtree = table.subtrees().tokens(table.subtrees()[node]);
      CHECK(std::ranges::equal(trie.tokens(node), own) && Ids(subtree.begin(), subtree.end()) == under);
      const auto first = static_cast<uint8_t>(below(128));
      const auto last = static_cast<uint8_t>(first + below(129));
      Words between;
      for (const TrieIndex child : trie.children(node)) {
        CHECK(trie.child(node, trie.byte(child)) == child);
        if (first <= trie.byte(child) && trie.byte(child) <= last) between.push_back(child);
      }
      CHECK(std::ranges::equal(trie.children_between(node, first, last), between));
      CHECK(trie.child(node, 'z') == Trie::kRoot);
    }
  }
}

TEST(a_token_trie_drops_just_its_special_tokens) {
  const Texts tokens = random_tokens(320);
  Words special;
  Ids kept;
  for (TokenId token = 0; token < tokens.size(); ++token) {
    const bool is_special = (token >= 60 && token < 170) || below(10) == 0;
    if (is_special) special.push_back(token);
    if (!is_special && !tokens[token].empty()) kept.insert(token);
  }
  const TokenTrie vocabulary(TokenTrie(token_texts(tokens)), special);
  Words mask(vocabulary.mask_words());
  for (TokenId token = 0; token < tokens.size(); ++token) {
    if (!tokens[token].empty()) set_bit(mask, token);
    CHECK(vocabulary.text(token).empty() != kept.contains(token));
  }
  vocabulary.drop_special(mask);
  CHECK(ids_in(mask) == kept);
}

bool is_spelt_by_shorter(const Texts& tokens, std::string_view text, size_t shorter_than) {
  return text.empty() || std::ranges::any_of(tokens, [&](const std::string& token) {
           return !token.empty() && token.size() < shorter_than && text.starts_with(token) &&
                  is_spelt_by_shorter(tokens, text.substr(token.size()), shorter_than);
         });
}

TEST(the_atoms_are_the_tokens_that_no_others_spell) {
  for (int round = 0; round < 20; ++round) {
    const Texts tokens = random_tokens(30);
    const TokenTrie vocabulary(token_texts(tokens));
    Ids atoms;
    for (TrieIndex node = 0; node < vocabulary.atoms().size(); ++node) {
      for (const TokenId token : vocabulary.atoms().tokens(node)) atoms.insert(token);
    }
    for (TokenId token = 0; token < tokens.size(); ++token) {
      CHECK(atoms.contains(token) != is_spelt_by_shorter(tokens, tokens[token], tokens[token].size()));
    }
  }
}

TEST(comma_tokens_are_told_apart_by_what_precedes_their_last_comma) {
  const CommaTokens commas(token_texts({"a", ",", "", "\",", ",\"", "[ 1,", "[,", ",{\"a\",", "[1"}));
  CHECK(commas.all == Words{1, 3, 4, 5, 6, 7});
  CHECK(commas.after_quote == Words{3, 7} && commas.after_opener == Words{5, 7});
}

Words random_words(size_t count) {
  Words words(count);
  for (uint32_t& word : words) word = below(UINT32_MAX) & below(UINT32_MAX);
  return words;
}

TEST(a_collector_holds_the_same_tokens_as_a_list_and_as_a_mask) {
  std::set<bool> forms;
  for (int round = 0; round < 100; ++round) {
    TokenCollector collector(40);
    Ids naive;
    for (uint32_t count = below(12); count > 0; --count) {
      const Words tokens{below(1280), below(1280)};
      collector.add(tokens[0]);
      naive.insert(tokens[0]);
      if (below(2) == 0) continue;
      collector.add(tokens);
      naive.insert(tokens[1]);
    }
    std::vector<Words> owner;
    const TokenSet tokens = collector.finish(owner);
    CHECK(ids_in(tokens) == naive);
    forms.insert(tokens.dense.empty());
  }
  CHECK(forms.size() == 2);
}

TEST(a_mask_writer_writes_the_union_over_whatever_the_mask_held) {
  for (int round = 0; round < 300; ++round) {
    Words mask = random_words(1 + below(20));
    const size_t size = 32 * mask.size();
    MaskWriter writer(mask);
    Ids naive;
    for (uint32_t count = below(4); count > 0; --count) {
      const Words dense = random_words(mask.size());
      const Words other = random_words(mask.size());
      const Words few{below(size), below(size), below(size), below(size)};
      const uint32_t way = below(5);
      if (way <= 1) {
        const TokenSet set{WordSpan(dense).first(way * dense.size()), WordSpan(few).first(3),
                           WordSpan(few).last(1)};
        writer.add(set);
        naive.merge(ids_in(set));
      } else if (way == 2) {
        const auto [first, stop] = std::minmax(few[0], few[1]);
        writer.add_range(first, stop);
        for (TokenId token = first; token < stop; ++token) naive.insert(token);
      } else if (way == 3) {
        writer.add_common(dense, other);
        std::ranges::set_intersection(ids_in(dense), ids_in(other), std::inserter(naive, naive.end()));
      } else {
        writer.restart();
        naive.clear();
      }
    }
    CHECK(ids_in(writer.finish()) == naive);
  }
}

TEST(counts_fit_a_row_of_lengths_exactly_if_a_path_has_such_a_length) {
  constexpr uint32_t kLongest = 14;
  WorkLimit unlimited;
  for (int round = 0; round < 200; ++round) {
    Machine machine;
    const uint32_t states = 1 + below(5);
    for (uint32_t state = 0; state < states; ++state) {
      for (uint32_t arcs = below(3); arcs > 0; --arcs) machine.arcs.push_back({0, below(states)});
      machine.add_state(below(3) == 0);
    }
    Ids lengths;
    Ids reached{0};
    for (uint32_t length = 0; length <= kLongest; ++length) {
      for (const uint32_t state : std::exchange(reached, {})) {
        if (machine.accepting[state]) lengths.insert(length);
        for (const auto& arc : machine.arcs_of(state)) reached.insert(arc.target);
      }
    }
    const Words row = finishing_lengths(machine, kLongest, unlimited)[0];
    for (uint32_t least = 0; least <= kLongest; ++least) {
      const Counts counts{least, least + below(kLongest - least + 1)};
      const bool fits = std::ranges::any_of(lengths, [&](uint32_t each) { return counts.holds(each); });
      CHECK(Lengths(row).fit(counts) == fits);
      const uint32_t ticks = below(4);
      CHECK(Lengths(row).fit_after({counts.least + ticks, counts.most + ticks}, ticks) == fits);
    }
  }
}

TEST(a_diagram_allows_a_member_exactly_if_a_valid_set_has_it_and_those_taken) {
  constexpr uint32_t kKeys = 4;
  constexpr uint32_t kSets = 1U << kKeys;
  for (int round = 0; round < 200; ++round) {
    // A whole tree, whose leaf `kSets - 1 + set` stands for the set. Key 0 is its highest bit.
    const auto bit = [](uint32_t key) { return kSets >> (key + 1); };
    Diagram diagram{{}, {}, {}, 1};
    for (uint32_t key = 0; key < kKeys; ++key) diagram.members.push_back({key, 0, 1 + below(9)});
    for (uint32_t state = 0; state + 1 < kSets; ++state) {
      const auto key = static_cast<uint32_t>(std::bit_width(state + 1) - 1);
      diagram.arcs.insert(diagram.arcs.end(),
                          {{state, 2 * state + 1, key, 1}, {state, 2 * state + 2, key, 0}});
    }
    const Ids valid{below(kSets), below(kSets), below(kSets)};
    for (const uint32_t set : valid) diagram.endings.push_back({kSets - 1 + set, kNever, {}});
    CHECK(diagram.is_sound());
    TakenPtr taken = std::make_shared<const Taken>(diagram);
    for (uint32_t held = 0, tries = 0; tries < 8; ++tries) {
      uint32_t open = 0;
      uint32_t fewest = kNever;
      for (const uint32_t set : valid) {
        if ((set & held) != held) continue;
        open |= set & ~held;
        uint32_t due = 0;
        for (uint32_t key = 0; key < kKeys; ++key)
          due += (set & ~held & bit(key)) != 0 ? diagram.members[key].bytes + 1 : 0;
        fewest = std::min(fewest, due);
      }
      CHECK(taken->is_whole() == valid.contains(held) && taken->due_bytes() == fewest);
      const uint32_t key = below(kKeys);
      CHECK(taken->allows({key, key + 1}) == ((open & bit(key)) != 0));
      if ((open & bit(key)) == 0) continue;
      taken = taken->with(diagram, key);
      held |= bit(key);
    }
  }
}

TEST(a_small_vector_agrees_with_a_vector_as_it_grows_shrinks_and_moves) {
  SmallVector<uint32_t, 2> items;
  Words naive;
  for (int round = 0; round < 2000; ++round) {
    const uint32_t item = below(4);
    const uint32_t change = below(7);
    if (change < 2) {
      items.push_back(item);
      naive.push_back(item);
    } else if (change == 2) {
      items.append({item, 7, item});
      naive.insert(naive.end(), {item, 7, item});
    } else if (change == 3) {
      items.erase(item);
      std::erase(naive, item);
    } else if (change == 4 && !naive.empty()) {
      items.pop_back();
      naive.pop_back();
    } else if (change == 5) {
      naive.resize(std::min<size_t>(naive.size(), item));
      items = {naive.begin(), naive.end()};
    } else {
      auto moved = std::move(items);
      items = moved;
      moved.clear();
    }
    CHECK(std::ranges::equal(items, naive));
  }
}

TEST(charsets_intersect_unite_and_partition_symbol_by_symbol) {
  constexpr Symbol kStop = 24;
  WorkLimit unlimited;
  Charsets sets(unlimited);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::bitset<kStop + 1>> naive;
    SetIds ids;
    const auto id_of = [&](const auto& bits) {
      Bounds bounds;
      for (Symbol symbol = 0; symbol <= kStop; ++symbol) {
        if (bits[symbol] != (bounds.size() % 2 == 1)) bounds.push_back(symbol);
      }
      return sets.add(bounds);
    };
    for (int i = 0; i < 3; ++i) ids.push_back(id_of(naive.emplace_back(below(1U << kStop))));
    CHECK(sets.size_of(ids[0]) == naive[0].count());
    CHECK(sets.add(intersect(sets[ids[0]], sets[ids[1]])) == id_of(naive[0] & naive[1]));
    CHECK(sets.unite(ids) == id_of(naive[0] | naive[1] | naive[2]));
    std::map<Words, std::bitset<kStop + 1>> parts;
    for (Symbol symbol = 0; symbol < kStop; ++symbol) {
      CHECK(contains(sets[ids[0]], symbol) == naive[0][symbol]);
      Words holders;
      for (uint32_t i = 0; i < 3; ++i) {
        if (naive[i][symbol]) holders.push_back(i);
      }
      if (!holders.empty()) parts[holders].set(symbol);
    }
    CHECK(sets.partition(ids).size() == parts.size());
    for (const auto& [symbols, holders] : sets.partition(ids)) CHECK(symbols == id_of(parts[holders]));
  }
}

TEST(threads_in_normal_form_allow_the_same_counts_in_any_order) {
  const Program program = Toy({}).compile("[a-z]{2,30}");
  const Frame counted = start_of(program).threads()[0].frame;
  const auto counts_in = [](const Threads& threads) {
    Ids all;
    for (const auto& [frame, below] : threads) {
      for (uint32_t count = frame.counts.least; count <= frame.counts.most; ++count) all.insert(count);
    }
    return all;
  };
  for (int round = 0; round < 200; ++round) {
    Threads threads(1 + below(5), {counted, nullptr});
    for (Thread& thread : threads)
      thread.frame.counts.most = (thread.frame.counts.least = below(15)) + below(4);
    Threads reversed(threads.rbegin(), threads.rend());
    const Ids naive = counts_in(threads);
    normalise(program, threads);
    normalise(program, reversed);
    CHECK(counts_in(threads) == naive && hash_of(threads) == hash_of(reversed));
    const auto begins_a_run = [&](uint32_t count) { return !naive.contains(count - 1); };
    CHECK(std::ssize(threads) == std::ranges::count_if(naive, begins_a_run));
  }
}

TEST(a_stack_graph_holds_every_reading_of_an_ambiguous_text_in_one_thread) {
  const Program program = Toy({}).compile("a@b|a@c|a@d|x");  // Each "a" triples the readings.
  std::string text;
  for (uint32_t depth = 1; depth <= 40; ++depth) {
    const Stack state = state_after(program, text += 'a');
    CHECK(state.threads().size() == 1 && state.depth() == depth && state.completion_bytes() == depth + 1);
    std::string rest = "x";
    for (uint32_t closed = 0; closed <= depth + 1; ++closed, rest += "bcd"[below(3)]) {
      const Stack later(program, after(program, state.threads(), rest));
      CHECK(later.threads().empty() == (closed > depth) && later.accepts() == (closed == depth));
    }
  }
}

TEST(a_deep_stack_is_freed_without_recursion) {
  const Program program = Toy({}).compile("a@b|x");
  const std::string text(200'000, 'a');
  CHECK(Stack(program, Stepper(program).advance(start_of(program).threads(), bytes(text))).depth() ==
        text.size());
}

Block block_of(std::string_view text) {
  Block block{{}, static_cast<uint8_t>(text.size())};
  std::ranges::copy(text, block.bytes.begin());
  return block;
}

TEST(seen_blocks_agree_with_a_set_and_a_copy_keeps_what_it_had) {
  using Naive = std::set<std::pair<uint32_t, std::string>>;
  std::vector<std::pair<SeenBlocks, Naive>> versions(1);
  for (int round = 0; round < 200; ++round) {
    auto [blocks, naive] = versions[versions.size() - 1 - below(std::min<size_t>(versions.size(), 3))];
    const auto& [origin, text] = *naive.emplace(below(12), random_text({"a", "b", "c"}, 3) + '.').first;
    blocks.add(hash_of(origin), block_of(text));
    if (below(10) == 0) blocks.settle();
    versions.emplace_back(blocks, naive);
  }
  for (const auto& [blocks, naive] : versions) {
    SeenBlocks in_order;
    for (const auto& [origin, text] : naive) in_order.add(hash_of(origin), block_of(text));
    CHECK(in_order.hash() == blocks.hash());
    for (int round = 0; round < 10; ++round) {
      const std::pair start(below(12), random_text({"a", "b", "c", "."}, 3));
      const auto begins = [&](const auto& each) {
        return each.first == start.first && each.second.starts_with(start.second);
      };
      CHECK(blocks.begins(hash_of(start.first), bytes(start.second)) == std::ranges::any_of(naive, begins));
    }
  }
}

TEST(a_numeral_has_the_value_that_strtod_reads) {
  const Texts digits{"0", "0", "1", "5", "9"};
  for (int round = 0; round < 3000; ++round) {
    std::string text = below(2) == 0 ? "-" : "";
    text += random_text(digits, 20);
    if (below(2) == 0) text += '.' + random_text(digits, 25);
    if (below(2) == 0) text += random_text({"e", "E-", "e+"}, 1);
    if (text.find_first_of("eE") != std::string::npos) text += random_text(digits, 4);
    Numeral numeral;
    for (const uint8_t byte : bytes(text)) CHECK(numeral.read(byte));
    CHECK(!numeral.read(',') && numeral.value() == std::strtod(text.c_str(), nullptr));
  }
}

// Whether the last byte ends a repeated item.
bool read_json(UniquenessChecker& checker, std::string_view text) {
  bool repeats = false;
  for (const uint8_t byte : bytes(text)) {
    if (is_opener(byte) && !checker.is_in_string()) {
      checker.open(byte, checker.depth() == 0);
    } else {
      repeats = checker.read(byte) == UniquenessChecker::Repeat::kItem;
    }
  }
  return repeats;
}

TEST(the_checker_finds_a_repeated_value_however_it_is_spelt) {
  const std::vector<Texts> values{
      {"1", "1.0", "10e-1"},
      {"0", "-0"},
      {"10"},
      {R"("1")", R"("\u0031")"},
      {"true"},
      {"[]", "[ ]"},
      {"[1,2]"},
      {"[2,1]"},
      {"[[1],2]"},
      {R"({"a":1,"b":[2]})", R"({"b":[2.0], "a":1})"},
      {R"({"a":[2],"b":1})"},
      {"1e15", "1000000000000000"},
      {"-12", "-1.2e1"},
      {R"("\ud83d\ude00\n")", "\"\xf0\x9f\x98\x80\\u000A\""},
      {'"' + std::string(253, 'a') + '"'},
      {'"' + std::string(254, 'a') + '"'},  // More than one block.
      {'"' + std::string(254, 'a') + ", ]\""},
  };
  for (int round = 0; round < 300; ++round) {
    UniquenessChecker checker;
    read_json(checker, "[");
    Ids earlier;
    for (bool is_new = true; is_new;) {
      const uint32_t value = below(values.size());
      is_new = earlier.insert(value).second;
      CHECK(read_json(checker, random_text(values[value], 1) + ',') != is_new);
    }
  }
}

}  // namespace
}  // namespace tokendex::tests
