#include "recording/replay.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "report/check_report.hpp"
#include "support/check.hpp"
#include "support/timeline.hpp"
#include "wire/stored.hpp"

namespace gpuvigil::test {
namespace {

using enum Field;

Checked replay(std::string_view bytes, const std::optional<health::Settings>& settings = std::nullopt) {
  Checked result;
  const Scratch scratch;
  auto stream = os::TextStream::open(scratch.write("recording", bytes)).value();
  recording::replay(stream, "recording", settings, result);
  return result;
}

std::string stored_form(const std::vector<Finding>& findings) {
  std::string bytes;
  wire::append_history(bytes, {.open = findings});
  return bytes;
}

void stir(Timeline& t, std::mt19937& random) {
  const auto gpu = static_cast<unsigned>(random() % t.node.gpus.size());
  t.set(gpu, power_watts, 300 + static_cast<double>(random() % 300));
  constexpr std::array xids{"13, Fault", "48, DBE", "119, Timeout", "79, GPU has fallen off the bus.", "45, Ch 1"};
  switch (random() % 200) {
    case 0: t.xid(gpu, xids.at(random() % xids.size())); break;
    case 1: t.act(Act::Kind::reset, gpu); break;
    case 2: t.set(gpu, reason_sw_thermal, static_cast<double>(random() % 2)); break;
    case 3: t.set(gpu, pcie_replays, t.gpu(gpu).value(pcie_replays).value_or(0) + 150); break;
    case 4: t.gpu(gpu).readings.erase(reason_sw_thermal); break;
    case 5: t.gpu(gpu).workloads = {{.name = std::to_string(random() % 3)}}; break;
    case 6: t.gpu(gpu).workloads.clear(); break;
    case 7: t.set(gpu, utilization_percent, static_cast<double>(random() % 2 * 100)); break;
    case 8: t.gpu(gpu).outage = random() % 4 == 0 ? std::optional(Outage{Outage::Kind::hung}) : std::nullopt; break;
    default: break;
  }
}

TEST(Replay, ReachesTheAgentsOwnFindingsWhateverHappened) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    Timeline t("[thresholds]\nidle_seconds = 50\n[xid]\n13 = 'inspect'");
    t.node.scheduler = "Slurm";
    std::mt19937 random(seed);
    t.run(1500, [&](int) { stir(t, random); });
    const Checked replayed = replay(t.recorder.file());
    ASSERT_GT(t.openings, 5);
    EXPECT_EQ(replayed.problem_list(), "");
    EXPECT_TRUE(stored_form(replayed.only().findings) ==
                stored_form(engine::report_of(t.history, replayed.only().node, t.settings).findings))
        << seed;
  }
}

TEST(Replay, JudgesAgainAndDoesNotCopyTheAgentsVerdict) {
  Timeline t;
  t.set(1, reason_sw_thermal, 1);
  t.run(400);
  EXPECT_EQ(replay(t.recorder.file()).findings(), "GPU 1 thermal-slowdown/software warning inspect");
  EXPECT_EQ(replay(t.recorder.file(), health::Settings{.lasting_seconds = 500}).findings(), "");
}

TEST(Recorder, KeepsTenMinutesAndLittleMore) {
  Timeline t;
  t.run(600);
  t.run(1000, [&](int) {
    ASSERT_GE(t.recorder.seconds(), 600);
    ASSERT_LE(t.recorder.seconds(), 840);
  });
}

TEST(Replay, ARecordingCutOrChangedAnywhereIsNeverHealthy) {
  Timeline t;
  t.run(130, [&](int second) { t.set(0, power_watts, second); });
  const std::string whole = t.recorder.file();
  ASSERT_EQ(replay(whole).status(), Status::ok);
  for (size_t size = 100; size < whole.size(); size += 37)
    EXPECT_EQ(replay(whole.substr(0, size)).status(), Status::unknown) << size;
  const auto unpacked = [](std::string_view bytes) { return os::read_text(Scratch().write("packed", bytes)); };
  const std::string plain = unpacked(whole).value();
  ASSERT_EQ(check(whole).status(), Status::ok);
  size_t harmless = 0;
  for (size_t at = 100; at < whole.size(); at += 37) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ 1 << at % 8);
    // A few bits mean nothing to gzip, such as the time in a member's header.
    if (unpacked(changed).value_or("") == plain) {
      ++harmless;
      continue;
    }
    const Checked result = check(changed);
    EXPECT_NE(result.status(), Status::ok) << at;
    EXPECT_NE(result.problem_list(), "") << at;
  }
  EXPECT_LT(harmless, whole.size() / 37 / 10);
}

TEST(Replay, DamageBehindTheChecksumNeverCrashes) {
  Timeline t;
  std::mt19937 random(1);
  t.run(100, [&](int) { stir(t, random); });
  t.xid(0, "48, DBE");
  t.run(2);
  const Scratch scratch;
  const std::string plain = os::read_text(scratch.write("packed", t.recorder.file())).value();
  unsigned judged = 0;
  for (int turn = 0; turn < 300; ++turn) {
    std::string damaged = plain;
    damaged[3 + random() % (plain.size() - 3)] = static_cast<char>(random());
    const Checked result = replay(damaged);
    judged += report::as_text(result, false).empty() || report::as_json(result).empty() ? 0 : 1;
  }
  EXPECT_GT(judged, 100);
}

}  // namespace
}  // namespace gpuvigil::test
