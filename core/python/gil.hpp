// The GIL is kept for a look-up, since to take it back can cost far more, and released for long work.
// That takes it back ten times a second, to run the handlers of signals such as Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>

#include "base/work_limit.hpp"

namespace tokendex {

// While one lives, `begin_long_work` releases the GIL, so nothing may touch a Python object.
class MayReleaseGil {
 public:
  MayReleaseGil();
  MayReleaseGil(const MayReleaseGil&) = delete;
  MayReleaseGil& operator=(const MayReleaseGil&) = delete;
  ~MayReleaseGil();

  // The listener of long work. It throws what a signal's handler raises.
  static void release();

 private:
  PyThreadState* saved_ = nullptr;
  std::chrono::steady_clock::time_point released_at_;
};

template <class Work>
auto in_core(Work work) {
  const MayReleaseGil guard;
  return work();
}

template <class Work>
auto in_core(WorkLimit& limit, Work work) {
  const WorkLimit::Payer payer(limit);
  return in_core(work);
}

}  // namespace tokendex
