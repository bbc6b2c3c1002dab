#include "pools/definition.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/uplink.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::pools {
namespace {

// "1g.10gb", or with a suffix such as "+me".
bool is_mig_profile(std::string_view text) {
  const size_t dot = text.find("g.");
  return dot != std::string_view::npos && to_integer<unsigned>(text.substr(0, dot)) && text.substr(dot).contains("gb");
}

bool meets(std::vector<std::string> narrow, const std::vector<std::string>& wide) {
  std::ranges::sort(narrow);
  return wide.empty() ||
         std::ranges::any_of(wide, [&](const std::string& each) { return std::ranges::binary_search(narrow, each); });
}

std::vector<std::string> nodes_of(const Selector& selector) {
  return selector.nodes.empty() ? std::vector<std::string>() : slurm::expand_hostlist(selector.nodes);
}

// `wide` asks for nothing that `narrow` does not.
bool reaches_into(const Selector& wide, const Selector& narrow) {
  const auto follows = [&](std::string Selector::* member) {
    return (wide.*member).empty() || equal_ignoring_case(wide.*member, narrow.*member);
  };
  return (wide.cluster.empty() || wide.cluster == narrow.cluster) &&
         (wide.partition.empty() || wide.partition == narrow.partition) && follows(&Selector::model) &&
         follows(&Selector::profile) && std::ranges::includes(narrow.labels, wide.labels) &&
         meets(narrow.gpus, wide.gpus) && meets(nodes_of(narrow), nodes_of(wide));
}

}  // namespace

Result<void> check(const Selector& selector) {
  if (!selector.cluster.empty() && !is_cluster_name(selector.cluster))
    return fail(fmt::format("cluster may have only {}", name_rule));
  const std::vector<std::string> nodes = nodes_of(selector);
  if (!selector.nodes.empty() && (nodes.empty() || !std::ranges::all_of(nodes, is_node_name)))
    return fail(fmt::format("nodes: \"{}\" is no host list. Write it as gpu-[01-16],mig-01", selector.nodes));
  if (const std::string profile = lower(selector.profile);
      !profile.empty() && profile != whole_profile && !is_mig_profile(profile))
    return fail(
        fmt::format(R"(profile: "{}" is neither "whole" nor a MIG profile such as 1g.10gb. A GPU's name goes in model)",
                    selector.profile));
  for (const std::string& gpu : selector.gpus) {
    if (!to_integer<unsigned>(gpu) && !parse_pci(gpu))
      return fail(fmt::format("gpus: \"{}\" is no index or PCI address.{}", gpu,
                              parse_uuid(gpu).empty() ? "" : " A UUID would leave the pool when its card is swapped"));
  }
  if (selector.labels.contains("")) return fail("labels: a label needs a name");
  return {};
}

std::string describe(const Selector& selector) {
  std::string text = selector.count ? counted(*selector.count, "slot") : selector.per_gpu ? "slots" : "all slots";
  const auto add = [&](std::string_view before, const std::string& value) {
    if (!value.empty()) text.append(before).append(value);
  };
  add(" of ", selector.profile == whole_profile ? "whole GPUs" : selector.profile);
  add(" of the model ", selector.model);
  add(" on ", selector.nodes);
  add(" in the cluster ", selector.cluster);
  add(" in the partition ", selector.partition);
  for (const auto& [name, value] : selector.labels) add(" with ", fmt::format("{}={}", name, value));
  add(", GPU ", join(selector.gpus, " and "));
  if (selector.per_gpu) text += fmt::format(", {} of each GPU", *selector.per_gpu);
  return text;
}

Result<void> check_apart(const Pool& pool, const Pool& other) {
  for (const Selector& mine : pool.select) {
    for (const Selector& theirs : other.select) {
      if (mine.counted() || theirs.counted() || !(reaches_into(mine, theirs) || reaches_into(theirs, mine))) continue;
      return fail(
          fmt::format("the pool {} overlaps the pool {}: it takes {}, and {} takes {}. A slot is in one pool at most",
                      pool.name, other.name, describe(mine), other.name, describe(theirs)));
    }
  }
  return {};
}

}  // namespace gpuvigil::pools
