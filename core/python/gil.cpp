#include "python/gil.hpp"

#include <chrono>
#include <thread>
#include <utility>

namespace tokendex {
namespace {

constexpr std::chrono::milliseconds kBetweenSignals{100};

thread_local MayReleaseGil* current = nullptr;

// Before 3.14, Python ends a daemon thread that asks for the GIL during exit by unwinding its stack. That
// would abort the process at the first `noexcept`, so the thread stops here until the process is gone.
struct StopUnwinding {
  bool is_armed = true;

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

// What a handler asks of the core is no part of the work that it interrupts.
void serve_signals() {
  WorkLimit apart;
  const WorkLimit::Payer payer(apart);
  MayReleaseGil* const interrupted = std::exchange(current, nullptr);
  const int status = PyErr_CheckSignals();
  current = interrupted;
  if (status != 0) throw nanobind::python_error();
}

}  // namespace

MayReleaseGil::MayReleaseGil() { current = this; }

MayReleaseGil::~MayReleaseGil() {
  current = nullptr;
  if (saved_ != nullptr) take_back(saved_);
}

void MayReleaseGil::release() {
  MayReleaseGil* const guard = current;
  if (guard != nullptr && guard->saved_ != nullptr) {
    if (std::chrono::steady_clock::now() - guard->released_at_ < kBetweenSignals) return;
    take_back(std::exchange(guard->saved_, nullptr));
  }
  serve_signals();
  if (guard == nullptr) return;
  guard->released_at_ = std::chrono::steady_clock::now();
  guard->saved_ = PyEval_SaveThread();
}

}  // namespace tokendex
