#include "pools/assignment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "model/text.hpp"
#include "slurm/hostlist.hpp"

namespace gpuvigil::pools {
namespace {

using Node = Inventory::Node;
using Slot = Inventory::Slot;

// Past these, a count that an exchange could fill is told as an overlap.
constexpr size_t most_steps_of_exchange = 20'000'000;

bool is_named(const GpuId& gpu, const std::string& name) {
  const auto index = to_integer<unsigned>(name);
  return index ? gpu.index == index : gpu.pci && gpu.pci == parse_pci(name);
}

bool takes(const Selector& selector, const Node& node) {
  if (!selector.cluster.empty() && selector.cluster != node.cluster) return false;
  if (node.view == nullptr) return selector.labels.empty() && selector.partition.empty();
  return std::ranges::includes(node.view->labels, selector.labels) &&
         (selector.partition.empty() || std::ranges::count(node.view->partitions, selector.partition) > 0);
}

// One selector of one pool, and what it has found.
struct Claim {
  int pool = no_pool;
  const Selector* selector = nullptr;
  std::vector<size_t> slots;        // All that it could take.
  std::string bare;                 // A host list of the nodes that it names, and that have none of them.
  std::vector<std::string> absent;  // GPUs that it names, and that their nodes lack.
  std::unordered_map<const GpuId*, unsigned> taken_of;
  unsigned taken = 0;
};

class Assigner {
 public:
  Assigner(std::span<const Pool* const> pools, const Inventory& inventory) : pools_(pools), inventory_(inventory) {
    result_.pool_of.assign(inventory.slots.size(), no_pool);
    counted_by_.resize(inventory.slots.size());
  }

  Assignment run() {
    std::vector<Claim> claims;
    for (size_t pool = 0; pool < pools_.size(); ++pool) {
      for (const Selector& selector : pools_[pool]->select)
        search(claims.emplace_back(static_cast<int>(pool), &selector));
    }
    for (Claim& claim : claims) {
      if (!claim.selector->counted()) take_all(claim);
    }
    // One with few to choose from goes first, so that a wide one does not take just those.
    std::vector<Claim*> counting;
    for (Claim& claim : claims) {
      if (claim.selector->counted()) counting.push_back(&claim);
    }
    std::ranges::stable_sort(counting, {}, [](const Claim* claim) { return claim->slots.size(); });
    take_counts(counting);
    for (Claim* claim : counting) {
      const size_t reach = reach_and_wish(*claim).first;
      for (bool gained = true; gained && claim->taken < reach;) {
        std::set<const Claim*> asked{claim};
        gained = gain_one(*claim, asked);
      }
    }
    for (const Claim& claim : claims) judge(claim);
    return std::move(result_);
  }

 private:
  void search(Claim& claim) {
    const Selector& selector = *claim.selector;
    if (selector.nodes.empty()) {
      for (const Node& node : inventory_.nodes) search(claim, node);
      return;
    }
    if (by_name_.empty()) {
      for (const Node& node : inventory_.nodes) by_name_.emplace(node.name, &node);
    }
    const std::vector<std::string> names = slurm::expand_hostlist(selector.nodes);
    std::vector<std::string> bare;
    for (const std::string& name : std::set(names.begin(), names.end())) {
      const size_t before = claim.slots.size();
      bool known = false;
      for (auto [at, end] = by_name_.equal_range(name); at != end; ++at) {
        known |= selector.cluster.empty() || selector.cluster == at->second->cluster;
        search(claim, *at->second);
      }
      const bool narrowed_by_node = !selector.labels.empty() || !selector.partition.empty() || !selector.model.empty();
      if (claim.slots.size() == before && (!known || !narrowed_by_node)) bare.push_back(name);
    }
    claim.bare = slurm::fold_hostlist(bare);
    std::ranges::sort(claim.slots);
  }

  void search(Claim& claim, const Node& node) {
    const Selector& selector = *claim.selector;
    if (!takes(selector, node)) return;
    const size_t before = claim.slots.size();
    for (size_t place = node.first; place < node.end; ++place) {
      const Slot& slot = inventory_.slots[place];
      const auto names_it = [&](const std::string& name) { return is_named(*slot.gpu, name); };
      if ((selector.profile.empty() ||
           equal_ignoring_case(selector.profile, slot.profile.empty() ? whole_profile : slot.profile)) &&
          (selector.gpus.empty() || std::ranges::any_of(selector.gpus, names_it)) && is_model(slot.model, selector))
        claim.slots.push_back(place);
    }
    if (selector.nodes.empty() || claim.slots.size() == before) return;
    for (const std::string& name : selector.gpus) {
      const auto has_it = [&](size_t place) { return is_named(*inventory_.slots[place].gpu, name); };
      if (std::ranges::none_of(std::span(claim.slots).subspan(before), has_it))
        claim.absent.push_back(fmt::format("GPU {} of {}", name, node.name));
    }
  }

  // Neighbours mostly have one model.
  bool is_model(std::string_view model, const Selector& selector) {
    if (selector.model.empty()) return true;
    if (last_selector_ != &selector || last_model_ != model)
      last_verdict_ = contains_ignoring_case(model, selector.model);
    last_selector_ = &selector;
    last_model_ = model;
    return last_verdict_;
  }

  void take_all(Claim& claim) {
    for (const size_t slot : claim.slots) {
      if (result_.pool_of[slot] == no_pool) result_.pool_of[slot] = claim.pool;
      claim.taken += result_.pool_of[slot] == claim.pool ? 1 : 0;
    }
  }

  bool has_room(Claim& claim, size_t slot) const {
    return !claim.selector->per_gpu || claim.taken_of[inventory_.slots[slot].gpu] < claim.selector->per_gpu;
  }

  // From whichever count has it.
  void give(size_t slot, Claim* to) {
    const GpuId* gpu = inventory_.slots[slot].gpu;
    if (Claim* from = std::exchange(counted_by_[slot], to)) {
      --from->taken;
      if (from->selector->per_gpu) --from->taken_of[gpu];
    }
    ++to->taken;
    if (to->selector->per_gpu) ++to->taken_of[gpu];
    result_.pool_of[slot] = to->pool;
  }

  // Takes a free slot, or one of a count that can gain another in its place, as in a bipartite matching.
  bool gain_one(Claim& claim, std::set<const Claim*>& asked) {
    steps_ += claim.slots.size();
    if (steps_ > most_steps_of_exchange) return false;
    for (const size_t slot : claim.slots) {
      if (result_.pool_of[slot] != no_pool || !has_room(claim, slot)) continue;
      give(slot, &claim);
      return true;
    }
    for (const bool in_use : {false, true}) {
      for (const size_t slot : claim.slots) {
        Claim* holder = counted_by_[slot];
        if (holder == nullptr || inventory_.slots[slot].in_use != in_use || !has_room(claim, slot) ||
            !asked.insert(holder).second)
          continue;
        give(slot, &claim);
        if (gain_one(*holder, asked)) return true;
        give(slot, holder);
      }
    }
    return false;
  }

  void take_counts(const std::vector<Claim*>& claims) {
    const auto round = [&](const auto& suits) {
      for (Claim* claim : claims) {
        for (const size_t slot : claim->slots) {
          if (claim->taken == claim->selector->count) break;
          if (result_.pool_of[slot] == no_pool && suits(*claim, slot) && has_room(*claim, slot)) give(slot, claim);
        }
      }
    };
    round([&](const Claim& claim, size_t slot) {
      return inventory_.slots[slot].in_use && inventory_.is_used_by(slot, pools_[claim.pool]->project);
    });
    round([&](const Claim&, size_t slot) { return inventory_.slots[slot].usable && !inventory_.slots[slot].in_use; });
    round([](const Claim&, size_t) { return true; });
  }

  // How many it would get with no other pool, and how many it asks for.
  std::pair<size_t, size_t> reach_and_wish(const Claim& claim) const {
    const Selector& selector = *claim.selector;
    size_t reach = claim.slots.size();
    size_t wish = reach;
    if (selector.per_gpu) {
      std::unordered_map<const GpuId*, unsigned> slots_of;
      for (const size_t slot : claim.slots) ++slots_of[inventory_.slots[slot].gpu];
      reach = 0;
      // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): a sum has no order.
      for (const auto& [gpu, slots] : slots_of) reach += std::min(slots, *selector.per_gpu);
      wish = slots_of.size() * *selector.per_gpu;
    }
    return selector.count ? std::pair<size_t, size_t>(std::min<size_t>(reach, *selector.count), *selector.count)
                          : std::pair(reach, wish);
  }

  std::string place_of(size_t place) const {
    const Node& node = *std::ranges::upper_bound(inventory_.nodes, place, {}, &Node::end);
    const Slot& slot = inventory_.slots[place];
    return fmt::format("{}{} of {} in {}", slot.profile.empty() ? "" : fmt::format("a {} slice of ", slot.profile),
                       label(*slot.gpu), node.name, node.cluster);
  }

  void judge(const Claim& claim) {
    const Selector& selector = *claim.selector;
    const auto fall_short = [&](const std::string& why) {
      result_.problems.push_back(
          {claim.pool, no_pool, fmt::format("It falls short of {}: {}", describe(selector), why)});
    };
    const auto [reach, wish] = reach_and_wish(claim);
    if (claim.taken < reach) {
      std::set<int> others;
      for (const size_t slot : claim.slots) {
        const int other = result_.pool_of[slot];
        if (other != no_pool && other != claim.pool && others.insert(other).second)
          result_.problems.push_back(
              {claim.pool, other,
               fmt::format("It overlaps the pool {}, which has {}", pools_[other]->name, place_of(slot))});
      }
      if (others.empty()) fall_short(fmt::format("its other parts leave only {}", claim.taken));
    }
    const bool needs_view = !selector.labels.empty() || !selector.partition.empty();
    if (claim.slots.empty() && needs_view && std::ranges::none_of(inventory_.nodes, &Node::view))
      return fall_short("labels and partitions are known only where the hub reads the scheduler");
    if (claim.slots.empty() && claim.bare.empty()) return fall_short("the hub knows no such slot");
    if (!claim.bare.empty() && (!selector.count || reach < wish))
      return fall_short("the hub knows no such slot on " + claim.bare);
    if (reach < wish) return fall_short(fmt::format("there are only {} of {}", reach, wish));
    if (!claim.absent.empty() && !selector.count)
      fall_short(fmt::format("there is no such slot on {}{}", claim.absent.front(),
                             claim.absent.size() > 1 ? fmt::format(", and {} more", claim.absent.size() - 1) : ""));
  }

  std::span<const Pool* const> pools_;
  const Inventory& inventory_;
  Assignment result_;
  std::vector<Claim*> counted_by_;
  size_t steps_ = 0;
  std::unordered_multimap<std::string_view, const Node*> by_name_;
  const Selector* last_selector_ = nullptr;
  std::string_view last_model_;
  bool last_verdict_ = false;
};

}  // namespace

Assignment assign(std::span<const Pool* const> pools, const Inventory& inventory) {
  return Assigner(pools, inventory).run();
}

}  // namespace gpuvigil::pools
