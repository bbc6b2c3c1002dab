#include "hub/claims.hpp"

#include <algorithm>

#include "health/fleet_rules.hpp"

namespace gpuvigil::hub {

void Claims::hand_over(const std::string& uuid, std::vector<Node*>& nodes) {
  if (const auto live = std::ranges::find_if(nodes, &Node::live); live != nodes.end())
    std::rotate(nodes.begin(), live, live + 1);
  for (Node* other : std::span(nodes).subspan(1)) other->find(uuid)->track.reset();
  Node& node = *nodes.front();
  GpuEntry& gpu = *node.find(uuid);
  if (!gpu.track) gpu.track = archive_.track({uuid, node.cluster, node.name, gpu.id.index, node.simulated});
}

void Claims::add(Node& node, const std::string& uuid) {
  if (uuid.empty()) return;
  std::vector<Node*>& nodes = nodes_[uuid];
  if (std::ranges::count(nodes, &node) == 0) nodes.push_back(&node);
  if (nodes.size() > 1) contested_.insert(uuid);
  if (nodes.size() <= 2) hand_over(uuid, nodes);
}

void Claims::remove(Node& node, const std::string& uuid) {
  const auto claim = nodes_.find(uuid);
  if (claim == nodes_.end()) return;
  std::erase(claim->second, &node);
  if (claim->second.size() < 2) contested_.erase(uuid);
  if (claim->second.size() == 1) hand_over(uuid, claim->second);
  if (claim->second.empty()) nodes_.erase(claim);
}

Node* Claims::holder(const std::string& uuid) const {
  const auto claim = nodes_.find(uuid);
  return claim == nodes_.end() ? nullptr : claim->second.front();
}

Claims::Disputes Claims::settle() {
  constexpr size_t most_named = 8;
  Disputes disputes;
  for (const std::string& uuid : contested_) {
    std::vector<Node*>& nodes = nodes_[uuid];
    hand_over(uuid, nodes);
    std::vector<Node*> rivals;
    double latest_claim = 0;
    for (Node* node : nodes) {
      if (node->contact != Node::Contact::silent) {
        rivals.push_back(node);
        latest_claim = std::max(latest_claim, node->find(uuid)->listed_since);
      } else if (nodes.front()->live()) {
        disputes.moved.emplace_back(node, uuid);
      }
    }
    // One that has not been heard since may have been switched off to give the card away.
    std::erase_if(rivals, [&](const Node* node) { return node->heard < latest_claim; });
    if (rivals.size() < 2) continue;
    std::vector<std::string> names;
    for (const Node* node : std::span(rivals).first(std::min(rivals.size(), most_named)))
      names.push_back(node->full_name());
    for (Node* node : rivals) disputes.conflicts[node].push_back(health::uuid_conflict(node->find(uuid)->id, names));
  }
  return disputes;
}

}  // namespace gpuvigil::hub
