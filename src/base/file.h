#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/tensor.h"

namespace conrod {

/// A whole file, mapped read-only. A pipe is read into memory instead.
Bytes read_file(const std::string& path);

/// A copy that nothing can change, as overwriting a file changes what was mapped from it. A large
/// one is mapped from a nameless file in $TMPDIR or /var/tmp, if there is room for it there.
Bytes snapshot(const Bytes& bytes);

/// If `bytes` are mapped from a file, they take no memory until they are next read.
void release_pages(const Bytes& bytes);
inline void release_pages(const Tensor& tensor) { release_pages({tensor.bytes(), tensor.owner()}); }

/// Up to `size` bytes from the start of a regular file. Nothing from a pipe, which would lose them.
std::string peek_file(const std::string& path, int64_t size);

bool file_exists(const std::string& path);
bool is_regular_file(const std::string& path);
/// With its final slash.
std::string parent_folder(const std::string& path);
/// The absolute path with every link followed, or `path` itself if there is no such file.
std::string without_links(const std::string& path);
bool is_same_file(const std::string& a, const std::string& b);

/// Writes a file that appears whole on `commit`, or not at all. A link is followed, and a pipe or a
/// device is written in place.
class AtomicFile {
 public:
  /// A file that it replaces passes on its permissions, unless the new one `is_private`.
  explicit AtomicFile(std::string path, bool is_private = false);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  int64_t size() const { return size_; }
  /// `durable` also waits for the disk, so that the file outlives a power cut.
  void commit(bool durable = true);

 private:
  std::string path_;
  std::string target_;
  bool in_place_;
  /// Empty while the file has no name, so that even a killed process leaves nothing behind.
  std::string temporary_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

/// Fails as an `AtomicFile` would, before any long work is done for it.
void check_writable(const std::string& path);

/// Makes the folder and its parents, for this user alone. False if it cannot be made.
bool make_private_folder(const std::string& path);

}  // namespace conrod
