#include "config/config.hpp"

#include <gtest/gtest.h>

#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

std::string error_in(std::string_view toml) {
  const auto config = config::parse(toml, "site.toml");
  return config ? "" : config.error().message;
}

TEST(Config, EachMistakeNamesItsLine) {
  for (const auto& [toml, start] : std::vector<std::pair<std::string, std::string>>{
           {"\n[thresholds]\nbusy_precent = 3\n",
            "site.toml:3: unknown key \"busy_precent\" in [thresholds]. The keys are: busy_percent"},
           {"\n[threshold]\n", "site.toml:2: unknown key \"threshold\""},
           {"[thresholds]\nbusy_percent = '50%'\n", "site.toml:2: busy_percent must be a number from 1 to 100"},
           {"[thresholds]\nbusy_percent = 101\n", "site.toml:2: busy_percent must be"},
           {"[thresholds]\nbusy_percent = nan\n", "site.toml:2: busy_percent must be"},
           {"[xid]\n79 = 'reboot'\n", "site.toml:2: the action must be one of: none, watch"},
           {"[xid]\nseventy = 'none'\n", "site.toml:2: unknown key \"seventy\" in [xid]"},
           {"[xid.79]\n\nacton = 'none'\n", "site.toml:3: unknown key \"acton\""},
           {"xid = 3\n", "site.toml:1: xid must be a table"},
           {"ignore_pci = ['gpu0']\n", "site.toml:1: ignore_pci must be"},
           {"\n[xid\n", "site.toml:2: "},
           {replaced(std::string(99999, 'a'), "aaa", "a.") + "a = 1",
            "site.toml:1: keys nest deeper than 64 levels"}}) {
    EXPECT_TRUE(error_in(toml).starts_with(start)) << error_in(toml);
  }
}

TEST(Config, ReadsAFileFromWindows) {
  const auto config = config::load(Scratch().write("site.toml", "\xEF\xBB\xBF[thresholds]\r\nbusy_percent = 70.5\r\n"));
  EXPECT_EQ(config.value().health.busy_percent, 70.5);
}

TEST(Config, ANamedFileMustExist) {
  EXPECT_EQ(config::load("/nonexistent").error().message,
            "/nonexistent: cannot read the configuration: No such file or directory");
}

TEST(Config, TheManualListsEveryThreshold) {
  const std::string manual = read_whole(source_path("docs/configuration.md"));
  for (const health::Threshold& threshold : health::all_thresholds()) {
    const auto standard = static_cast<int>(health::Settings{}.*threshold.member);
    EXPECT_TRUE(manual.contains("| `" + std::string(threshold.key) + "` | " + std::to_string(standard) + " |"))
        << threshold.key;
  }
}

}  // namespace
}  // namespace gpuvigil::test
