// The readers of archives and arrays, on files that were cut or changed. Under the sanitizers this
// also shows that they read nothing beyond a file's end.
#include <gtest/gtest.h>

#include <cstdio>

#include "base/error.h"
#include "base/file.h"
#include "base/system.h"
#include "engine/zip.h"
#include "tools/npy.h"

namespace conrod {
namespace {

/// With no spare bytes after it, as a std::string has.
Bytes exactly(std::string_view content) {
  const auto owner = std::make_shared<const std::vector<char>>(content.begin(), content.end());
  return {{owner->data(), owner->size()}, owner};
}

/// Calls `read` on `content` with each byte in turn set to a few values, and counts the refusals.
int refusals_of_changes(std::string content, const std::function<void(const Bytes&)>& read) {
  int refusals = 0;
  for (char& byte : content) {
    const char original = byte;
    for (const char value : {'\0', '\x01', '9', '\x7f', '\xff'}) {
      byte = value;
      try {
        read(exactly(content));
      } catch (const Error&) {
        ++refusals;
      }
    }
    byte = original;
  }
  return refusals;
}

const std::vector<engine::ZipMember>& members() {
  static const std::vector<engine::ZipMember> all = {{"first", Bytes("some content")},
                                                     {"folder/empty", Bytes("")}};
  return all;
}

std::string archive() {
  const std::string path = fmt::format("{}conrod-{}.zip", testing::TempDir(), process_id());
  engine::write_zip(path, members());
  std::string content(read_file(path).view());
  std::remove(path.c_str());
  return content;
}

TEST(Zip, AChangedArchiveIsRefusedOrGivesTrueMembers) {
  const auto read = [](const Bytes& content) {
    const std::vector<engine::ZipMember> found = engine::read_zip(content);
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_EQ(found[i].name, members().at(i).name);
      EXPECT_EQ(found[i].content.view(), members().at(i).content.view());
    }
  };
  EXPECT_EQ(engine::read_zip(exactly(archive())).size(), 2);
  EXPECT_GT(refusals_of_changes(archive(), read), 0);
}

TEST(Zip, ACutArchiveIsRefused) {
  const std::string content = archive();
  for (size_t size = 0; size < content.size(); ++size) {
    EXPECT_THROW(engine::read_zip(exactly(content.substr(0, size))), Error) << size;
  }
}

TEST(Npy, ACutFileIsRefusedAndAChangedOneDoesNoHarm) {
  for (const Tensor& tensor :
       {Tensor::of<float>({2, 1, 2}, {1, 2, 3, 4}), Tensor::of<std::string>({2}, {"naïve", ""})}) {
    const std::string content(tools::to_npy(tensor).view());
    EXPECT_EQ(tools::to_npy(tools::parse_npy(exactly(content), {})).view(), content);
    for (size_t size = 0; size < content.size(); ++size) {
      EXPECT_THROW(tools::parse_npy(exactly(content.substr(0, size)), {}), Error) << size;
    }
    const auto read = [&](const Bytes& changed) {
      EXPECT_EQ(tools::parse_npy(changed, {}).count(), tensor.count());
    };
    EXPECT_GT(refusals_of_changes(content, read), 0);
  }
}

}  // namespace
}  // namespace conrod
