// A pool's nodes, with each GPU's slots in their places.
#include "hub/routes_pools.hpp"
#include "report/model_json.hpp"

namespace gpuvigil::hub {
namespace {

using report::text;

struct Place {
  Slot slot;
  unsigned start = 0;
};

// Where the driver does not tell, the largest come first, which always fits.
std::vector<Place> lay_out(const Node& node, const GpuEntry& gpu, bool placed) {
  std::multimap<int, Slot> ordered;
  each_slot(node, gpu, [&](const Slot& slot) {
    ordered.emplace(placed && slot.slice != nullptr ? static_cast<int>(slot.slice->placement->start)
                                                    : -static_cast<int>(slot.size()),
                    slot);
  });
  std::vector<Place> places;
  unsigned next = 0;
  for (const auto& [key, slot] : ordered) {
    places.push_back({slot, placed && slot.slice != nullptr ? slot.slice->placement->start : next});
    next += slot.size();
  }
  return places;
}

json::object slot_json(const Call& call, const pools::Pool* pool, const Place& place, bool placed) {
  const Slot& slot = place.slot;
  const bool in_pool = slot.pool() == pool;
  const bool foreign = in_pool && slot.has_workload([&](const Workload& each) {
    return is_foreign(slot, pool, each, call.hub.pools.projects());
  });
  const char* use = in_pool && !foreign ? "in-use" : "outside";
  json::object result{{"gpu_instance", slot.slice != nullptr ? json::value(slot.slice->gpu_instance) : json::value()},
                      {"profile", text(slot.profile().empty() ? "GPU" : slot.profile())},
                      {"start", place.start},
                      {"size", slot.size()},
                      {"placed", placed},
                      {"in_pool", in_pool},
                      {"pool", text(shows(call.scope(), slot.pool()) ? slot.pool()->name : "")},
                      {"state", !slot.why_unavailable().empty() ? "unavailable"
                                : slot.in_use()                 ? use
                                                                : "idle"},
                      {"why", text(slot.why_unavailable())},
                      {"foreign", foreign}};
  json::array& workloads = result["workloads"].emplace_array();
  slot.each_known_workload([&](const Workload& workload) {
    if (call.scope().covers(slot.node.cluster, workload)) workloads.push_back(report::workload_json(workload));
  });
  return result;
}

json::object drawing_json(const Call& call, const pools::Pool* pool, const Node& node, const GpuEntry& gpu) {
  const bool placed = std::ranges::all_of(gpu.slices, [&](const Slice& slice) {
    return slice.placement && slice.placement->start < positions(gpu) &&
           slice.placement->size <= positions(gpu) - slice.placement->start;
  });
  const std::vector<Place> places = lay_out(node, gpu, placed);
  json::object result{
      {"index", report::number(gpu.id.index)},
      {"uuid", text(gpu.id.uuid)},
      {"model", text(gpu.model)},
      {"status", name(gpu.verdict.status)},
      {"mig", gpu.mig},
      {"positions", std::max(positions(gpu), places.empty() ? 0 : places.back().start + places.back().slot.size())}};
  result["slots"] = report::array_of(places, [&](const Place& place) { return slot_json(call, pool, place, placed); });
  return result;
}

json::object allocation_json(const Call& call, const pools::Pool* pool, const Node& node) {
  CountsByProfile profiles;
  json::array gpus;
  for (const GpuEntry& gpu : node.gpus) {
    bool has_slot = false;
    each_slot(node, gpu, [&](const Slot& slot) {
      if (slot.pool() == pool) profiles[slot.profile()].add(slot);
      has_slot |= slot.pool() == pool;
    });
    if (has_slot) gpus.push_back(drawing_json(call, pool, node, gpu));
  }
  json::object result{{"cluster", node.cluster},
                      {"name", node.name},
                      {"status", name(node.verdict.status)},
                      {"drained", node.drained()},
                      {"simulated", node.simulated}};
  result["profiles"] = profiles_json(profiles);
  result["gpus"] = std::move(gpus);
  return result;
}

}  // namespace

void routes::pool_nodes(const Call& call) {
  const pools::Pool* pool = pool_named(call).pool.get();
  const OffsetPage page(call);
  json::array items;
  size_t total = 0;
  for (const auto& [key, node] : call.hub.fleet.nodes()) {
    bool has_slot = false;
    each_slot(*node, [&](const Slot& slot) { has_slot |= slot.pool() == pool; });
    if (has_slot && page.has(total++)) items.push_back(allocation_json(call, pool, *node));
  }
  call.answer(page.answer("nodes", std::move(items), total));
}

}  // namespace gpuvigil::hub
