#include "scheduler/feed.hpp"

namespace gpuvigil::scheduler {

void Feed::list(const std::string& name, std::string host, NodeView view) {
  Listing& known = nodes_[name];
  if (!known.view || known.host != host) ++roster_;
  known.host = std::move(host);
  if (!known.view || *known.view != view) known.view = std::make_shared<const NodeView>(std::move(view));
}

}  // namespace gpuvigil::scheduler
