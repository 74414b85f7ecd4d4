#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace conrod {
namespace {

[[noreturn]] void fail_to(std::string_view action, const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  fail("cannot {} {}: {}", action, in_quotes(path), reason);
}

Bytes read_stream(int descriptor, const std::string& path) {
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const ssize_t got = read(descriptor, block.data(), block.size())) {
    if (got < 0) fail_to("read", path);
    content.append(block.data(), got);
  }
  return Bytes(std::move(content));
}

}  // namespace

Bytes read_file(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to("read", path);
  const std::shared_ptr<void> closer(nullptr, [descriptor](void*) { close(descriptor); });
  struct stat status {};
  if (fstat(descriptor, &status) != 0) fail_to("read", path);
  CONROD_CHECK(!S_ISDIR(status.st_mode), "{} is a folder\n  name a file in it", in_quotes(path));
  CONROD_CHECK(S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode), "{} is not a file",
               in_quotes(path));
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return read_stream(descriptor, path);
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapped == MAP_FAILED) fail_to("map", path);
  return {{static_cast<const char*>(mapped), size},
          std::shared_ptr<void>(mapped, [size](void* memory) { munmap(memory, size); })};
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  static std::atomic<int> serial = 0;
  temporary_ = fmt::format("{}.{}-{}.part", path_, getpid(), serial++);
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to("write", path_);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_to("write", path_);
    bytes.remove_prefix(written);
    size_ += written;
  }
}

void AtomicFile::commit(bool durable) {
  if (durable && fsync(descriptor_) != 0) fail_to("write", path_);
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail_to("write", path_);
  close(descriptor_);
  descriptor_ = -1;
}

bool make_private_folder(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    mkdir(path.substr(0, end).c_str(), 0700);
  }
  return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST;
}

}  // namespace conrod
