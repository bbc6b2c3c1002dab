#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "scheduler/view.hpp"

namespace gpuvigil::scheduler {

struct Listing {
  std::string host;                      // Its host name, where the scheduler keeps one beside its own name for it.
  std::shared_ptr<const NodeView> view;  // Another pointer only if it has changed.
};

// Keeps up with one scheduler, and changes nothing in it. Only the loop's thread uses it.
class Feed {
 public:
  using Listings = std::unordered_map<std::string, Listing>;

  virtual ~Feed() = default;

  // Takes over what has been read. Call it every second. It never blocks.
  virtual void tend() = 0;

  // By the scheduler's names. A failure leaves them as they were.
  const Listings& nodes() const { return nodes_; }

  // It rises when a name comes or goes.
  uint64_t roster() const { return roster_; }

  // The uptime at which nodes() was last known to be true. None until it has been read.
  std::optional<double> as_of() const { return as_of_; }

  // Why it cannot be read now, or empty.
  const std::string& problem() const { return problem_; }

 protected:
  void list(const std::string& name, std::string host, NodeView view);
  void unlist(const std::string& name) { roster_ += nodes_.erase(name); }

  std::optional<double> as_of_;
  std::string problem_;

 private:
  Listings nodes_;
  uint64_t roster_ = 0;
};

}  // namespace gpuvigil::scheduler
