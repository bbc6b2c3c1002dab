#include "scenario.hpp"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>
#include <tuple>

namespace fake {

std::shared_ptr<const Scenario> Scenario::current() {
  static std::mutex mutex;
  static std::shared_ptr<Scenario> scenario;
  static std::tuple<ino_t, off_t, time_t, long> loaded;
  const char* variable = std::getenv("FAKE_NVML_SCENARIO");
  const char* path = variable != nullptr ? variable : "";
  struct stat file{};
  stat(path, &file);
  const std::tuple version{file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
  const std::scoped_lock lock(mutex);
  if (!scenario || version != loaded) {
    scenario = std::make_shared<Scenario>();
    scenario->read(path);
    loaded = version;
  }
  return scenario;
}

void Scenario::read(const std::string& path) {
  std::ifstream file(path);
  std::optional<unsigned> section;
  for (std::string line; std::getline(file, line);) {
    std::istringstream parts(line);
    std::string key;
    std::string equals;
    std::string value;
    if (!(parts >> key) || key.starts_with('#')) continue;
    std::getline(parts >> equals >> std::ws, value);
    if (key.starts_with('[')) {
      section = std::stoul(key.substr(1));
    } else if (key == "include") {
      read(std::filesystem::path(path).parent_path() / value);
    } else {
      sections_[section][key] = value;
    }
  }
}

std::optional<std::string> Scenario::text(std::optional<unsigned> gpu, const std::string& key) const {
  for (const auto section : {gpu, std::optional<unsigned>()}) {
    const auto keys = sections_.find(section);
    if (keys == sections_.end() || !keys->second.contains(key)) continue;
    const std::string& value = keys->second.at(key);
    return value == "none" ? std::nullopt : std::optional(value);
  }
  return std::nullopt;
}

std::vector<double> Scenario::numbers(std::optional<unsigned> gpu, const std::string& key) const {
  std::vector<double> values;
  std::istringstream parts(text(gpu, key).value_or(""));
  for (std::string part; parts >> part;) values.push_back(std::stod(part));
  return values;
}

}  // namespace fake
