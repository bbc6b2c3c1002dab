#include <fcntl.h>
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "os/files.hpp"
#include "telemetry/disk.hpp"
#include "telemetry/rig.hpp"

namespace gpuvigil::telemetry {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

using Space = Rig;

TEST_F(Space, AValueTakesUnderAByte) {
  open(20);
  run(4 * hour);
  close();
  EXPECT_LT(bytes_on_disk() - fs::file_size(data_dir / "history/ballast"), 20 * 4 * 360 * 34);
}

TEST_F(Space, TheBoundHoldsAndNoTierStarves) {
  settings.most_mib = 2;
  open(40);
  for (int turn = 0; turn < 200; ++turn) {
    run(five_minutes);
    ASSERT_LE(bytes_on_disk(), 2 * mib);
  }
  EXPECT_EQ(archive->figures().values_dropped, 0);
  EXPECT_EQ(ask(7, now - 1200, now).points, expected(7, now - 1200, now));
  EXPECT_EQ(ask(7, now - 4 * hour, now).step, five_minutes);
  const Series hours = ask(7, t0, now);
  EXPECT_EQ(hours.step, hour);
  EXPECT_EQ(without_medians(hours.points), without_medians(expected(7, t0, now, hour)));
}

TEST_F(Space, TheBoundHoldsWhenOnePeriodAloneWouldPassIt) {
  settings.most_mib = 1;
  open(3000);
  run(five_minutes);
  flush();
  EXPECT_GT(archive->figures().bytes_written, mib);
  EXPECT_LE(bytes_on_disk(), mib);
}

// A file system of 8 MiB that only this process sees.
class SmallDisk : public Rig {
 protected:
  void SetUp() override {
    fs::create_directories(data_dir);
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("small", data_dir.c_str(), "tmpfs", 0, "size=8m") != 0)
      GTEST_SKIP() << "a private tmpfs needs root: " << os::last_error();
  }

  void TearDown() override {
    close();
    umount(data_dir.c_str());
  }

  void fill() {
    const os::Fd file(::open((data_dir / "filler").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    while (os::write_all(file.get(), std::string(4096, 'x'))) {
    }
    ASSERT_EQ(free_bytes(), 0);
  }

  uint64_t free_bytes() const { return fs::space(data_dir).available; }
};

TEST_F(SmallDisk, AShareOfItStaysFree) {
  open(200);
  for (int turn = 0; turn < 70; ++turn) {
    run(five_minutes);
    ASSERT_GE(free_bytes(), 2 * mib);
  }
  EXPECT_GT(archive->figures().bytes_written, 6 * mib);
  EXPECT_EQ(ask(0, now - hour, now).points, expected(0, now - hour, now));
}

TEST_F(SmallDisk, SheddingAFullDiskFreesTheOldest) {
  open(100);
  run(5 * hour);
  fill();
  EXPECT_EQ(ask(0, t0, now).points, expected(0, t0, now));
  shed();
  EXPECT_GE(free_bytes(), 2 * mib);
  EXPECT_EQ(ask(0, now - 1200, now).points, expected(0, now - 1200, now));
  EXPECT_EQ(ask(0, t0, now).step, five_minutes);
}

TEST_F(SmallDisk, TheBallastGivesRoomWhenThereIsNoHistory) {
  open();
  fill();
  shed();
  EXPECT_GE(free_bytes(), 256 * kib);
}

TEST_F(SmallDisk, FullAtTheStartIsAProblemThatPasses) {
  fill();
  open();
  EXPECT_THAT(archive->figures().problem, HasSubstr("too full for history"));
  run(hour);
  flush();
  EXPECT_EQ(archive->figures().values_dropped, 360 * 34);
  EXPECT_THAT(archive->figures().problem, HasSubstr("too full for history"));

  fs::remove(data_dir / "filler");
  tend();
  EXPECT_EQ(archive->figures().problem, "");
  run(hour);
  open();
  EXPECT_EQ(ask(0, t0, now).points, expected(0, t0 + hour, now));
}

TEST_F(SmallDisk, HistoryGivesWayWhenOthersHaveFilledIt) {
  open();
  run(4 * hour);
  close();
  fs::remove(data_dir / "history/ballast");
  fill();
  settings.keep_free_mib = 0;
  open();
  EXPECT_THAT(archive->figures().problem, HasSubstr("too full for history"));
  EXPECT_GT(free_bytes(), 0);
}

}  // namespace
}  // namespace gpuvigil::telemetry
