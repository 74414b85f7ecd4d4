#include "engine/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "base/file.h"
#include "base/report.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace conrod::engine {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr int64_t kLocalHeaderSize = 30;
constexpr int64_t kEnd64LocatorSize = 20;

constexpr int kZip64Version = 45;
constexpr int kZip64Field = 1;
constexpr int kPaddingField = 0xd935;
/// In a 32-bit field: the value is in the zip64 field.
constexpr int64_t kInZip64 = 0xffffffff;
constexpr int kStored = 0;
constexpr int kDeflated = 8;

/// How much is summed, written or inflated at a time.
constexpr int64_t kChunk = int64_t{8} << 20;

uint32_t crc_of(const Bytes& bytes) {
  const auto crc_of_chunk = [&](int64_t index) {
    const std::string_view chunk = bytes.view().substr(index * kChunk, kChunk);
    const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
    release_pages({chunk, bytes.owner()});
    return crc;
  };
  const int64_t size = bytes.size();
  if (size <= kChunk) return crc_of_chunk(0);

  std::vector<uLong> parts(ceil_div(size, kChunk));
  ThreadPool::shared().for_each(std::ssize(parts),
                                [&](int64_t index, int) { parts[index] = crc_of_chunk(index); });
  uLong crc = 0;
  for (int64_t index = 0; index < std::ssize(parts); ++index) {
    crc = crc32_combine(crc, parts[index], std::min(kChunk, size - index * kChunk));
  }
  return crc;
}

/// Little-endian fields, being written.
struct Record {
  std::string bytes;

  Record& text(std::string_view more) {
    bytes += more;
    return *this;
  }
  Record& number(int width, uint64_t value) {
    for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
    return *this;
  }
  int64_t size() const { return std::ssize(bytes); }
};

/// What a local header and a directory entry have in common. Every archive is written as zip64, so
/// that those over 4 GB take no path of their own.
std::string common_fields(const std::string& name, uint32_t crc, const Record& extra) {
  constexpr int kUtf8Names = 0x800;
  constexpr int kFirstDayOf1980 = 0x21;
  Record fields;
  fields.number(2, kZip64Version).number(2, kUtf8Names).number(2, kStored);
  fields.number(2, 0).number(2, kFirstDayOf1980);
  fields.number(4, crc).number(4, kInZip64).number(4, kInZip64);
  return fields.number(2, name.size()).number(2, extra.size()).bytes;
}

std::string local_header(const ZipMember& member, uint32_t crc, int64_t offset) {
  constexpr int64_t kPage = 4096;
  const int64_t size = member.content.size();
  const int64_t alignment = size >= 16 * kPage ? kPage : kAlignment;

  Record extra;
  extra.number(2, kZip64Field).number(2, 16).number(8, size).number(8, size);
  const int64_t start = offset + kLocalHeaderSize + std::ssize(member.name) + extra.size() + 6;
  const int64_t padding = round_up(start, alignment) - start;
  extra.number(2, kPaddingField).number(2, 2 + padding).number(2, alignment);
  extra.text(std::string(padding, '\0'));

  Record header;
  header.text(kLocalHeader).text(common_fields(member.name, crc, extra));
  return header.text(member.name).text(extra.bytes).bytes;
}

std::string directory_entry(const ZipMember& member, uint32_t crc, int64_t offset) {
  constexpr int kMadeOnUnix = 0x300;
  constexpr uint32_t kPlainFile = 0100644U << 16U;
  const int64_t size = member.content.size();

  Record extra;
  extra.number(2, kZip64Field).number(2, 24).number(8, size).number(8, size).number(8, offset);

  Record entry;
  entry.text(kDirectoryEntry).number(2, kMadeOnUnix + kZip64Version);
  entry.text(common_fields(member.name, crc, extra));
  entry.number(6, 0).number(4, kPlainFile).number(4, kInZip64);
  return entry.text(member.name).text(extra.bytes).bytes;
}

std::string ending(int64_t count, int64_t directory_offset, int64_t directory_size) {
  Record end;
  end.text(kEnd64).number(8, 44).number(2, kZip64Version).number(2, kZip64Version).number(8, 0);
  end.number(8, count).number(8, count).number(8, directory_size).number(8, directory_offset);
  end.text(kEnd64Locator).number(4, 0).number(8, directory_offset + directory_size).number(4, 1);
  const int64_t short_count = std::min<int64_t>(count, 0xffff);
  end.text(kEnd).number(4, 0).number(2, short_count).number(2, short_count);
  end.number(4, std::min(directory_size, kInZip64)).number(4, std::min(directory_offset, kInZip64));
  return end.number(2, 0).bytes;
}

/// Little-endian fields, being read.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, int64_t offset = 0) : rest_(bytes) { take(offset); }

  bool done() const { return rest_.empty(); }
  std::string_view take(int64_t size) {
    CONROD_CHECK(size >= 0 && size <= std::ssize(rest_), "a record reaches past the end");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  int64_t number(int width) {
    const std::string_view field = take(width);
    uint64_t value = 0;
    for (int i = 0; i < width; ++i) value |= uint64_t{static_cast<uint8_t>(field[i])} << (8 * i);
    return static_cast<int64_t>(value);
  }
  /// Checks a record's signature, and passes over the `skipped` bytes after it.
  void open(std::string_view signature, int64_t skipped) {
    CONROD_CHECK(take(std::ssize(signature)) == signature, "a record is not where it should be");
    take(skipped);
  }

 private:
  std::string_view rest_;
};

struct Directory {
  int64_t count = 0;
  int64_t offset = 0;
};

Directory find_directory(std::string_view archive) {
  constexpr size_t kEndSize = 22;
  constexpr size_t kLongestEnd = kEndSize + 0xffff;
  const size_t tail = archive.size() - std::min(archive.size(), kLongestEnd);
  const size_t found = archive.substr(tail).rfind(kEnd);
  CONROD_CHECK(found != std::string_view::npos && tail + found + kEndSize <= archive.size(),
               "its end is missing, so it was probably cut short");
  const auto end = static_cast<int64_t>(tail + found);

  const int64_t locator = end - kEnd64LocatorSize;
  const bool zip64 = locator >= 0 && archive.substr(locator).starts_with(kEnd64Locator);
  Cursor record(archive, zip64 ? Cursor(archive, locator + 8).number(8) : end);
  record.open(zip64 ? kEnd64 : kEnd, zip64 ? 28 : 6);
  const int64_t count = record.number(zip64 ? 8 : 2);
  record.take(zip64 ? 8 : 4);
  return {count, record.number(zip64 ? 8 : 4)};
}

struct Entry {
  std::string name;
  int64_t method = 0;
  uint32_t crc = 0;
  int64_t size = 0;
  int64_t packed_size = 0;
  int64_t offset = 0;
};

Entry read_entry(Cursor& directory) {
  Entry entry;
  directory.open(kDirectoryEntry, 4);
  CONROD_CHECK(directory.number(2) % 2 == 0, "it is encrypted");
  entry.method = directory.number(2);
  directory.take(4);
  entry.crc = directory.number(4);
  entry.packed_size = directory.number(4);
  entry.size = directory.number(4);
  const int64_t name_size = directory.number(2);
  const int64_t extra_size = directory.number(2);
  const int64_t comment_size = directory.number(2);
  directory.take(8);
  entry.offset = directory.number(4);
  entry.name = directory.take(name_size);
  for (Cursor extra(directory.take(extra_size)); !extra.done();) {
    const int64_t kind = extra.number(2);
    Cursor field(extra.take(extra.number(2)));
    for (int64_t* value : {&entry.size, &entry.packed_size, &entry.offset}) {
      if (kind == kZip64Field && *value == kInZip64) *value = field.number(8);
    }
  }
  directory.take(comment_size);
  return entry;
}

Bytes inflated(std::string_view packed, const Entry& entry) {
  constexpr int64_t kBestRatio = 1032;
  CONROD_CHECK(entry.size >= 0 && entry.size / kBestRatio <= std::ssize(packed),
               "{} claims more bytes than it can hold", in_quotes(entry.name));
  std::shared_ptr<void> memory = allocate(entry.size);
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = static_cast<Bytef*>(memory.get());
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = std::min<uLong>(kChunk, packed.size() - stream.total_in);
    stream.avail_out = std::min<uLong>(kChunk, entry.size - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  CONROD_CHECK(status == Z_STREAM_END && stream.total_out == static_cast<uLong>(entry.size),
               "{} cannot be decompressed", in_quotes(entry.name));
  return {{static_cast<const char*>(memory.get()), stream.total_out}, memory};
}

Bytes read_content(const Bytes& archive, const Entry& entry) {
  Cursor header(archive.view(), entry.offset);
  header.open(kLocalHeader, 22);
  const int64_t name_size = header.number(2);
  const int64_t extra_size = header.number(2);
  CONROD_CHECK(header.take(name_size) == entry.name, "{} has two names", in_quotes(entry.name));
  header.take(extra_size);
  const std::string_view packed = header.take(entry.packed_size);

  CONROD_CHECK(entry.method == kStored || entry.method == kDeflated,
               "{} is compressed by a method other than deflate", in_quotes(entry.name));
  Bytes content =
      entry.method == kStored ? Bytes(packed, archive.owner()) : inflated(packed, entry);
  CONROD_CHECK(crc_of(content) == entry.crc, "{} fails its checksum", in_quotes(entry.name));
  return content;
}

struct InMemory {
  std::string content;

  void write(std::string_view bytes) { content += bytes; }
  int64_t size() const { return std::ssize(content); }
};

template <class File>
void write_members(File& file, const std::vector<ZipMember>& members) {
  std::string directory;
  for (const ZipMember& member : members) {
    CONROD_CHECK(member.name.size() <= 0xffff, "a name of {} bytes is too long for an archive",
                 member.name.size());
    const std::string_view content = member.content.view();
    const uint32_t crc = crc_of(member.content);
    directory += directory_entry(member, crc, file.size());
    file.write(local_header(member, crc, file.size()));
    for (size_t done = 0; done < content.size(); done += kChunk) {
      check_interrupt();
      const Bytes chunk(content.substr(done, kChunk), member.content.owner());
      file.write(chunk.view());
      release_pages(chunk);
    }
  }
  file.write(directory + ending(std::ssize(members), file.size(), std::ssize(directory)));
}

}  // namespace

void write_zip(const std::string& path, const std::vector<ZipMember>& members) {
  AtomicFile file(path);
  write_members(file, members);
  file.commit();
}

Bytes zipped(const std::vector<ZipMember>& members) {
  InMemory file;
  write_members(file, members);
  return Bytes(std::move(file.content));
}

std::vector<ZipMember> read_zip(const Bytes& archive) {
  const Directory directory = find_directory(archive.view());
  Cursor cursor(archive.view(), directory.offset);
  std::vector<ZipMember> members;
  int64_t room = archive.size();
  for (int64_t i = 0; i < directory.count; ++i) {
    const Entry entry = read_entry(cursor);
    // Members that share bytes could multiply them without bound.
    CONROD_CHECK(entry.packed_size >= 0 && entry.packed_size <= room,
                 "its members overlap, or reach past the end");
    room -= entry.packed_size;
    members.push_back({entry.name, read_content(archive, entry)});
  }
  return members;
}

std::optional<std::string> first_zip_member(std::string_view head) {
  if (!head.starts_with(kLocalHeader) || std::ssize(head) < kLocalHeaderSize) return std::nullopt;
  return std::string(head.substr(kLocalHeaderSize, Cursor(head, 26).number(2)));
}

}  // namespace conrod::engine
