#include "base/bytes.h"

#include <sys/mman.h>
#include <xxhash.h>

#include <cstdlib>

#include "base/arithmetic.h"
#include "base/text.h"

namespace conrod {

Bytes::Bytes(std::string content) {
  auto owned = std::make_shared<const std::string>(std::move(content));
  view_ = *owned;
  owner_ = std::move(owned);
}

Bytes Bytes::slice(int64_t offset, int64_t size) const {
  CONROD_CHECK(offset >= 0 && size >= 0 && offset <= this->size() && size <= this->size() - offset,
               "{} bytes at offset {} lie beyond the end, at {}", size, offset, this->size());
  return {view_.substr(offset, size), owner_};
}

std::shared_ptr<void> allocate(int64_t bytes) {
  constexpr int64_t kHugePage = int64_t{2} << 20;
  const int64_t padded =
      round_up(checked_add(bytes, kHugePage) - kHugePage + kAlignment, kAlignment);
  if (padded < kHugePage) {
    void* memory = std::aligned_alloc(kAlignment, padded);
    CONROD_CHECK(memory != nullptr, "out of memory: {} more were needed", human_bytes(bytes));
    return {memory, std::free};
  }
  // Large blocks bypass malloc, so that releasing one returns it to the system.
  void* memory = mmap(nullptr, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CONROD_CHECK(memory != MAP_FAILED, "out of memory: {} more were needed", human_bytes(bytes));
  madvise(memory, padded, MADV_HUGEPAGE);
  return {memory, [padded](void* mapped) { munmap(mapped, padded); }};
}

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace conrod
