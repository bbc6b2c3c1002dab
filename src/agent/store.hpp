#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "agent/options.hpp"
#include "os/errand.hpp"
#include "wire/stored.hpp"

namespace gpuvigil::agent {

inline constexpr const char* usual_data_dir = "var/lib/gpuvigil";
inline constexpr const char* state_name = "state";
inline constexpr const char* socket_name = "agent.sock";

// Reads a data directory's state file. `into` has no history if there is none.
Result<void> read_state(const std::filesystem::path& folder, wire::Stored& into);

// The agent's data directory. Writes run on errands, so a slow or full disk holds nothing up.
class Store {
 public:
  // Fails if another agent has the directory, or its state is from a newer version. A directory that cannot be made or
  // written is only a problem(). A damaged state file is set aside.
  static Result<std::unique_ptr<Store>> open(std::filesystem::path folder, wire::Stored& state, const Say& say);

  // Makes and locks the directory, unless that is done. False if it cannot yet.
  bool claim();

  // False, with nothing done, while the last write is still under way.
  bool save_state(const History& history, const Logbook& logbook, const std::vector<Unsent>& unsent);

  // The oldest recordings make room for it, so that all stay within `budget` bytes. One that cannot be written is kept,
  // and tried again with each save of the state, until the next takes its place.
  void save_recording(const std::string& name, std::string bytes, double budget);

  // Takes in the writes that have finished, waiting that long for each. False if one has failed.
  bool collect(std::chrono::milliseconds patience = {});

  bool saving_state() const { return state_.busy(); }
  bool saving_recording() const { return recording_.busy(); }
  uint64_t recordings() const { return recordings_; }
  const std::string& problem() const { return state_problem_.empty() ? recording_problem_ : state_problem_; }

 private:
  Store(std::filesystem::path folder, Say say) : folder_(std::move(folder)), say_(std::move(say)) {}

  struct Unsaved {
    std::filesystem::path path;
    std::string bytes;
    double budget = 0;
  };

  void write_recording();

  std::filesystem::path folder_;
  Say say_;
  std::shared_ptr<const Unsaved> unsaved_;
  bool taken_ = false;  // By another agent.
  os::Fd lock_;
  os::Errand<Result<void>> state_;
  os::Errand<Result<std::string>> recording_;
  std::string state_problem_;
  std::string recording_problem_;
  uint64_t recordings_ = 0;
};

}  // namespace gpuvigil::agent
