#include "ingest/timing_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <set>
#include <utility>

#include "ingest/segment.hpp"
#include "model/text.hpp"

namespace gpuvigil::ingest {
namespace {

// By a hash, since every tenth step may be all that was logged, or the one that saves a checkpoint.
bool is_kept(uint64_t step, unsigned halvings) {
  return std::cmp_greater_equal(std::countl_zero((step + 1) * 0x9E3779B97F4A7C15U), halvings);
}

// An empty cell contradicts nothing.
bool same_place(const FiledRank& known, const formats::TimingRow& row) {
  const auto& gpu = known.saved.timings.gpu;
  return (known.host.empty() || row.node.empty() || known.host == row.node) && (!gpu || !row.gpu || gpu == row.gpu);
}

// By file and turn.
using Parts = std::map<std::pair<size_t, size_t>, FiledRun>;

struct Run {
  FiledRun ranks;
  std::set<unsigned> numbers;
  size_t files = 0;
};

// Of those that have none of its ranks, the one from the same folder, and then with the most similar file name.
Run* find_run(std::vector<Run>& runs, const FiledRun& part) {
  const std::filesystem::path own = part.front().saved.source;
  const auto likeness = [&](const Run& run) {
    const std::filesystem::path other = run.ranks.back().saved.source;
    return std::pair(own.parent_path() == other.parent_path(), shared_ends(own.string(), other.string()));
  };
  Run* best = nullptr;
  for (Run& run : runs) {
    const auto taken = [&](const FiledRank& rank) { return run.numbers.contains(rank.saved.timings.rank); };
    if (std::ranges::none_of(part, taken) && (best == nullptr || likeness(run) > likeness(*best))) best = &run;
  }
  return best;
}

std::vector<FiledRun> join_runs(Parts parts, std::vector<InputProblem>& problems) {
  std::vector<Run> runs;
  for (auto& [key, part] : parts) {
    Run* run = find_run(runs, part);
    if (run == nullptr) run = &runs.emplace_back();
    ++run->files;
    for (FiledRank& rank : part) {
      run->numbers.insert(rank.saved.timings.rank);
      run->ranks.push_back(std::move(rank));
    }
  }
  const std::string first_source = runs.empty() ? "" : runs.front().ranks.front().saved.source;
  std::vector<FiledRun> result;
  for (Run& run : runs) {
    const SavedRank& first = run.ranks.front().saved;
    if (!result.empty()) {
      problems.push_back(
          {first.source, first.lines.empty() ? 0 : first.lines.front(),
           first.source == first_source
               ? "this row's rank is on another node or GPU in other rows, so these are judged apart, as another run"
               : fmt::format("it has ranks that {} has too, so it is judged apart, as another run", first_source)});
    }
    if (run.files > 1) {
      problems.push_back({first.source, 0,
                          fmt::format("it and {} have different ranks, and are judged together, as one run of {}",
                                      counted(run.files - 1, "more file"), counted(run.ranks.size(), "rank"))});
    }
    result.push_back(std::move(run.ranks));
  }
  return result;
}

}  // namespace

// Where a restart has moved some ranks, each is judged with the others where it ran longest.
void TimingTable::end_file() {
  for (auto& [number, places] : file_ranks_) {
    std::ranges::stable_sort(places, std::greater{}, [&](size_t place) { return ranks_[place].rows_read; });
    for (size_t turn = 0; turn < places.size(); ++turn) ranks_[places[turn]].turn = turn;
  }
  file_ranks_.clear();
}

void TimingTable::begin_file(std::string source, std::string folder) {
  end_file();
  source_ = std::move(source);
  folder_ = std::move(folder);
}

bool TimingTable::add(const formats::TimingRow& row) {
  constexpr size_t most_places_of_a_rank = 4096;
  std::vector<size_t>& places = file_ranks_[row.rank];
  auto place = std::ranges::find_if(places, [&](size_t known) { return same_place(ranks_[known].filed, row); });
  if (place == places.end()) {
    if (ranks_.size() >= most_ranks_in_all || places.size() >= most_places_of_a_rank) return false;
    ranks_.push_back({{{.timings = {.rank = row.rank}, .source = source_}, "", folder_}});
    place = places.insert(place, ranks_.size() - 1);
  }
  Rank& rank = ranks_[*place];
  ++rank.rows_read;
  if (row.stage) rank.filed.saved.timings.stage = row.stage;
  if (row.gpu) rank.filed.saved.timings.gpu = row.gpu;
  if (!row.node.empty()) rank.filed.host = row.node;
  if (!is_kept(row.timing.step, rank.halvings)) return true;
  rank.rows.push_back({row.timing.step, row.line, row.timing.compute_seconds, row.timing.wait_seconds.value_or(-1)});
  if (++rows_ > most_rows_) thin_out();
  return true;
}

// After a restart a job does its last steps again, and the later row counts.
void TimingTable::drop_repeats() {
  for (Rank& rank : ranks_) {
    std::ranges::sort(rank.rows, {}, [](const Row& row) { return std::pair(row.step, ~row.line); });
    const auto repeat = std::ranges::adjacent_find(rank.rows, {}, &Row::step);
    if (repeat != rank.rows.end() && rank.first_repeat == 0) rank.first_repeat = repeat->line;
    const auto earlier = std::ranges::unique(rank.rows, {}, &Row::step);
    rows_ -= earlier.size();
    rank.rows.erase(earlier.begin(), earlier.end());
  }
}

void TimingTable::thin_out() {
  drop_repeats();
  const size_t share = std::max<size_t>(most_rows_ * 3 / 4 / ranks_.size(), 1);
  for (Rank& rank : ranks_) {
    while (rank.rows.size() > share) {
      ++rank.halvings;
      rows_ -= std::erase_if(rank.rows, [&](const Row& row) { return !is_kept(row.step, rank.halvings); });
    }
    rank.rows.shrink_to_fit();
  }
}

std::vector<FiledRun> TimingTable::take_runs(std::vector<InputProblem>& problems) {
  end_file();
  drop_repeats();
  Parts parts;
  std::map<std::string, size_t> files;
  std::set<std::string> repeating;
  const auto thinnest = std::ranges::max_element(ranks_, {}, &Rank::halvings);
  if (thinnest != ranks_.end() && thinnest->halvings > 0) {
    problems.push_back({thinnest->filed.saved.source, 0,
                        fmt::format("the timings are many, so about one step in {:.0f} was judged, from first to last",
                                    std::exp2(thinnest->halvings))});
  }
  for (Rank& rank : ranks_) {
    SavedRank& saved = rank.filed.saved;
    saved.thinning = std::exp2(rank.halvings);
    if (rank.first_repeat != 0 && repeating.insert(saved.source).second) {
      problems.push_back({saved.source, rank.first_repeat,
                          "this row repeats a step of its rank, as after a restart. Of such rows the last counts"});
    }
    for (const Row& row : std::exchange(rank.rows, {})) {
      saved.timings.steps.push_back(
          {row.step, row.compute_seconds, row.wait_seconds < 0 ? std::nullopt : std::optional(row.wait_seconds)});
      saved.lines.push_back(row.line);
    }
    const size_t file = files.try_emplace(saved.source, files.size()).first->second;
    parts[{file, rank.turn}].push_back(std::move(rank.filed));
  }
  return join_runs(std::move(parts), problems);
}

}  // namespace gpuvigil::ingest
