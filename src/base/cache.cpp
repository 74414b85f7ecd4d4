#include "base/cache.h"

#include <algorithm>

#include "base/cache_folder.h"
#include "base/error.h"
#include "base/settings.h"
#include "base/system.h"
#include "base/version.h"

namespace conrod {
namespace {

std::string key_of(std::string_view question) {
  return digest(fmt::format("{} {}", version(), question));
}

int64_t folder_limit() { return bytes_setting("CONROD_CACHE_LIMIT").value_or(2'000'000'000); }

}  // namespace

std::optional<std::string> Cache::default_folder() {
  if (auto folder = environment("CONROD_CACHE_DIR")) return folder;
  if (const auto caches = environment("XDG_CACHE_HOME")) return *caches + "/conrod";
  if (const auto home = environment("HOME")) return *home + "/.cache/conrod";
  return std::nullopt;
}

std::optional<Bytes> Cache::find(std::string_view question) {
  const std::string key = key_of(question);
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
  std::optional<Bytes> answer = folder_ ? cache_folder::read(*folder_, key) : std::nullopt;
  if (answer) entries_[key] = *answer;
  if (!answer && sealed_) throw Miss();
  return answer;
}

Bytes Cache::store(std::string_view question, std::string answer) {
  constexpr int64_t kDiskBlock = 4096;
  const std::string key = key_of(question);
  if (folder_) {
    cache_folder::write(*folder_, key, answer);
    // Listing the folder is slow, so each trim leaves room for a while.
    allowance_ -= std::ssize(answer) + kDiskBlock;
    if (allowance_ < 0) {
      const int64_t limit = folder_limit();
      allowance_ = limit / 16;
      cache_folder::trim(*folder_, limit - limit / 16);
    }
  }
  const std::lock_guard lock(mutex_);
  return entries_[key] = stored_[key] = Bytes(std::move(answer));
}

void Cache::keep(std::string_view question) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key_of(question));
  if (found != entries_.end()) kept_.insert_or_assign(found->first, found->second);
}

Cache::Entries Cache::kept() const {
  const std::lock_guard lock(mutex_);
  return kept_;
}

int Cache::fresh_count() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(std::ranges::count_if(
      kept_, [&](const auto& entry) { return stored_.contains(entry.first); }));
}

}  // namespace conrod
