#include "agent/reset_command.hpp"

#include <algorithm>

#include "model/text.hpp"

namespace gpuvigil::agent {

std::optional<std::vector<std::string>> gpus_reset_by(const std::vector<std::string>& command) {
  const auto is_smi = [](const std::string& word) { return word == "nvidia-smi" || word.ends_with("/nvidia-smi"); };
  const auto resets = [](const std::string& word) { return word == "-r" || word == "--gpu-reset"; };
  const auto program = std::ranges::find_if(command, is_smi);
  if (std::none_of(program, command.end(), resets)) return std::nullopt;
  std::string list;
  for (auto word = program; word != command.end(); ++word) {
    if (word->starts_with("--id=")) list = word->substr(5);
    if (word->starts_with("-i") && word->size() > 2) list = word->substr(word->starts_with("-i=") ? 3 : 2);
    if ((*word == "-i" || *word == "--id") && word + 1 != command.end()) list = word[1];
  }
  std::vector<std::string> names;
  for (const std::string_view name : split(list, ',')) {
    if (!name.empty()) names.emplace_back(name);
  }
  return names;
}

}  // namespace gpuvigil::agent
