#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace conrod {

/// A whole file, mapped read-only. A pipe is read into memory instead.
Bytes read_file(const std::string& path);

bool file_exists(const std::string& path);

/// Writes a file that appears whole on `commit`, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  int64_t size() const { return size_; }
  /// `durable` also waits for the disk, so that the file outlives a power cut.
  void commit(bool durable = true);

 private:
  std::string path_;
  std::string temporary_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

/// Makes the folder and its parents, for this user alone. False if it cannot be made.
bool make_private_folder(const std::string& path);

}  // namespace conrod
