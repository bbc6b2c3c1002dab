#include <gmock/gmock.h>

#include <fstream>

#include "sqlite/database.hpp"
#include "telemetry/rig.hpp"

namespace gpuvigil::telemetry {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class History : public Rig {
 protected:
  // What kill -9 would leave: the files as they are, with nothing from memory.
  void crash(size_t gpus = 1) {
    const fs::path copy = data_dir.string() + "+";
    fs::copy(data_dir, copy, fs::copy_options::recursive);
    close();
    data_dir = copy;
    open(gpus);
  }

  static void overwrite(const fs::path& path, std::streamoff at, const std::string& bytes) {
    std::fstream(path, std::ios::in | std::ios::out | std::ios::binary).seekp(at) << bytes;
  }
};

TEST_F(History, AnswersFromDiskAndMemoryAlike) {
  open(3);
  run(1234 * raw_step);
  EXPECT_EQ(ask(1, t0, now).points, expected(1, t0, now));
  EXPECT_EQ(ask(2, t0 + 600, t0 + 1200, 60).points, expected(2, t0 + 600, t0 + 1200, 60));
  EXPECT_EQ(ask(0, t0, now, hour).points, expected(0, t0, now, hour));
  EXPECT_TRUE(ask(3, t0, now).points.empty());
  flush();
  EXPECT_EQ(archive->figures().values_written, 3 * 1234 * 34);
  EXPECT_EQ(archive->figures().problem, "");
}

TEST_F(History, WidensAQueryToWholeSteps) {
  open();
  run(hour);
  const Series series = ask(0, t0 + 65, t0 + 125, 55);
  EXPECT_EQ(series.step, 60);
  EXPECT_EQ(series.points, expected(0, t0 + 60, t0 + 180, 60));
  EXPECT_EQ(ask(0, t0, now, 301).step, 600);
  EXPECT_TRUE(ask(0, t0 + 65, t0 + 65, 60).points.empty());
  EXPECT_EQ(ask(0, INT64_MIN, INT64_MAX, INT64_MAX).points.size(), 1);
}

TEST_F(History, KeepsGapsAndAbsentFieldsAndIgnoresWhatIsLate) {
  open();
  GpuSummary sparse;
  sparse.spreads[2] = Spread{-5, -9, 0};
  archive->add(*tracks[0], t0, sparse);
  add(0, t0 + 50);
  archive->add(*tracks[0], t0 + 50, sparse);
  archive->add(*tracks[0], t0 + 20, sparse);
  open();
  EXPECT_EQ(ask(0, t0, t0 + hour).points, (std::vector<Point>{{t0, sparse}, {t0 + 50, busy(0, t0 + 50)}}));
}

TEST_F(History, FollowsAGpuToAnotherNodeAndCountsAResendOnce) {
  open();
  run(420);
  tracks[0] = archive->track({uuid(0), "lab", "node-b", 7});
  for (int64_t time = now - 100; time < now; time += raw_step) add(0, time);
  run(420);
  EXPECT_EQ(ask(0, t0, now, five_minutes).points, expected(0, t0, now, five_minutes));
}

TEST_F(History, RollUpsAreExactAcrossRestartsAndBackFills) {
  settings.raw_days = 0.05;
  open(2);
  for (int round = 0; round < 6; ++round) {
    run(2170);
    open(2);
  }
  now += 2 * hour;
  tend();
  for (int64_t time = now - hour; time < now; time += raw_step) add(1, time);
  run(4 * hour);
  const Series series = ask(1, t0, now);
  EXPECT_EQ(series.step, five_minutes);
  EXPECT_EQ(without_medians(series.points), without_medians(expected(1, t0, now, five_minutes)));
  EXPECT_EQ(ask(1, t0, t0 + hour).points, expected(1, t0, t0 + hour, five_minutes));
  EXPECT_EQ(ask(1, now - hour, now).points, expected(1, now - hour, now));
}

TEST_F(History, EachTierAnswersUntilItExpires) {
  settings = {.raw_days = 0.5, .five_minute_days = 2, .hourly_days = 4};
  open();
  run(7 * day, five_minutes);
  EXPECT_EQ(ask(0, now - day / 2, now).step, raw_step);
  EXPECT_EQ(ask(0, now - 2 * day, now).step, five_minutes);
  EXPECT_EQ(ask(0, now - 2 * day, now).points, expected(0, now - 2 * day, now, five_minutes));
  const Series hours = ask(0, now - 4 * day, now);
  EXPECT_EQ(hours.step, hour);
  EXPECT_EQ(without_medians(hours.points), without_medians(expected(0, now - 4 * day, now, hour)));
  EXPECT_TRUE(ask(0, t0, now - 5 * day - 6 * hour).points.empty());

  tracks.clear();
  run(7 * day);
  EXPECT_THAT(files("", ".db"), testing::IsEmpty());
}

TEST_F(History, AKillLosesOnlyWhatWasInMemory) {
  open();
  run(hour + 120);
  crash();
  EXPECT_EQ(ask(0, t0, now).points, expected(0, t0, t0 + hour));
}

TEST_F(History, ARollUpGoesOnAfterAKillWithEachGpuOnce) {
  constexpr size_t gpus = 700;
  settings.raw_days = 0;
  open(gpus);
  run(30);
  flush();
  now = t0 + 2 * hour;
  tend();
  const uint64_t raw_bytes = archive->figures().bytes_written;
  ASSERT_EQ(files("5m", ".db").size(), 1);
  crash(0);
  ASSERT_EQ(files("10s", ".db").size(), 1);
  for (int turn = 0; turn < 4; ++turn) tend();
  EXPECT_THAT(files("10s"), testing::IsEmpty());
  EXPECT_LT(archive->figures().bytes_written, raw_bytes);
  for (size_t gpu = 0; gpu < gpus; ++gpu) EXPECT_EQ(ask(gpu, t0, now).points, expected(gpu, t0, now, five_minutes));
  const std::array<std::string_view, 1> version{""};
  auto file = sqlite::Database::open(files("5m", ".db")[0], {0x67766873, version}, sqlite::Database::Mode::reading);
  ASSERT_TRUE(file);
  auto count = file->query("SELECT count(*) FROM blocks");
  ASSERT_TRUE(count.next());
  EXPECT_EQ(count.integer(0), gpus);
}

TEST_F(History, AClockThatJumpsAndReturnsCostsNothing) {
  open();
  run(26 * hour, minute);
  for (const int64_t jump : {1000 * day, -1000 * day}) {
    const int64_t left = now;
    now += jump;
    run(2 * hour, minute);
    open();
    run(2 * hour, minute);
    now = left + 4 * hour;
    tend();
    run(hour, minute);
  }
  EXPECT_EQ(ask(0, now - hour, now).points, expected(0, now - hour, now));
  EXPECT_EQ(ask(0, t0, now, five_minutes).points, expected(0, t0, now, five_minutes));
}

TEST_F(History, SkipsDamage) {
  open();
  run(8 * hour);
  close();
  const auto raw = files("10s");
  ASSERT_EQ(raw.size(), 3);
  overwrite(raw[0], 0, std::string(100, 'x'));
  overwrite(raw[1], static_cast<std::streamoff>(file_size(raw[1])) - 100, "damage");
  open();
  run(hour);
  EXPECT_THAT(ask(0, t0 + 3 * hour, now).points.size(), (6 * hour - five_minutes) / raw_step);
  for (const Point& point : ask(0, t0, now).points) EXPECT_EQ(point.summary, busy(0, point.time));
}

TEST_F(History, WritesOnWhenTheNewestFileIsDamaged) {
  open();
  run(hour);
  close();
  overwrite(files("10s")[0], 4096, std::string(8192, 'x'));
  open();
  run(hour);
  open();
  EXPECT_EQ(ask(0, t0, now).points, expected(0, t0 + hour, now));
}

TEST_F(History, RollsUpWhatLiesBeyondADamagedPage) {
  constexpr size_t gpus = 200;
  settings.raw_days = 0;
  open(gpus);
  run(five_minutes);
  close();
  overwrite(files("10s")[0], std::streamoff{10} * 4096, std::string(4096, 'x'));
  open(0);
  run(8 * hour);
  EXPECT_THAT(files("10s"), testing::IsEmpty());
  size_t kept = 0;
  for (size_t gpu = 0; gpu < gpus; ++gpu) kept += ask(gpu, t0, now).points == expected(gpu, t0, now, five_minutes);
  EXPECT_THAT(kept, testing::AllOf(testing::Gt(180), testing::Lt(gpus)));
}

TEST_F(History, RefusesANewerVersionUntouched) {
  open();
  run(4 * hour);
  close();
  overwrite(files("5m")[0], 63, "\x09");
  const auto contents = [&] {
    std::map<fs::path, std::string> all;
    for (const auto& path : files()) all[path] = test::read_whole(path);
    return all;
  };
  const auto before = contents();
  const auto opened = Archive::open(loop, data_dir, settings);
  ASSERT_FALSE(opened);
  EXPECT_THAT(opened.error().message, HasSubstr("Use a newer gpuvigil"));
  EXPECT_TRUE(contents() == before);
}

TEST_F(History, RefusesSettingsThatCannotBeUsed) {
  EXPECT_THAT(Archive::open(loop, data_dir, {.most_mib = 0.5}).error().message, HasSubstr("history.most_mib"));
}

TEST_F(History, CanBeSwitchedOff) {
  settings.most_mib = 0;
  open();
  run(hour);
  flush();
  shed();
  EXPECT_TRUE(ask(0, t0, now).points.empty());
  EXPECT_FALSE(fs::exists(data_dir));
}

TEST_F(History, IsBackedUpWhileOpen) {
  settings.raw_days = 0.05;
  open(2);
  run(5 * hour);
  flush();
  const Series before = ask(1, t0, now);
  ASSERT_TRUE(back_up(data_dir, scratch.path("copy")));
  EXPECT_THAT(back_up(data_dir, scratch.path("copy")).error().message, HasSubstr("holds history already"));
  run(hour);
  data_dir = scratch.path("copy");
  open(2);
  EXPECT_EQ(ask(1, t0, now).points, before.points);
  EXPECT_EQ(before.points.size(), 60);
}

}  // namespace
}  // namespace gpuvigil::telemetry
