#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/url.hpp"
#include "telemetry/samples.hpp"

// The questions that read one GPU's history from a remote engine, and their answers.
namespace gpuvigil::telemetry {

// One question. At the raw step it fetches the samples themselves, and at any other the engine rolls them up.
struct Stretch {
  int64_t from = 0;
  int64_t to = 0;
  int64_t step = raw_step;
};

// The most that is fetched raw, at about 250 KiB an hour.
inline constexpr int64_t longest_raw = 6 * hour;

// The stretches that make up an aligned query. Nothing from `settled` on is left to the engine to roll up: it may lack
// samples there, and VictoriaMetrics fills the newest points of a range with older ones.
std::vector<Stretch> plan(const Query& query, int64_t settled, int64_t now);

std::string_view path_for(const Stretch& stretch);
net::Parameters form_for(const Stretch& stretch, std::string_view uuid);

// One sample for each time and each place that the GPU had then, in the order of time. Nothing if the text is
// not an answer of the query API.
std::optional<Samples> parse_answer(std::string_view json, const Stretch& stretch);

}  // namespace gpuvigil::telemetry
