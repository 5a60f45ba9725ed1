#include "match/pieces.hpp"

#include <algorithm>
#include <iterator>
#include <optional>

#include "base/errors.hpp"
#include "match/piece_pool.hpp"
#include "match/piece_walk.hpp"

namespace tokendex {
namespace {

constexpr uint64_t kWorthSharing = 1000;  // Nodes of the trie.
constexpr uint64_t kWorkOfAnyPiece = 100;
constexpr uint64_t kMostWorkInGather = 1'000'000;

bool is_small(const Piece& piece) {
  constexpr size_t kFewWords = 64;
  const TokenSet& tokens = piece.tokens;
  return piece.groups.empty() &&
         tokens.added.size() + tokens.removed.size() + piece.exits.words().size() <= kFewWords;
}

Hash key_of(const Rest& rest, const Frame& frame) { return rest.hash().with(frame.node, frame.spelling); }

// A stack whose threads are to read a rest.
struct Task {
  const Stack* stack = nullptr;
  Rest rest;
  PiecePtr owner;          // Of the rest.
  StackPtr made;           // What keeps the stack, if the state does not.
  bool may_return = true;  // Not if its rule was called here, and has read nothing.
};

// Most states are one thread over one stack, and need neither the list nor the set.
class Tasks {
 public:
  void add(Task task) {
    if (next_.stack == nullptr && seen_.size() == 0) {
      next_ = std::move(task);
    } else if (seen_.insert(task.stack->hash().with(task.rest.hash()).with(uint64_t{task.may_return}))) {
      others_.push_back(std::move(task));
    }
  }

  // With no stack once all are done.
  Task pop() {
    if (next_.stack != nullptr || others_.empty()) return std::exchange(next_, {});
    Task task = std::move(others_.back());
    others_.pop_back();
    return task;
  }

 private:
  Task next_;
  std::vector<Task> others_;
  HashSet seen_;
};

// What goes on after each key that a token passes.
void add_members(const Program& program, const Thread& thread, const PiecePtr& piece, Tasks& tasks) {
  Words met{0};
  piece->exits.for_each([&](const Exit& exit) {
    if (exit.ticks == met.back() || std::ranges::find(met, exit.ticks) != met.end()) return;
    met.push_back(exit.ticks);
    Thread after = thread;
    after.frame.spelling = kSpelt;
    if (!program.take(after.frame, exit.ticks - 1)) return;
    const auto made = std::make_shared<const Stack>(program, Threads{std::move(after)});
    tasks.add({made.get(), {piece->exits, {exit.ticks, exit.ticks}}, piece, made});
  });
}

// A broad rule has pieces of its own, which then serve all its callers. Those of a counted one are large, and
// worth it only for whole tokens.
bool is_left_to_callees(const Program& program, const Frame& frame, const Rest& rest) {
  const std::span edges = program.edges_of(frame.node);
  if (frame.spelling != kSpelt || edges.empty() || edges[0].kind() != EdgeKind::kCall) return false;
  const Call& call = program.calls[edges[0].label()];
  return call.is_broad != 0 && (rest.is_whole() || call.counts == Counts{});
}

void add_calls(const Program& program, const Thread& thread, const Task& task, Tasks& tasks) {
  for (const Edge& edge : program.edges_of(thread.frame.node)) {
    auto made = std::make_shared<const Stack>(program, Threads{{{edge.target, kSpelt, {}}, thread.below}});
    if (edge.kind() == EdgeKind::kCall) {
      const Call& call = program.calls[edge.label()];
      made = std::make_shared<const Stack>(program, Threads{{{call.start, kSpelt, call.counts}, made}});
    }
    tasks.add({made.get(), task.rest, task.owner, made, false});
  }
}

}  // namespace

StoredPieces::StoredPieces(ByteSpan data) {
  if (data.empty()) return;
  Reader reader(data);
  keys_ = reader.array<Key>();
  pool_ = std::make_shared<const Words>(reader.array<uint32_t>());
  require_sound(reader.at_end() && std::ranges::is_sorted(keys_, {}, &Key::value));
}

Words StoredPieces::store(const std::vector<std::pair<Hash, PiecePtr>>& pieces) {
  PoolWriter pool;
  std::vector<Key> keys;
  keys.reserve(pieces.size());
  for (const auto& [key, piece] : pieces) {
    keys.push_back({static_cast<uint32_t>(key.low >> 32), static_cast<uint32_t>(key.low), pool.add(*piece)});
  }
  std::ranges::sort(keys, {}, &Key::value);
  Words words;
  append_array(words, keys);
  append_array(words, pool.words());
  return words;
}

PiecePtr StoredPieces::find(Hash key, const Lexicon& lexicon) const {
  // Keys are spread evenly, so a key's own value says about where it is.
  auto found = keys_.begin() + static_cast<ptrdiff_t>((key.low >> 32) * keys_.size() >> 32);
  while (found != keys_.begin() && std::prev(found)->value() >= key.low) --found;
  while (found != keys_.end() && found->value() < key.low) ++found;
  if (found == keys_.end() || found->value() != key.low) return nullptr;
  try {
    return std::make_shared<const Piece>(piece_at(pool_, found->position, lexicon));
  } catch (const FormatError&) {
    return nullptr;
  }
}

size_t StoredPieces::bytes() const { return keys_.size() * sizeof(Key) + (pool_ ? 4 * pool_->size() : 0); }

void Harvest::add(Hash key, const PiecePtr& piece, uint64_t walked) {
  work += walked;
  if (!keys.insert(key)) return;
  pieces.emplace_back(key, piece);
  work += kWorkOfAnyPiece;
}

PiecePtr Pieces::find(Hash key) {
  PiecePtr piece = memo_.find(key);
  if (piece) return piece;
  piece = stored_.find(key, library_.lexicon());
  // Most are a few tokens that a generation needs once, and are quicker checked again than kept.
  if (piece && !is_small(*piece)) memo_.insert(key, piece, piece->bytes());
  return piece;
}

PiecePtr Pieces::get(const Rest& rest, const Frame& frame, uint64_t& work) {
  const Hash key = key_of(rest, frame);
  PiecePtr piece = find(key);
  if (piece) return piece;
  const Rule& rule = program_.rule_of(frame.node);
  const Counts counts = rule.stride != 0 || rule.is_unordered() ? Counts{0, kAnyBound} : Counts{};
  piece = make(rest, {frame.node, frame.spelling, counts}, work);
  memo_.insert(key, piece, piece->bytes());
  return piece;
}

template <class Walk>
PiecePtr Pieces::from_library(const Frame& frame, const PieceWalk& walker, Walk walk) {
  std::optional<Words> description = describe(program_, frame);
  PiecePtr piece = description ? library_.find(*description) : nullptr;
  if (piece) return piece;
  piece = std::make_shared<const Piece>(walk());
  if (description && walker.work() >= kWorthSharing) library_.insert(std::move(*description), piece);
  return piece;
}

PiecePtr Pieces::make(const Rest& rest, const Frame& frame, uint64_t& work) {
  PieceWalk walker(program_, library_.lexicon(), frame);
  PiecePtr piece;
  if (rest.is_whole() && walker.is_broad()) {
    piece = from_library(frame, walker, [&] {
      const std::optional loop = walker.find_loop();
      return loop ? walker.walk_beside(*loop, loop_piece(*loop, work)) : walker.walk(rest);
    });
  } else {
    piece = std::make_shared<const Piece>(walker.walk(rest));
  }
  work += walker.work();
  return piece;
}

PiecePtr Pieces::loop_piece(const Frame& loop, uint64_t& work) {
  const Hash key = key_of({}, loop);
  PiecePtr piece = find(key);
  if (piece) return piece;
  PieceWalk walker(program_, library_.lexicon(), loop);
  piece = from_library(loop, walker, [&] { return walker.walk({}); });
  memo_.insert(key, piece, piece->bytes());
  work += walker.work();
  return piece;
}

uint64_t Pieces::write(const Piece& piece, const Frame& frame, MaskWriter& mask) const {
  if (program_.has_members(frame)) {
    const Taken& taken = program_.taken_in(frame);
    piece.write(mask, taken);
    return uint64_t{piece.closing_bytes} + taken.most_due_bytes();
  }
  piece.write(mask, frame.counts, library_.lexicon());
  if (frame.counts.least == 0) return piece.closing_bytes;
  const Rule& rule = program_.rule_of(frame.node);
  return piece.closing_bytes + (uint64_t{frame.counts.least} + rule.slack) * rule.stride;
}

std::optional<uint64_t> Pieces::gather(const Stack& state, MaskWriter& mask, Harvest* harvest) {
  Tasks tasks;
  uint64_t closing = 0;
  uint64_t work = 0;
  for (Task task{&state, {}, nullptr, nullptr}; task.stack != nullptr; task = tasks.pop()) {
    for (const Thread& thread : task.stack->threads()) {
      const auto& [frame, below] = thread;
      if (work > kMostWorkInGather) return std::nullopt;
      if (below && task.may_return && program_.can_return(frame)) {
        tasks.add({below.get(), task.rest, task.owner, task.made});
      }
      if (is_left_to_callees(program_, frame, task.rest)) {
        work += kWorkOfAnyPiece;  // Forged calls need not come to an end.
        add_calls(program_, thread, task, tasks);
        continue;
      }
      const uint64_t before = work;
      PiecePtr piece = get(task.rest, frame, work);
      if (harvest != nullptr) harvest->add(key_of(task.rest, frame), piece, work - before);
      if (!piece->tokens.empty()) {
        closing = std::max(closing, write(*piece, frame, mask) + (below ? below->closing_bytes() : 0));
      }
      if (piece->exits.empty()) continue;
      if (program_.has_members(frame)) {
        ++work;  // Forged exits need not move on in the trie.
        if (piece->exits.most_ticks() > 0) add_members(program_, thread, piece, tasks);
        // Ahead of a request, the same frame also stands for one that has all its members.
        if (below && (harvest != nullptr || program_.taken_in(frame).is_whole())) {
          tasks.add({below.get(), {piece->exits, {0, 0}}, piece, task.made});
        }
      } else if (below && frame.counts.least <= piece->exits.most_ticks()) {
        const Rest rest = Rest::after(piece->exits, frame.counts);
        tasks.add({below.get(), rest, std::move(piece), task.made});
      }
    }
  }
  return closing;
}

}  // namespace tokendex
