#include "python/gil.hpp"

#include <chrono>
#include <thread>

namespace tokendex {
namespace {

thread_local MayReleaseGil* current = nullptr;

// Before 3.14, Python ends a daemon thread that asks for the GIL during exit by unwinding its stack. That
// would abort the process at the first `noexcept`, so the thread stops here until the process is gone.
struct StopUnwinding {
  bool is_armed = true;

  StopUnwinding() = default;
  StopUnwinding(const StopUnwinding&) = delete;
  StopUnwinding(StopUnwinding&&) = delete;
  StopUnwinding& operator=(const StopUnwinding&) = delete;
  StopUnwinding& operator=(StopUnwinding&&) = delete;
  ~StopUnwinding() {
    if (!is_armed) return;
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
  }
};

[[gnu::noinline]] void take_back(PyThreadState* saved) {
  StopUnwinding stop;
  PyEval_RestoreThread(saved);
  stop.is_armed = false;
}

}  // namespace

MayReleaseGil::MayReleaseGil() { current = this; }

MayReleaseGil::~MayReleaseGil() {
  current = nullptr;
  if (saved_ != nullptr) take_back(saved_);
}

void MayReleaseGil::release() {
  if (current != nullptr && current->saved_ == nullptr) current->saved_ = PyEval_SaveThread();
}

}  // namespace tokendex
