#include <gmock/gmock.h>

#include "config/config.hpp"
#include "support/config_error.hpp"

namespace gpuvigil::test {
namespace {

using testing::StartsWith;

TEST(SchedulerSettings, EachMistakeNamesItsLine) {
  for (const auto& [toml, start] : std::vector<std::pair<std::string, std::string>>{
           {"[slurm]\n", "site.toml:1: write each as [[slurm]]"},
           {"[[slurm]]\nurl = 'x'\n", "site.toml:2: unknown key \"url\" in [[slurm]]"},
           {"[[slurm]]\n[[slurm]]\n", "site.toml:2: two of [[slurm]] are for the cluster default"},
           {"[[slurm]]\nnvml_order = 'yes'\n", "site.toml:2: nvml_order must be true or false"},
           {"[[slurm]]\nstale_seconds = 60\n", "site.toml:1: stale_seconds must be at least three times"},
           {"[[kubernetes]]\njob_labels = ['run=7']\n", "site.toml:2: job_labels takes the keys"},
           {"[[kubernetes]]\ncluster = 'a b'\n", "site.toml:1: a cluster's name"},
           {"[[kubernetes]]\nurl = 'http://127.k8s.example'\ntoken_file = 't'\n", "site.toml:1: the token would cross"},
           {"[[kubernetes]]\nurl = 'http://k8s.example'\ntoken_file = 't'\n", "site.toml:1: the token would cross"}}) {
    EXPECT_THAT(config_error(toml), StartsWith(start)) << toml;
  }
  EXPECT_EQ(config::parse("[[slurm]]\nperiod_seconds = 600\n", "s").value().hub.schedulers.at(0).stale_seconds, 1800);
}

}  // namespace
}  // namespace gpuvigil::test
