#include <gtest/gtest.h>

#include <set>

#include "base/file.h"
#include "base/system.h"
#include "lower/registry.h"

namespace conrod::lower {
namespace {

constexpr std::string_view kTableHeading = "## The table\n";

std::string shown(const Operator& row) {
  return fmt::format("`{}`", row.name.substr(row.is_plugin() ? 3 : 0));
}

std::string table() {
  std::string names = "\n| family | operators |\n|---|---|\n";
  std::string remarks = "\n| operator | remark |\n|---|---|\n";
  for (const Family& family : families()) {
    names += fmt::format("| {} | {} |\n", family.title, join(family.operators, ", ", shown));
    for (const Operator& row : family.operators) {
      if (!row.remark.empty()) remarks += fmt::format("| {} | {} |\n", shown(row), row.remark);
    }
  }
  return names + remarks;
}

TEST(OperatorTable, IsInTheDocs) {
  const std::string path = CONROD_SOURCE_DIR "/docs/operators.md";
  const std::string page(read_file(path).view());
  const size_t heading = page.find(kTableHeading);
  ASSERT_NE(heading, std::string::npos);
  const std::string wanted = page.substr(0, heading + kTableHeading.size()) + table();
  if (page != wanted && environment("CONROD_UPDATE_DOCS")) {
    AtomicFile file(path);
    file.write(wanted);
    file.commit();
  }
  EXPECT_EQ(read_file(path).view(), wanted) << "run this test with CONROD_UPDATE_DOCS=1";
}

TEST(OperatorTable, NamesEachOperatorOnce) {
  std::set<std::string_view> names;
  for (const Family& family : families()) {
    for (const Operator& row : family.operators) {
      EXPECT_TRUE(names.insert(row.name).second) << row.name;
    }
  }
}

}  // namespace
}  // namespace conrod::lower
