#pragma once

#include <list>
#include <memory>

#include "base/report.h"
#include "boundary.h"
#include "engine/engine.h"

namespace conrod::c {

struct Log {
  void (*function)(void* user, const char* message) = nullptr;
  void* user = nullptr;
};

/// Passes this thread's notes to `log` while it exists.
class Logging final : public Listener {
 public:
  explicit Logging(Log log) : log_(log) {}
  void note(const std::string& message) override {
    log_.function != nullptr ? log_.function(log_.user, message.c_str()) : Listener::note(message);
  }

 private:
  Log log_;
};

/// `rank` sizes from the caller.
Shape read_shape(const int64_t* sizes, size_t rank);

/// An engine's `conrod_description`, with all that it points to.
class Description {
 public:
  explicit Description(const engine::Engine& engine);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const conrod_description* get() const { return &description_; }

 private:
  const char* keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }
  void add(const engine::Port& port);

  std::list<std::string> texts_;
  std::list<Shape> shapes_;
  std::list<conrod_port> ports_;
  std::vector<const conrod_port*> pointers_;
  conrod_description description_{};
};

}  // namespace conrod::c

struct conrod_engine {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<const conrod::engine::Engine> engine;
  conrod::c::Log log;
  conrod::c::Description description{*engine};
};
