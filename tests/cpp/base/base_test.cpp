#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <thread>

#include "base/cache.h"
#include "base/cache_folder.h"
#include "base/error.h"
#include "base/file.h"
#include "base/half.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace conrod {
namespace {

namespace fs = std::filesystem;

TEST(Text, EscapesWhatCouldDriveATerminal) {
  EXPECT_EQ(printable("größe → 🙂"), "größe → 🙂");
  EXPECT_EQ(printable("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  EXPECT_EQ(printable(std::string_view("\0", 1)), R"(\x00)");
  EXPECT_EQ(printable("\xc2\x9b"), R"(\xc2\x9b)");
  EXPECT_EQ(in_quotes("a\tb"), R"('a\x09b')");
}

TEST(Text, EscapesMalformedUtf8) {
  EXPECT_EQ(printable("\xc0\xaf"), R"(\xc0\xaf)");
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");
  EXPECT_EQ(printable("x\xe2\x86"), R"(x\xe2\x86)");
}

/// Every finite number comes back, and the halfway points between them go to the even one.
void expect_nearest_even(float (*widen)(uint16_t), uint16_t (*narrow)(float), uint16_t infinity) {
  for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const float low = widen(bits);
    const float halfway = low + (widen(bits + 1) - low) / 2;
    ASSERT_EQ(narrow(low), bits);
    ASSERT_EQ(narrow(-low), bits | 0x8000U);
    ASSERT_EQ(narrow(halfway), bits + bits % 2);
    ASSERT_EQ(narrow(std::nextafter(halfway, 0.F)), bits);
    ASSERT_EQ(narrow(std::nextafter(halfway, INFINITY)), bits + 1);
  }
  EXPECT_EQ(widen(infinity), INFINITY);
  EXPECT_EQ(narrow(std::numeric_limits<float>::max()), infinity);
  EXPECT_TRUE(std::isnan(widen(narrow(std::bit_cast<float>(0x7f800001U)))));
}

TEST(Half, Float16RoundsToNearestEven) {
  expect_nearest_even(from_float16, to_float16, 0x7c00);
  EXPECT_EQ(from_float16(1), 0x1p-24F);
  EXPECT_EQ(from_float16(to_float16(65519)), 65504);
  EXPECT_EQ(from_float16(to_float16(65520)), INFINITY);
}

TEST(Half, BFloat16RoundsToNearestEven) {
  expect_nearest_even(from_bfloat16, to_bfloat16, 0x7f80);
  EXPECT_EQ(from_bfloat16(0x3f80), 1);
}

TEST(ThreadPool, RunsEachIndexOnceOnAWorkerOfItsOwn) {
  ThreadPool pool(3);
  std::vector<std::atomic<int>> at_work(pool.size());
  for (int count = 0; count < 60; ++count) {
    std::vector<std::atomic<int>> visits(count);
    pool.for_each(count, [&](int64_t index, int worker) {
      EXPECT_EQ(++at_work.at(worker), 1);
      ++visits.at(index);
      --at_work.at(worker);
    });
    pool.for_ranges(count, 7, [&](int64_t begin, int64_t end) {
      while (begin < end) ++visits.at(begin++);
    });
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 2), count);
  }
}

TEST(ThreadPool, PassesOnAnErrorAndStaysUsable) {
  ThreadPool pool(3);
  EXPECT_THROW(pool.for_each(50, [](int64_t i, int) { CONROD_CHECK(i != 31, "no"); }), Error);
  std::atomic<int> calls = 0;
  pool.for_each(50, [&](int64_t, int) { ++calls; });
  EXPECT_EQ(calls, 50);
}

TEST(ThreadPool, TakesNestedAndConcurrentJobs) {
  ThreadPool pool(3);
  std::atomic<int> calls = 0;
  const auto work = [&] {
    for (int round = 0; round < 20; ++round) {
      pool.for_each(5, [&](int64_t, int) { pool.for_each(4, [&](int64_t, int) { ++calls; }); });
    }
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_EQ(calls, 2 * 20 * 5 * 4);
}

class Files : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder); }

  std::vector<fs::path> entries() const { return {fs::directory_iterator(folder), {}}; }
  static void write(const std::string& path, std::string_view text) {
    AtomicFile file(path);
    file.write(text);
    file.commit(/*durable=*/false);
  }

  std::string folder = testing::TempDir() + "conrod-XXXXXX";
};

TEST_F(Files, AFileAppearsWholeOrNotAtAll) {
  const std::string path = folder + "/a";
  write(path, "old");
  {
    AtomicFile abandoned(path);
    abandoned.write("half of the n");
    EXPECT_EQ(read_file(path).view(), "old");
  }
  EXPECT_EQ(read_file(path).view(), "old");
  write(path, "new");
  EXPECT_EQ(read_file(path).view(), "new");
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(Files, WritingFollowsALink) {
  write(folder + "/target", "old");
  fs::create_symlink("target", folder + "/link");
  write(folder + "/link", "new");
  EXPECT_TRUE(fs::is_symlink(folder + "/link"));
  EXPECT_EQ(read_file(folder + "/target").view(), "new");
}

TEST_F(Files, MissingPlacesAreErrors) {
  EXPECT_THROW(write(folder + "/missing/a", ""), Error);
  EXPECT_THROW(read_file(folder + "/missing"), Error);
  EXPECT_THROW(read_file(folder), Error);
}

TEST_F(Files, ACacheOutlivesItsProcessAndTakesDamageAsAMiss) {
  Cache(folder).store("question", "answer");
  EXPECT_EQ(Cache(folder).find("question").value_or(Bytes()).view(), "answer");
  EXPECT_FALSE(Cache(folder).find("another"));

  const std::string path = entries().at(0);
  const std::string whole(read_file(path).view());
  for (const std::string& damaged : {whole + "!", whole.substr(0, 35), std::string()}) {
    write(path, damaged);
    EXPECT_FALSE(Cache(folder).find("question"));
  }
}

TEST_F(Files, ACacheTrustsNoEntryThatOthersCanWrite) {
  Cache(folder).store("question", "answer");
  fs::permissions(entries().at(0), fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(Cache(folder).find("question"));
}

TEST_F(Files, TrimmingKeepsWhatWasUsedLastAndFilesOfOtherKinds) {
  const std::string answer(100'000, 'a');
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::hours(24);
  write(folder + "/notes.txt", answer);
  for (const char* name : {"a", "b", "c"}) cache_folder::write(folder, digest(name), answer);
  for (const fs::path& path : entries()) fs::last_write_time(path, yesterday);
  EXPECT_TRUE(cache_folder::read(folder, digest("b")));
  cache_folder::trim(folder, 150'000);
  EXPECT_EQ(entries().size(), 2);
  EXPECT_TRUE(cache_folder::read(folder, digest("b")));
  EXPECT_TRUE(fs::exists(folder + "/notes.txt"));
}

TEST_F(Files, ACacheThatCannotBeWrittenStillAnswers) {
  write(folder + "/file", "");
  Cache cache(folder + "/file/cache");
  cache.store("question", "answer");
  EXPECT_TRUE(cache.find("question"));
}

TEST(Cache, HandsOnOnlyWhatWasKept) {
  Cache first;
  first.store("winner", "1");
  first.store("loser", "2");
  first.keep("winner");
  EXPECT_EQ(first.fresh_count(), 1);

  Cache second({}, first.kept());
  second.keep("winner");
  EXPECT_TRUE(second.find("winner"));
  EXPECT_FALSE(second.find("loser"));
  EXPECT_EQ(second.fresh_count(), 0);
}

}  // namespace
}  // namespace conrod
