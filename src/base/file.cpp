#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <random>
#include <system_error>

#include "base/error.h"
#include "base/system.h"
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

struct Unmap {
  size_t size;
  void operator()(void* memory) const { munmap(memory, size); }
};

std::optional<Bytes> map(int descriptor, size_t size) {
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapped == MAP_FAILED) return std::nullopt;
  return Bytes({static_cast<const char*>(mapped), size},
               std::shared_ptr<void>(mapped, Unmap{size}));
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

constexpr int64_t kWorthAFile = int64_t{16} << 20;

std::optional<Bytes> copy_to_nameless_file(const Bytes& bytes) {
  const std::string folder = environment("TMPDIR").value_or("/var/tmp");
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return std::nullopt;
  struct statvfs disk {};
  bool written = fstatvfs(descriptor, &disk) != 0 || disk.f_blocks == 0 ||
                 disk.f_bavail * disk.f_frsize > bytes.view().size();
  for (int64_t done = 0; written && done < bytes.size(); done += kWorthAFile) {
    const Bytes part = bytes.slice(done, std::min(kWorthAFile, bytes.size() - done));
    written = write_all(descriptor, part.view());
    release_pages(part);
  }
  std::optional<Bytes> copy = written ? map(descriptor, bytes.size()) : std::nullopt;
  close(descriptor);
  return copy;
}

/// The file's type, or 0 if there is no such file.
mode_t type_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool is_written_in_place(const std::string& path) {
  const mode_t type = type_of(path);
  CONROD_CHECK(type != S_IFDIR, "cannot write {}: it is a folder\n  name a file in it",
               in_quotes(path));
  if (type == 0 && errno == ENAMETOOLONG) fail_to("write", path);
  return type != 0 && type != S_IFREG;
}

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

/// A file in `folder` that can be given its name later, or -1.
int open_nameless(const std::string& folder, mode_t mode) {
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  if (descriptor < 0 || file_exists(link_to(descriptor))) return descriptor;
  close(descriptor);
  return -1;
}

/// Random, since processes in two containers may have one number.
std::string temporary_name(const std::string& target) {
  std::random_device random;
  return fmt::format("{}.conrod-{:08x}{:08x}.part", parent_folder(target), random(), random());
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
  std::optional<Bytes> mapped = map(descriptor, size);
  if (!mapped) fail_to("map", path);
  return std::move(*mapped);
}

Bytes snapshot(const Bytes& bytes) {
  if (bytes.size() >= kWorthAFile) {
    if (std::optional<Bytes> copy = copy_to_nameless_file(bytes)) return std::move(*copy);
  }
  const std::shared_ptr<void> memory = allocate(bytes.size());
  auto* copy = static_cast<char*>(memory.get());
  bytes.view().copy(copy, bytes.size());
  return {{copy, bytes.view().size()}, memory};
}

void release_pages(const Bytes& bytes) {
  if (std::get_deleter<Unmap>(bytes.owner()) == nullptr) return;
  const uintptr_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(bytes.data()) - lead, lead + bytes.size(), MADV_DONTNEED);
}

std::string peek_file(const std::string& path, int64_t size) {
  if (!is_regular_file(path)) return {};
  return std::string(read_file(path).view().substr(0, size));
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_regular_file(const std::string& path) { return type_of(path) == S_IFREG; }

std::string parent_folder(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

std::string without_links(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  return realpath(path.c_str(), real.data()) != nullptr ? real.data() : path;
}

bool is_same_file(const std::string& a, const std::string& b) {
  return file_exists(a) && without_links(a) == without_links(b);
}

AtomicFile::AtomicFile(std::string path, bool is_private)
    : path_(std::move(path)), target_(without_links(path_)), in_place_(is_written_in_place(path_)) {
  CONROD_CHECK(!path_.empty(), "cannot write a file with an empty name");
  const mode_t mode = is_private ? 0600 : 0666;
  if (in_place_) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    descriptor_ = open_nameless(parent_folder(target_), mode);
    if (descriptor_ < 0) {
      temporary_ = temporary_name(target_);
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
  }
  if (descriptor_ < 0) fail_to("write", path_);
  struct stat old {};
  if (!in_place_ && !is_private && stat(target_.c_str(), &old) == 0)
    fchmod(descriptor_, old.st_mode & ACCESSPERMS);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (!write_all(descriptor_, bytes)) fail_to("write", path_);
  size_ += std::ssize(bytes);
}

void AtomicFile::commit(bool durable) {
  if (!in_place_) {
    if (durable && fsync(descriptor_) != 0) fail_to("write", path_);
    if (temporary_.empty()) {
      temporary_ = temporary_name(target_);
      if (linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, temporary_.c_str(),
                 AT_SYMLINK_FOLLOW) != 0) {
        fail_to("write", path_);
      }
    }
    if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_to("write", path_);
  }
  close(descriptor_);
  descriptor_ = -1;
}

void check_writable(const std::string& path) {
  // Opening a pipe and closing it again would end whatever reads from it.
  if (!is_written_in_place(path)) const AtomicFile probe(path);
}

bool make_private_folder(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    mkdir(path.substr(0, end).c_str(), 0700);
  }
  return mkdir(path.c_str(), 0700) == 0 || errno == EEXIST;
}

}  // namespace conrod
