#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/parser.hpp"
#include "model/input_problem.hpp"
#include "model/sampling.hpp"

namespace gpuvigil::ingest {

// A rank whose node is known only by what its file says.
struct FiledRank {
  SavedRank saved;
  std::string host;
  std::string folder;  // As a segment's.
};

using FiledRun = std::vector<FiledRank>;

// The rows of timings of all files. Past `most_rows` it keeps a share of the steps, the same ones for every rank.
class TimingTable {
 public:
  static constexpr size_t most_ranks_in_all = size_t{1} << 17U;

  explicit TimingTable(size_t most_rows) : most_rows_(most_rows) {}

  // The rows that follow are this file's.
  void begin_file(std::string source, std::string folder);
  bool file_has_rows() const { return !file_ranks_.empty(); }

  // False if there are too many ranks.
  bool add(const formats::TimingRow& row);

  // Files with no rank in common are one run. It says what it has joined, kept apart or left out.
  std::vector<FiledRun> take_runs(std::vector<InputProblem>& problems);

 private:
  struct Row {
    uint64_t step = 0;
    uint64_t line = 0;
    double compute_seconds = 0;
    double wait_seconds = 0;  // Negative if there is none.
  };
  struct Rank {
    FiledRank filed;
    size_t turn = 0;  // Among the places that its file gives the rank, from the longest held.
    uint64_t rows_read = 0;
    std::vector<Row> rows;
    unsigned halvings = 0;
    uint64_t first_repeat = 0;  // The line.
  };

  void end_file();
  void drop_repeats();
  void thin_out();

  size_t most_rows_;
  size_t rows_ = 0;
  std::string source_;
  std::string folder_;
  std::vector<Rank> ranks_;
  std::map<unsigned, std::vector<size_t>> file_ranks_;  // Their places in `ranks_`.
};

}  // namespace gpuvigil::ingest
