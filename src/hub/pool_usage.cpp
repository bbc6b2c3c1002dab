#include "hub/pool_usage.hpp"

#include <fmt/core.h>

#include <set>

namespace gpuvigil::hub {
namespace {

// Slots that a scheduler has handed out on a node, where nobody says which.
struct Unplaced {
  const pools::Inventory::Node* node;
  std::shared_ptr<const Workload> workload;
  std::string_view profile;
  unsigned count;
};

void add_unplaced(const Node& node, const pools::Inventory::Node& listed, std::vector<Unplaced>& all) {
  if (!node.scheduled) return;
  for (const scheduler::Allocation& allocation : node.scheduled->allocations) {
    const auto same = [&](const Workload& each) { return same_workload(each, allocation.workload); };
    if (std::ranges::any_of(node.gpus, [&](const GpuEntry& gpu) { return std::ranges::any_of(gpu.workloads, same); }))
      continue;
    for (const auto& [profile, count] : allocation.counts)
      all.push_back({&listed, {node.scheduled, &allocation.workload}, profile, count});
  }
}

// Each is taken to be in its own project's pools where there is room, so that a guess raises no flag, and on a GPU
// that is at work.
template <typename IsOwn>
void seat_guests(std::vector<Unplaced> all, const std::vector<Slot>& slots, pools::Inventory& inventory, IsOwn is_own) {
  for (const auto& [own, busy] : {std::pair(true, true), {true, false}, {false, true}, {false, false}}) {
    for (Unplaced& each : all) {
      for (size_t place = each.node->first; place < each.node->end && each.count > 0; ++place) {
        const Slot& slot = slots[place];
        if (slot.in_use() || (!each.profile.empty() && slot.profile() != each.profile) ||
            (own && !is_own(place, *each.workload)) || (busy && slot.idle(1).value_or(true)))
          continue;
        slot.seat().guest = each.workload;
        inventory.slots[place].in_use = true;
        --each.count;
      }
    }
  }
}

// "train-h100-80gb-hbm3".
std::string automatic_name(std::string_view cluster, std::string_view model) {
  std::string spaced = lower(model);
  std::ranges::replace_if(spaced, [](char c) { return !is_letter(c) && !is_digit(c); }, ' ');
  std::string name(cluster);
  for (const std::string_view word : words(spaced)) {
    if (word != "nvidia" && word != "tesla") name.append("-").append(word);
  }
  return name == cluster ? name + "-unknown" : name;
}

pools::Assignment assign_automatically(const pools::Inventory& inventory, const std::vector<Slot>& slots,
                                       std::vector<PoolPtr>& made) {
  pools::Assignment assignment;
  std::map<std::pair<std::string_view, std::string_view>, int> numbers;
  std::vector<pools::Pool> all;
  auto last = numbers.end();
  for (size_t place = 0; place < slots.size(); ++place) {
    const Node& node = slots[place].node;
    const std::pair<std::string_view, std::string_view> key(node.cluster, inventory.slots[place].model);
    if (last == numbers.end() || last->first != key)
      last = numbers.try_emplace(key, static_cast<int>(numbers.size())).first;
    if (all.size() < numbers.size()) {
      std::string name = automatic_name(key.first, key.second);
      if (std::ranges::count(all, name, &pools::Pool::name) > 0) name += fmt::format("-{}", all.size());
      all.push_back({name,
                     "",
                     {{.cluster = node.cluster, .model = std::string(key.second)}},
                     node.joined,
                     pools::Source::automatic});
    }
    all[last->second].created = std::min(all[last->second].created.value_or(0), node.joined);
    assignment.pool_of.push_back(last->second);
  }
  for (pools::Pool& pool : all) made.push_back(std::make_shared<const pools::Pool>(std::move(pool)));
  return assignment;
}

class Counter {
 public:
  Counter(Division& division, const auth::Projects& projects)
      : division_(division), projects_(projects), last_(division.pools.size()) {
    for (const PoolUsage& usage : division.pools) {
      if (projects.contains(usage.pool->project)) division.outside[usage.pool->project] = 0;
    }
  }

  void add(const Slot& slot, int number) {
    const pools::Pool* pool = number == pools::no_pool ? nullptr : division_.pools[number].pool.get();
    if (pool != nullptr) add(slot, division_.pools[number], last_[number]);
    if (!slot.in_use()) return;
    for (auto& [name, outside] : division_.outside) {
      if (pool != nullptr && pool->project == name) continue;
      const auth::Project& project = projects_.at(name);
      outside += slot.has_workload([&](const Workload& each) { return project.owns(slot.node.cluster, each); }) ? 1 : 0;
    }
  }

 private:
  struct Last {
    const Node* node = nullptr;
    const GpuEntry* gpu = nullptr;
    const GpuEntry* used = nullptr;
  };

  void add(const Slot& slot, PoolUsage& usage, Last& last) {
    usage.profiles[slot.profile()].add(slot);
    usage.simulated |= slot.node.simulated;
    usage.nodes += std::exchange(last.node, &slot.node) != &slot.node ? 1 : 0;
    usage.gpus += std::exchange(last.gpu, &slot.gpu) != &slot.gpu ? 1 : 0;
    if (slot.in_use() && slot.why_unavailable().empty())
      usage.gpus_in_use += std::exchange(last.used, &slot.gpu) != &slot.gpu ? 1 : 0;
    const auto foreign = [&](const Workload& each) { return is_foreign(slot, usage.pool.get(), each, projects_); };
    usage.foreign += slot.has_workload(foreign) ? 1 : 0;
  }

  Division& division_;
  const auth::Projects& projects_;
  std::vector<Last> last_;
};

}  // namespace

bool is_foreign(const Slot& slot, const pools::Pool* pool, const Workload& workload, const auth::Projects& projects) {
  const auto project = pool == nullptr ? projects.end() : projects.find(pool->project);
  const bool has_owner = !workload.account.empty() || !workload.name_space.empty();
  return has_owner && project != projects.end() && !project->second.owns(slot.node.cluster, workload);
}

Division divide(const Fleet& fleet, std::vector<PoolPtr> defined, const auth::Projects& projects, bool seat) {
  std::vector<Slot> slots;
  pools::Inventory inventory;
  slots.reserve(8 * fleet.nodes().size());
  inventory.slots.reserve(slots.capacity());
  inventory.nodes.reserve(fleet.nodes().size());
  std::vector<Unplaced> unplaced;
  for (const auto& [key, node] : fleet.nodes()) {
    const size_t first = slots.size();
    each_slot(*node, [&](const Slot& slot) {
      slot.seat().guest.reset();
      slots.push_back(slot);
      inventory.slots.push_back({&slot.gpu.id, slot.gpu.model,
                                 slot.slice != nullptr ? std::string_view(slot.profile()) : "",
                                 slot.why_unavailable().empty(), slot.in_use()});
    });
    inventory.nodes.push_back({node->cluster, node->name, node->scheduled.get(), first, slots.size()});
    add_unplaced(*node, inventory.nodes.back(), unplaced);
  }
  inventory.is_used_by = [&](size_t place, const std::string& name) {
    const auto project = projects.find(name);
    return project != projects.end() && slots[place].has_workload([&](const Workload& each) {
      return project->second.owns(slots[place].node.cluster, each);
    });
  };
  std::vector<const pools::Pool*> plain;
  for (const PoolPtr& pool : defined) plain.push_back(pool.get());
  pools::Assignment assignment =
      plain.empty() ? assign_automatically(inventory, slots, defined) : pools::assign(plain, inventory);
  if (!unplaced.empty()) {
    seat_guests(std::move(unplaced), slots, inventory, [&](size_t place, const Workload& workload) {
      const int number = assignment.pool_of[place];
      const auto project = number == pools::no_pool ? projects.end() : projects.find(defined[number]->project);
      return project != projects.end() && project->second.owns(slots[place].node.cluster, workload);
    });
    if (!plain.empty()) assignment = pools::assign(plain, inventory);
  }

  Division division;
  for (const PoolPtr& pool : defined) division.pools.push_back({pool});
  for (auto& problem : assignment.problems) division.pools[problem.pool].problems.push_back(std::move(problem));
  Counter counter(division, projects);
  const PoolPtr none;
  for (size_t place = 0; place < slots.size(); ++place) {
    const int number = assignment.pool_of[place];
    counter.add(slots[place], number);
    if (seat) slots[place].seat().pool = number == pools::no_pool ? none : defined[number];
  }
  return division;
}

}  // namespace gpuvigil::hub
