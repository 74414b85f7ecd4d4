#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace conrod {

/// Read-only bytes that keep their source alive: a mapped file, or memory.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::string_view view, std::shared_ptr<const void> owner)
      : view_(view), owner_(std::move(owner)) {}
  explicit Bytes(std::string content);

  std::string_view view() const { return view_; }
  const char* data() const { return view_.data(); }
  int64_t size() const { return std::ssize(view_); }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// Fails if the range does not lie inside.
  Bytes slice(int64_t offset, int64_t size) const;

 private:
  std::string_view view_;
  std::shared_ptr<const void> owner_;
};

/// Every allocation starts on a cache line, and this many bytes past its end may be read.
constexpr int64_t kAlignment = 64;

/// Uninitialised host memory. Throws `Unavailable` if there is not enough.
std::shared_ptr<void> allocate(int64_t bytes);

/// A key for caches and tables, not a defence against forgery.
struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  static Digest of(std::string_view bytes);
  bool operator==(const Digest&) const = default;
};

/// The `Digest` as 32 hexadecimal digits.
std::string digest(std::string_view bytes);

}  // namespace conrod
