#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ostream>
#include <random>

#include "support/files.hpp"
#include "telemetry/samples.hpp"

namespace gpuvigil::telemetry {

inline bool operator==(const Point& a, const Point& b) { return a.time == b.time && a.summary == b.summary; }

inline std::ostream& operator<<(std::ostream& out, const Point& point) {
  out << point.time << ':';
  for (const auto& spread : point.summary.spreads)
    spread ? out << ' ' << spread->minimum << '<' << spread->median << '<' << spread->maximum : out << " -";
  return out << " reasons " << point.summary.reasons.value_or(0);
}

// A midnight.
inline constexpr int64_t t0 = 20'000 * day;

// A busy GPU, the same for the same arguments.
inline GpuSummary busy(size_t gpu, int64_t time) {
  constexpr std::array<std::pair<int32_t, int32_t>, 11> levels_and_noise{{{66, 2},
                                                                          {72, 2},
                                                                          {680, 24},
                                                                          {1755, 60},
                                                                          {2619, 0},
                                                                          {100, 0},
                                                                          {70471, 0},
                                                                          {900, 40},
                                                                          {300, 20},
                                                                          {550, 40},
                                                                          {400, 30}}};
  std::minstd_rand random(std::hash<std::string>()(std::to_string(gpu) + '@' + std::to_string(time)));
  GpuSummary summary;
  for (size_t i = 0; i < levels_and_noise.size(); ++i) {
    const auto noise = [&] { return static_cast<int32_t>(random() % (levels_and_noise[i].second + 1)); };
    const int32_t median = levels_and_noise[i].first + noise();
    summary.spreads[i] = Spread{median, median - noise(), median + noise()};
  }
  summary.reasons = random() % 50 == 0 ? 1U << random() % 8 : 4;
  return summary;
}

// An archive in a scratch folder, on a clock that the test turns, with a record of what it was given.
class Rig : public testing::Test {
 protected:
  static std::string uuid(size_t gpu) { return "GPU-" + std::to_string(gpu); }

  void open(size_t gpus = 1) {
    close();
    auto opened = Archive::open(loop, data_dir, settings);
    if (!opened) throw std::runtime_error(opened.error().message);
    archive = std::move(*opened);
    for (size_t gpu = 0; gpu < gpus; ++gpu) tracks.push_back(archive->track({uuid(gpu), "lab", "node-a", gpu}));
  }

  void close() {
    tracks.clear();
    archive.reset();
  }

  void add(size_t gpu, int64_t time) {
    archive->add(*tracks[gpu], time, busy(gpu, time));
    added[gpu].emplace(time, busy(gpu, time));
  }

  // Every GPU reports once in `every` seconds, and the archive is tended every five minutes.
  void run(int64_t seconds, int64_t every = raw_step) {
    for (const int64_t end = now + seconds; now < end; now += raw_step) {
      for (size_t gpu = 0; gpu < tracks.size() && now % every == 0; ++gpu) add(gpu, now);
      if (now % five_minutes == 0) tend();
    }
  }

  // It has had its effect when this returns, since a query waits its turn.
  void tend() {
    archive->tend(static_cast<double>(now));
    (void)answer({});
  }

  void flush() {
    archive->flush([&] { loop.stop(); });
    loop.run();
  }

  void shed() {
    archive->shed([&] { loop.stop(); });
    loop.run();
  }

  Result<Series> answer(Query query) {
    Result<Series> result;
    archive->query(std::move(query), [&](Result<Series> series) {
      result = std::move(series);
      loop.stop();
    });
    loop.run();
    return result;
  }

  Series ask(size_t gpu, int64_t from, int64_t to, int64_t step = 0) {
    auto series = answer({uuid(gpu), from, to, step});
    if (!series) throw std::runtime_error(series.error().message);
    return *series;
  }

  // Worked out from the record, without the code under test.
  std::vector<Point> expected(size_t gpu, int64_t from, int64_t to, int64_t step = raw_step) {
    std::map<int64_t, std::vector<GpuSummary>> groups;
    for (auto at = added[gpu].lower_bound(from); at != added[gpu].end() && at->first < to; ++at)
      groups[at->first / step * step].push_back(at->second);
    std::vector<Point> points;
    for (const auto& [time, group] : groups) {
      Point& point = points.emplace_back(Point{time, group[0]});
      for (const GpuSummary& each : group) *point.summary.reasons |= *each.reasons;
      for (size_t i = 0; i < summary_fields.size(); ++i) {
        Spread& all = *point.summary.spreads[i];
        std::vector<int32_t> medians;
        for (const GpuSummary& each : group) {
          medians.push_back(each.spreads[i]->median);
          all.minimum = std::min(all.minimum, each.spreads[i]->minimum);
          all.maximum = std::max(all.maximum, each.spreads[i]->maximum);
        }
        std::ranges::sort(medians);
        all.median = (medians[(medians.size() - 1) / 2] + medians[medians.size() / 2]) / 2;
      }
    }
    return points;
  }

  // For roll-ups of roll-ups, whose medians are close and not exact.
  static std::vector<Point> without_medians(std::vector<Point> points) {
    for (Point& point : points)
      for (auto& spread : point.summary.spreads) spread->median = 0;
    return points;
  }

  std::vector<std::filesystem::path> files(std::string_view prefix = "", std::string_view suffix = "") const {
    std::vector<std::filesystem::path> found;
    for (const auto& entry : std::filesystem::directory_iterator(data_dir / "history"))
      if (const std::string name = entry.path().filename(); name.starts_with(prefix) && name.ends_with(suffix))
        found.push_back(entry.path());
    std::ranges::sort(found);
    return found;
  }

  uint64_t bytes_on_disk() const {
    uint64_t sum = 0;
    for (const auto& path : files()) sum += file_size(path);
    return sum;
  }

  test::Scratch scratch;
  std::filesystem::path data_dir = scratch.path("data");
  net::Loop loop;
  Settings settings;
  std::unique_ptr<Archive> archive;
  std::vector<std::shared_ptr<Archive::Track>> tracks;
  std::map<size_t, std::map<int64_t, GpuSummary>> added;
  int64_t now = t0;
};

}  // namespace gpuvigil::telemetry
