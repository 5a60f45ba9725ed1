// The tokens that can put a monitor in doubt. Only a comma between two items or members does that.
#pragma once

#include "base/token_table.hpp"
#include "match/monitor.hpp"

namespace tokendex {

class CommaTokens {
 public:
  explicit CommaTokens(const TokenTable& table);

  // At least those that can, from where the monitor stands. It is null if idle.
  [[nodiscard]] WordSpan for_monitor(const Monitor* monitor) const {
    return monitor == nullptr ? after_opener_ : monitor->is_in_string() ? after_quote_ : all_;
  }

 private:
  Words all_;
  Words after_quote_;
  Words after_opener_;  // And after the start of a value.
};

}  // namespace tokendex
