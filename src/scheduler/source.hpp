#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "net/url.hpp"

namespace gpuvigil::scheduler {

// [[slurm]] or [[kubernetes]] in the configuration. docs/schedulers.md gives each member's meaning.
struct Source {
  enum class Kind : uint8_t { slurm, kubernetes };

  Kind kind{};
  std::string cluster = "default";
  double period_seconds = 30;
  double stale_seconds = 300;

  std::string programs;
  std::string slurm_conf;
  bool nvml_order = false;

  std::optional<net::Url> url;
  std::string token_file;
  std::string ca_file;
  std::vector<std::string> job_labels;

  const char* scheduler() const { return kind == Kind::slurm ? "Slurm" : "Kubernetes"; }
  bool operator==(const Source&) const = default;
};

}  // namespace gpuvigil::scheduler
