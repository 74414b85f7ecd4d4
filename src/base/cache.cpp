#include "base/cache.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"
#include "base/system.h"
#include "base/version.h"

namespace conrod {
namespace {

std::string key_of(std::string_view question) {
  return digest(fmt::format("{} {}", version(), question));
}

// A file holds the digest of its answer and then the answer, so that damage reads as a miss.

std::optional<Bytes> read_entry(const std::string& path) {
  if (!file_exists(path)) return std::nullopt;
  try {
    const Bytes file = read_file(path);
    const auto head = std::ssize(digest(""));
    const std::string_view answer = file.slice(head, file.size() - head).view();
    if (file.view().starts_with(digest(answer))) return Bytes(std::string(answer));
  } catch (const Error& error) {
    trace(error.what());
  }
  return std::nullopt;
}

void write_entry(const std::string& path, std::string_view answer) {
  try {
    AtomicFile file(path);
    file.write(digest(answer));
    file.write(answer);
    file.commit(/*durable=*/false);
  } catch (const Error& error) {
    trace(error.what());  // A cache that cannot be written costs only time.
  }
}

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
  std::optional<Bytes> answer = folder_ ? read_entry(*folder_ + "/" + key) : std::nullopt;
  if (answer) entries_[key] = *answer;
  return answer;
}

Bytes Cache::store(std::string_view question, std::string answer) {
  const std::string key = key_of(question);
  if (folder_ && make_private_folder(*folder_)) write_entry(*folder_ + "/" + key, answer);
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
