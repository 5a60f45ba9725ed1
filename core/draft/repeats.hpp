// The earlier places at which a transcript's last bytes stand. What followed there may follow again.
//
// At the end of  Ada Lovelace, to Ada , one repeat is 3 bytes long, and goes on with  " Lovelace" .
#pragma once

#include <cstdint>
#include <vector>

#include "draft/transcript.hpp"

namespace tokendex {

struct Repeat {
  size_t end;
  uint32_t length;  // Two or more. A search counts no further than a few dozen.
};

class Repeats {
 public:
  explicit Repeats(const Transcript& transcript) : transcript_(transcript) {}

  // The longest and those near it, in order. While some of the last call's go on, it searches for no others.
  const std::vector<Repeat>& find();

 private:
  void follow();
  void search();

  const Transcript& transcript_;
  std::vector<Repeat> repeats_;
  size_t found_at_ = 0;
};

}  // namespace tokendex
