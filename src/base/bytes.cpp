#include "base/bytes.h"

#include <xxhash.h>

#include "base/error.h"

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

Digest Digest::of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

std::string digest(std::string_view bytes) {
  const Digest hash = Digest::of(bytes);
  return fmt::format("{:016x}{:016x}", hash.high, hash.low);
}

}  // namespace conrod
