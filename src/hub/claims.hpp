#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "hub/node.hpp"

namespace gpuvigil::hub {

// Which nodes list each UUID. Of those that are heard, the first to list it has it, and alone adds to its history.
class Claims {
 public:
  explicit Claims(telemetry::Archive& archive) : archive_(archive) {}

  // The node lists it now, or no longer does.
  void add(Node& node, const std::string& uuid);
  void remove(Node& node, const std::string& uuid);

  // Null if no node lists it.
  Node* holder(const std::string& uuid) const;

  struct Disputes {
    std::map<Node*, std::vector<Finding>> conflicts;
    std::vector<std::pair<Node*, std::string>> moved;  // From a silent node to a live one.
  };

  Disputes settle();

 private:
  void hand_over(const std::string& uuid, std::vector<Node*>& nodes);

  telemetry::Archive& archive_;
  std::unordered_map<std::string, std::vector<Node*>> nodes_;  // The holder is first.
  std::set<std::string> contested_;
};

}  // namespace gpuvigil::hub
