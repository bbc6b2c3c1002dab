#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/error.hpp"

// What a pool is made of. docs/pools.md gives each member's meaning.
namespace gpuvigil::pools {

// As a selector's profile: GPUs that are not under MIG.
inline constexpr std::string_view whole_profile = "whole";

// What is empty narrows nothing. It names places and kinds, never a card, so that it outlasts a swap.
struct Selector {
  std::string cluster;
  std::string nodes;  // A Slurm host list.
  std::map<std::string, std::string> labels;
  std::string partition;
  std::string model;
  std::string profile;
  std::vector<std::string> gpus;  // Each an index or a PCI address.
  std::optional<unsigned> count;
  std::optional<unsigned> per_gpu;

  bool counted() const { return count || per_gpu; }
  bool operator==(const Selector&) const = default;
};

enum class Source : uint8_t { configuration, page, automatic };
inline constexpr std::array<std::string_view, 3> source_names{"configuration", "page", "automatic"};

struct Pool {
  std::string name;
  std::string project;  // Empty for none.
  std::vector<Selector> select;
  std::optional<double> created;  // A Unix time.
  Source source = Source::configuration;

  bool operator==(const Pool&) const = default;
};

inline constexpr size_t most_selectors = 100;
inline constexpr unsigned highest_count = 10'000'000;

// The error names the member.
Result<void> check(const Selector& selector);

// "3 slots of 1g.10gb on gpu-01, GPU 0".
std::string describe(const Selector& selector);

// Fails, naming both, if the two would share every slot of some place, whatever the fleet turns out to have there.
Result<void> check_apart(const Pool& pool, const Pool& other);

}  // namespace gpuvigil::pools
