#include "config/config.hpp"

#include <gmock/gmock.h>

#include "config/reference.hpp"
#include "model/text.hpp"
#include "support/check.hpp"
#include "support/config_error.hpp"

namespace gpuvigil::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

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
           {"#[agent]\nallow_reset = true\n", "site.toml:2: unknown key \"allow_reset\". It belongs under [agent]."},
           {"xid = 3\n", "site.toml:1: xid must be a table"},
           {"ignore_pci = ['gpu0']\n", "site.toml:1: ignore_pci must be"},
           {"\n[xid\n", "site.toml:2: "},
           {replaced(std::string(99999, 'a'), "aaa", "a.") + "a = 1",
            "site.toml:1: a line may have at most 512 dots"}}) {
    EXPECT_THAT(config_error(toml), StartsWith(start));
  }
}

TEST(Config, WhatAnEditorOrAPasteDidIsNamed) {
  EXPECT_THAT(config_error("[hub]\nlisten = “:9470”\n"), EndsWith("TOML takes only straight ones"));
  EXPECT_THAT(config_error("# Andr\xE9\n[hub]\n"), EndsWith("Save the file as UTF-8"));
  EXPECT_THAT(config_error("[hub]\n[agent]\n[hub]\n"), EndsWith("Move these settings under its first heading"));
  EXPECT_THAT(config_error("[hub]\nlisen = 1 # The hub’s port\n"), Not(HasSubstr("curly")));
}

TEST(Config, ReadsAFileFromWindows) {
  const auto config = config::load(Scratch().write("site.toml", "\xEF\xBB\xBF[thresholds]\r\nbusy_percent = 70.5\r\n"));
  EXPECT_EQ(config.value().health.busy_percent, 70.5);
}

TEST(Config, ALineMayListManyHostsWithTheirDomains) {
  EXPECT_EQ(config_error("[[scrape]]\ntargets = [" + replaced(std::string(100, 'x'), "x", "'a.b.example.org', ") + "]"),
            "");
}

TEST(Config, ANamedFileMustExist) {
  EXPECT_EQ(config::load("/nonexistent").error().message,
            "/nonexistent: cannot read the configuration: No such file or directory");
}

TEST(Config, TheCommentedFileChangesNothingUntilItIsEdited) {
  const config::Config config = config::parse(config::commented_file(), "example").value();
  EXPECT_EQ(config::as_toml(config.health), config::as_toml({}));
  EXPECT_TRUE(config.hub.repairs.empty() && config.hub.alerts.empty() && config.hub.pools.empty());
}

TEST(Config, EveryLineOfTheCommentedFileCanBeSwitchedOn) {
  std::string toml;
  const std::string file = config::commented_file();
  for (const std::string_view line : split(file, '\n')) {
    if (line.starts_with('#') && !line.starts_with("# ")) toml.append(line.substr(1)).append("\n");
  }
  const auto config = config::parse(toml, "example");
  ASSERT_TRUE(config) << config.error().message << '\n' << toml;
  EXPECT_EQ(config->hub.schedulers.size(), 2);
  EXPECT_EQ(config->hub.pools.at(0).select.at(0).nodes, "gpu-[01-04]");
  EXPECT_EQ(config->hub.repairs.at(0).mode, repair::Mode::dry_run);
  EXPECT_FALSE(config->allow_reset || config->allow_reboot);
  EXPECT_THAT(config::as_toml(config->health), StartsWith(config::as_toml({})));
}

TEST(Config, EverySettingHasAMeaningAndADefaultOrAnExample) {
  for (const config::Section& section : config::all_sections()) {
    for (const config::Setting& setting : section.settings) {
      EXPECT_THAT(setting.meaning, EndsWith(".")) << setting.key;
      EXPECT_NE(setting.usual.empty(), setting.example.empty()) << setting.key;
    }
  }
}

}  // namespace
}  // namespace gpuvigil::test
