#include "agent/settings_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <utility>

namespace gpuvigil::agent {

std::string SettingsFiles::stamps() const {
  std::string text;
  for (const char* path : {options_.config_path.empty() ? config::default_path : options_.config_path.c_str(),
                           options_.counters_path.c_str()}) {
    struct stat facts{};
    if (*path != '\0' && stat(path, &facts) == 0)
      text += fmt::format("{} {} {} {}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
    text += ';';
  }
  return text;
}

Result<void> SettingsFiles::load() {
  loaded_ = seen_ = stamps();
  auto config = config::load(options_.config_path);
  if (!config) return std::unexpected(config.error());
  auto counters = prometheus::load_counters(options_.counters_path);
  if (!counters) return std::unexpected(counters.error());
  for (const std::string& message : counters->skipped) say_(message);
  config_ = std::move(*config);
  counters_ = std::move(counters->rows);
  return {};
}

bool SettingsFiles::changed() {
  const std::string now = stamps();
  return std::exchange(seen_, now) == now && now != loaded_;
}

}  // namespace gpuvigil::agent
