// Makes a state's mask of partial masks: the innermost frame's, then its caller's of what left it, and so on.
// Each is stored with the index, remembered, shared by its vocabulary, or worked out, in that order.
//
// Inside the string of  "[^"]*", , the tokens of partial_mask.hpp give  ab  c"  and two exits. The caller
// reads the  ,  of one and not the  }  of the other, so the mask is  ab  c"  ", .
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/memo.hpp"
#include "mask/partial_mask.hpp"
#include "mask/shared_mask_cache.hpp"
#include "mask/stored_masks.hpp"
#include "parse/stack.hpp"

namespace tokendex {

// What is learnt while masks are gathered ahead of any request.
struct GatheredMasks {
  std::vector<std::pair<Hash, PartialMaskPtr>> partials;
  HashSet keys;
  uint64_t work = 0;  // In nodes of the trie.

  void add(Hash key, const PartialMaskPtr& partial, uint64_t walked);
};

class MaskGatherer {
 public:
  MaskGatherer(const Program& program, SharedMaskCache& mask_cache, StoredMasks stored, size_t memo_bytes)
      : program_(program), mask_cache_(mask_cache), stored_(std::move(stored)), memo_(memo_bytes) {}

  // It adds to `work`, in nodes of the trie, if it has to walk. `depth` compositions wait for it.
  PartialMaskPtr get(const Rest& rest, const Frame& frame, uint64_t& work, uint32_t depth = 0);

  // Writes the text tokens whose bytes the state can read. After any of them, the bytes that it returns
  // are enough to finish a match. It gives up, and returns nothing, once its threads have taken the work of a
  // few whole walks: one walk of the state is then quicker.
  std::optional<uint64_t> gather(const Stack& state, MaskWriter& mask) {
    return gather(state, &mask, nullptr);
  }
  // The same for those that stay inside the thread's frame, less the bytes for what is below it.
  uint64_t write(const PartialMask& partial, const Frame& frame, MaskWriter& mask) const;
  // Lists the partial masks that `gather` would write.
  void gather_ahead(const Stack& state, GatheredMasks& gathered) { gather(state, nullptr, &gathered); }

  [[nodiscard]] size_t learnt_bytes() const { return memo_.bytes(); }

 private:
  std::optional<uint64_t> gather(const Stack& state, MaskWriter* mask, GatheredMasks* gathered);
  PartialMaskPtr find(Hash key);
  PartialMaskPtr make(const Rest& rest, const Frame& frame, uint64_t& work, uint32_t depth);
  OwnedMask walk_broad(const Rest& rest, const Frame& frame, uint64_t& work);
  PartialMaskPtr loop_mask(const Frame& loop, uint64_t& work);
  PartialMaskPtr share(OwnedMask made, std::optional<Words> description, uint64_t walked);
  // `get`, but a stored partial mask is viewed where it lies, and needs no owner.
  PartialMask look_up(const Rest& rest, const Frame& frame, PartialMaskPtr& owner, uint64_t& work,
                      GatheredMasks* gathered);

  const Program& program_;
  SharedMaskCache& mask_cache_;
  StoredMasks stored_;
  Memo<OwnedMask> memo_;
};

}  // namespace tokendex
