#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/fork.h"

namespace conrod {

/// Answers that are slow to find, such as compiled kernels and the fastest tactic. Thread-safe.
///
/// A question must state everything that its answer depends on; Conrod's version is added here.
class Cache {
 public:
  /// By the digest of their question.
  using Entries = std::map<std::string, Bytes>;

  /// Thrown by a sealed cache. Not an `Error`, so that no fallback swallows it.
  struct Miss : std::exception {};

  /// Looks in `entries`, and then in `folder`, which also keeps new answers for other processes.
  explicit Cache(std::optional<std::string> folder = {}, Entries entries = {})
      : folder_(std::move(folder)), entries_(std::move(entries)) {}

  /// $CONROD_CACHE_DIR, $XDG_CACHE_HOME/conrod or ~/.cache/conrod.
  static std::optional<std::string> default_folder();

  std::optional<Bytes> find(std::string_view question);
  Bytes store(std::string_view question, std::string answer);

  /// While it is sealed, `find` throws `Miss` where it would find nothing.
  void seal(bool sealed) { sealed_ = sealed; }

  /// Marks an answer as one that the engine needs whenever it loads.
  void keep(std::string_view question);
  Entries kept() const;
  /// How many of the kept answers had to be worked out afresh.
  int fresh_count() const;

 private:
  std::optional<std::string> folder_;
  std::atomic<bool> sealed_ = false;
  /// Bytes to write before the folder is trimmed again.
  std::atomic<int64_t> allowance_ = 0;
  mutable ForkSafeMutex mutex_;
  Entries entries_;
  Entries stored_;
  Entries kept_;
};

}  // namespace conrod
