#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "report/inventory_forms.hpp"

// Made-up nodes, and what the inventory says of them.
namespace gpuvigil::inventory::test {

using Nodes = std::vector<Topology>;
using Texts = std::vector<std::string>;

inline void add_gpu(Topology& node, const std::string& model, double mib) {
  const auto index = static_cast<unsigned>(node.devices.size());
  node.devices.push_back({.label = "GPU" + std::to_string(index),
                          .name = model,
                          .id = {.index = index},
                          .vbios = "94.02.5C.00.03",
                          .memory_mib = mib});
}

inline Topology node_of(const std::string& name, const std::string& model = "NVIDIA A40", double mib = 46068) {
  Topology node{
      name, {"PowerEdge R740", "Intel(R) Xeon(R) Gold 6226R CPU @ 2.90GHz", 2, 16, 2, 385'000, "550.54.15", "12.4"}};
  for (int i = 0; i < 3; ++i) add_gpu(node, model, mib);
  return node;
}

inline Topology mixed_node(const std::string& name) {
  Topology node = node_of(name);
  add_gpu(node, "Tesla T4", 15360);
  return node;
}

// GPUs 0 and 1 have this path, and GPU 2 is on the other socket.
inline Topology wired(Topology node, const char* path) {
  node.connections.resize(9);
  for (size_t from = 0; from < 3; ++from) {
    for (size_t to = 0; to < 3; ++to) {
      if (from != to) node.between(from, to).path = parse_path(from + to == 1 ? path : "SYS");
    }
  }
  return node;
}

inline Inventory census_of(const Nodes& nodes) {
  Census census;
  for (const Topology& node : nodes) census.add(node);
  return census.take();
}

inline std::string as(const char* form, const Nodes& nodes) { return report::inventory_as(form, {census_of(nodes)}); }

inline Audit audit_of(const std::string& csv, const Nodes& nodes) {
  const auto declared = parse_declared(csv);
  if (!declared) throw std::runtime_error(declared.error().message);
  return audit(census_of(nodes), *declared);
}

inline Texts wrong(const std::string& csv, const Nodes& nodes) {
  Texts all;
  for (const Mismatch& each : audit_of(csv, nodes).mismatches)
    all.push_back(each.node + ' ' + std::string(name(each.fact)) + (each.against_rows ? " by rows " : " ") +
                  each.observed);
  return all;
}

}  // namespace gpuvigil::inventory::test
