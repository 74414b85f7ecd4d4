#include "base/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/report.h"

namespace conrod::cache_folder {
namespace {

/// Starts an entry's file, so that damage or another name reads as a miss.
std::string seal_of(const std::string& key, std::string_view answer) {
  return digest(key + digest(answer));
}

bool is_key(std::string_view name) {
  return name.size() == digest("").size() &&
         name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// Entries hold code. Root's are trusted, since images are built with their cache filled.
bool is_trusted(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
         (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::string read_all(int descriptor) {
  std::string content;
  std::string block(size_t{1} << 16, '\0');
  for (ssize_t got = 0; (got = ::read(descriptor, block.data(), block.size())) > 0;) {
    content.append(block, 0, got);
  }
  return content;
}

}  // namespace

std::optional<Bytes> read(const std::string& folder, const std::string& key) {
  const int descriptor =
      open((folder + "/" + key).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  const std::shared_ptr<void> closer(nullptr, [descriptor](void*) { close(descriptor); });
  if (!is_trusted(descriptor)) return std::nullopt;
  const Bytes file(read_all(descriptor));
  const int64_t head = std::min(file.size(), std::ssize(seal_of(key, "")));
  Bytes answer = file.slice(head, file.size() - head);
  if (!file.view().starts_with(seal_of(key, answer.view()))) return std::nullopt;
  futimens(descriptor, nullptr);
  return answer;
}

void write(const std::string& folder, const std::string& key, std::string_view answer) {
  if (!make_private_folder(folder)) return;
  const std::string path = folder + "/" + key;
  // A link or a pipe in an entry's place would be written through.
  unlink(path.c_str());
  try {
    AtomicFile file(path, /*is_private=*/true);
    file.write(seal_of(key, answer));
    file.write(answer);
    file.commit(/*durable=*/false);
  } catch (const Error& error) {
    trace(error.what());
  }
}

void trim(const std::string& folder, int64_t bytes) {
  struct Entry {
    std::pair<int64_t, int64_t> used;
    int64_t bytes;
    std::string name;
  };
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return;
  const std::shared_ptr<DIR> closer(listing, closedir);
  std::vector<Entry> entries;
  int64_t total = 0;
  while (const dirent* item = readdir(listing)) {
    struct stat status {};
    if (!is_key(item->d_name) ||
        fstatat(dirfd(listing), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                       std::max<int64_t>(status.st_size, status.st_blocks * S_BLKSIZE),
                       item->d_name});
    total += entries.back().bytes;
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (auto entry = entries.begin(); total > bytes && entry != entries.end(); ++entry) {
    unlinkat(dirfd(listing), entry->name.c_str(), 0);
    total -= entry->bytes;
  }
}

}  // namespace conrod::cache_folder
