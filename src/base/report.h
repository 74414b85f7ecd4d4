// How long work speaks to whoever started it, and how they stop it.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace conrod {

/// Thrown to unwind work that the user stopped. Not an `Error`, so that no fallback swallows it.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// Hears from the work that its thread does while it exists. Without one, notes go to stderr.
class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener();

  virtual void note(const std::string& message);
  virtual void progress(std::string_view /*stage*/, int64_t /*done*/, int64_t /*total*/) {}
  /// Asked often. True stops the work.
  virtual bool wants_to_stop() { return false; }

 protected:
  /// The listener that this one hides, or null.
  Listener* outer() const { return outer_; }

 private:
  Listener* outer_;
};

/// Tells the user something that is not an error but that they should know.
void note(const std::string& message);

/// Reports progress, and throws `Interrupted` if the listener wants to stop.
void progress(std::string_view stage, int64_t done, int64_t total);

/// Throws `Interrupted` if the listener wants to stop.
void check_interrupt();

/// Details for whoever works on Conrod: printed when CONROD_TRACE is set.
bool tracing();
void trace(const std::string& message);

}  // namespace conrod
