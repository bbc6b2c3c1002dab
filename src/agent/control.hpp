#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "agent/release.hpp"
#include "net/http_client.hpp"
#include "net/http_server.hpp"
#include "recording/recorder.hpp"
#include "wire/stored.hpp"

// Local control of the agent: HTTP on a Unix socket in its data directory. Anyone may read its state. Only root and its
// own user may do more. The routes are private to this program.
namespace gpuvigil::agent {

struct Controls {
  const os::Clock& clock;
  Watch& watch;
  Release& release;
  const recording::Recorder& recorder;
  std::function<Result<void>()> reload;
  std::function<bool()> saved;  // All that operators have declared is on the disk, or cannot be.
  std::function<void()> take_noted_resets;
  std::function<std::vector<CollectorHealth>()> collectors;
};

// The GPUs in a command's list. None stands for the node.
Result<std::vector<std::optional<GpuId>>> gpus_named(std::string_view list, const Observation& node);

net::Response answer_control(const net::Request& request, const Controls& controls);

// Has the agent do something, and waits until it has. Gives the agent's own words.
Result<std::string> command_agent(const std::filesystem::path& data_dir, std::string_view command,
                                  const std::string& argument = "");

// Of the agent that runs with this directory, if one does. 0 where its process cannot be seen from here.
std::optional<unsigned> agent_pid(const std::filesystem::path& data_dir);

// Each of its collectors, with its problem or nothing.
Result<std::map<std::string, std::string>> ask_for_collectors(const std::filesystem::path& data_dir);

// The bytes of a recording.
Result<std::string> ask_for_recording(const std::filesystem::path& data_dir);

// What the agent knows. It has a node only if the agent answered, and no history if there has never been one.
Result<wire::Stored> recall(const std::filesystem::path& data_dir);

}  // namespace gpuvigil::agent
