#pragma once

#include "store/workloads.hpp"

namespace gpuvigil::store {

struct FoundUser {
  std::string name;
  bool simulated = false;  // All of their jobs are.
};

// In each list whole matches come first, and then those that start with the text.
struct Found {
  std::vector<StoredWorkload> workloads;
  std::vector<FoundUser> users;
};

// Running workloads and their users that have `text` in their name, in any case, and ended workloads of just that name.
// A pod is also found as "NAMESPACE/NAME". `owners` are as in a Filter.
Found search(Database& database, const std::string& text, const std::optional<std::set<std::string>>& owners,
             size_t limit);

}  // namespace gpuvigil::store
