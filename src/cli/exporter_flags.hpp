#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/options.hpp"

// dcgm-exporter's flags and environment variables, and the agent's own beside them.
namespace gpuvigil::cli {

struct ExporterFlag {
  enum class Support : uint8_t {
    yes,
    ignored,  // It is said, and the agent starts.
    refused,  // Starting without it would do harm.
  };

  char letter;  // 0 for none.
  std::string_view name;
  std::string_view variable;
  std::string_view value;  // What to call it in the help. Empty for a switch.
  std::string_view help;   // For one that is not supported, what follows from that.
  Support support = Support::yes;
  std::string_view neutral;  // The value that asks for nothing.
};

std::span<const ExporterFlag> exporter_flags();

// Go's flags may be written -f=FILE and -collectors FILE. Gives such an argument in the usual form.
std::string usual_form(const std::string& argument);

// `given` holds the command line's values by name. The environment gives the others. `options` must have its host root.
Result<void> apply_exporter_flags(const std::map<std::string_view, std::string>& given, agent::AgentOptions& options,
                                  const agent::Say& warn);

}  // namespace gpuvigil::cli
