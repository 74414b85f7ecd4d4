#include "base/report.h"

#include <fmt/core.h>

#include "base/system.h"

namespace conrod {
namespace {

thread_local Listener* current = nullptr;

void print_note(const std::string& message) { fmt::print(stderr, "note: {}\n", message); }

}  // namespace

Listener::Listener() : outer_(current) { current = this; }
Listener::~Listener() { current = outer_; }
void Listener::note(const std::string& message) { print_note(message); }

void note(const std::string& message) {
  if (current != nullptr) {
    current->note(message);
  } else {
    print_note(message);
  }
}

void progress(std::string_view stage, int64_t done, int64_t total) {
  if (current != nullptr) current->progress(stage, done, total);
  check_interrupt();
}

void check_interrupt() {
  if (current != nullptr && current->wants_to_stop()) throw Interrupted();
}

bool tracing() {
  static const bool enabled = environment("CONROD_TRACE").has_value();
  return enabled;
}

void trace(const std::string& message) {
  static const double start = now();
  if (tracing()) fmt::print(stderr, "trace {:.3f}: {}\n", now() - start, message);
}

}  // namespace conrod
