#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "config/config.hpp"

namespace gpuvigil::hub {

struct HubOptions {
  std::filesystem::path data_dir;
  std::string version;
  std::function<Result<config::Config>()> load_config;  // At the start, and at each SIGHUP.
  std::function<void(const std::string&)> say;
};

class Hub {
 public:
  // It listens from here on. A failure leaves a database from a newer version untouched.
  static Result<std::unique_ptr<Hub>> open(HubOptions options);
  virtual ~Hub() = default;

  // "http://127.0.0.1:9470", with the port that it really has.
  virtual const std::string& url() const = 0;

  // A code that signs a browser in with the token, once. Call it before serve().
  virtual std::string sign_in_code(std::string token) = 0;

  // Until SIGTERM, SIGINT or stop(). It then writes what it holds.
  virtual void serve() = 0;

  // Any thread may call this.
  virtual void stop() = 0;
};

// Copies a data directory's databases into a new or empty folder, which a hub can then start from.
Result<void> back_up(const std::filesystem::path& data_dir, const std::filesystem::path& target, bool with_history);

}  // namespace gpuvigil::hub
