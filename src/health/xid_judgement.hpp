#pragma once

#include <string>
#include <vector>

#include "health/settings.hpp"

namespace gpuvigil::health {

struct XidJudgement {
  Response response;
  std::string what;  // Follows a GPU's label.
  std::vector<std::string> notes;
};

// What one kind of Xid line means, from its code, its detail and the configuration.
XidJudgement judge_xid(const EventKey& key, const Settings& settings);

}  // namespace gpuvigil::health
