// The GIL is kept for a look-up, since to take it back can cost far more, and released for long work.
#pragma once

#include <nanobind/nanobind.h>

namespace tokendex {

// While one lives, `begin_long_work` releases the GIL, so nothing may touch a Python object.
class MayReleaseGil {
 public:
  MayReleaseGil();
  MayReleaseGil(const MayReleaseGil&) = delete;
  MayReleaseGil(MayReleaseGil&&) = delete;
  MayReleaseGil& operator=(const MayReleaseGil&) = delete;
  MayReleaseGil& operator=(MayReleaseGil&&) = delete;
  ~MayReleaseGil();

  static void release();

 private:
  PyThreadState* saved_ = nullptr;
};

template <class Work>
auto in_core(Work work) {
  const MayReleaseGil guard;
  return work();
}

}  // namespace tokendex
