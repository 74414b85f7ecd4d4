#include "gil.h"

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/fork.h"
#include "base/report.h"
#include "base/system.h"
#include "engine/failure.h"

namespace conrod::python {
namespace {

namespace nb = nanobind;

void take_gil(PyThreadState* thread) {
  sleeping_at_exit([&] { PyEval_RestoreThread(thread); });
}

void log(const char* level, const std::string& message) {
  const nb::object logger = nb::module_::import_("logging").attr("getLogger")("conrod");
  logger.attr(level)(
      nb::bytes(message.data(), message.size()).attr("decode")("utf-8", "backslashreplace"));
}

/// Where the innermost `without_gil` of this thread keeps the exception that Python raised.
thread_local std::exception_ptr* to_raise = nullptr;

/// Leaves Python while it exists, but for short visits.
class Absence final : public Listener {
 public:
  Absence(std::exception_ptr& raised, FunctionRef<void()> watch) : raised_(raised), watch_(watch) {}
  Absence(const Absence&) = delete;
  Absence& operator=(const Absence&) = delete;
  ~Absence() override {
    to_raise = enclosing_;
    take_gil(thread_);
  }

  void note(const std::string& message) override {
    visit([&] { log("warning", message); });
  }

  void progress(std::string_view stage, int64_t done, int64_t total) override {
    if (!is_due(last_progress_, 2.0)) return;
    visit([&] { log("info", fmt::format("{} {}/{}", stage, done, total)); });
  }

  bool wants_to_stop() override {
    if (is_due(last_check_, 0.1)) {
      visit([&] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        watch_();
      });
    }
    return raised_ != nullptr;
  }

 private:
  static bool is_due(double& last, double seconds) {
    const double time = now();
    if (time - last < seconds) return false;
    last = time;
    return true;
  }

  void visit(FunctionRef<void()> errand) {
    if (raised_) return;
    take_gil(thread_);
    try {
      errand();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
    }
    thread_ = PyEval_SaveThread();
  }

  std::exception_ptr& raised_;
  std::exception_ptr* enclosing_ = std::exchange(to_raise, &raised_);
  FunctionRef<void()> watch_;
  PyThreadState* thread_ = PyEval_SaveThread();
  double last_check_ = now();
  double last_progress_ = last_check_;
};

struct Dropped {
  ForkSafeMutex mutex;
  std::vector<std::pair<void*, void (*)(void*)>> releases;
};

/// Never destroyed, since owners may be dropped while the process exits.
Dropped& dropped() {
  static auto* const queue = new Dropped;
  return *queue;
}

}  // namespace

void sleeping_at_exit(FunctionRef<void()> work) {
  try {
    work();
  } catch (const abi::__forced_unwind&) {
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

void with_gil(FunctionRef<void()> work) {
  PyGILState_STATE state = PyGILState_UNLOCKED;
  try {
    sleeping_at_exit([&] {
      state = PyGILState_Ensure();
      work();
    });
  } catch (...) {
    PyGILState_Release(state);
    throw;
  }
  PyGILState_Release(state);
}

void without_gil(FunctionRef<void()> work) {
  without_gil(work, [] {});
}

void without_gil(FunctionRef<void()> work, FunctionRef<void()> watch) {
  std::exception_ptr raised;
  try {
    const Absence absence(raised, watch);
    work();
  } catch (const std::exception& failure) {
    if (raised) std::rethrow_exception(raised);
    throw Error(engine::describe_failure(failure));
  }
  if (raised) std::rethrow_exception(raised);
}

void raise_on_return() {
  if (to_raise != nullptr && *to_raise == nullptr) *to_raise = std::current_exception();
}

std::shared_ptr<const void> hold(void* held, void (*release)(void*)) {
  return std::shared_ptr<void>(held, [release](void* object) {
    const std::lock_guard lock(dropped().mutex);
    dropped().releases.emplace_back(object, release);
  });
}

void release_dropped() {
  decltype(Dropped::releases) releases;
  {
    const std::lock_guard lock(dropped().mutex);
    releases.swap(dropped().releases);
  }
  // An object's finaliser may let go of the GIL.
  sleeping_at_exit([&] {
    for (const auto& [held, release] : releases) release(held);
  });
}

}  // namespace conrod::python
