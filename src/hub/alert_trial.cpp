#include "hub/alert_trial.hpp"

#include <fmt/core.h>

#include "alerts/alerter.hpp"
#include "model/text.hpp"

namespace gpuvigil::hub {

namespace json = boost::json;

Result<void> try_routes(net::Loop& loop, const config::HubSettings& settings, const std::string& name, double unix_time,
                        std::function<void(json::object)> done) {
  std::vector<std::string> names;
  std::vector<alerts::Route> chosen;
  for (const alerts::Route& route : settings.alerts) {
    names.push_back(route.name);
    if (name.empty() || route.name == name) chosen.push_back(route);
  }
  if (names.empty()) return fail("the configuration has no route. Add an [[alerts]] table with a kind and a url");
  if (chosen.empty()) return fail(fmt::format("there is no route \"{}\". The routes are: {}", name, join(names, ", ")));
  struct Trial {
    json::array results;
    size_t left;
    std::function<void(json::object)> done;
  };
  const auto trial = std::make_shared<Trial>(json::array(chosen.size()), chosen.size(), std::move(done));
  for (size_t place = 0; place < chosen.size(); ++place) {
    alerts::send_test(loop, chosen[place], settings.public_url, unix_time,
                      [trial, place, route = chosen[place]](const Result<void>& sent) {
                        trial->results[place] =
                            json::object{{"name", route.name},
                                         {"kind", alerts::kind_names.at(static_cast<size_t>(route.kind))},
                                         {"delivered", sent.has_value()},
                                         {"problem", report::text(sent ? "" : sent.error().message)}};
                        if (--trial->left == 0) trial->done({{"schema", 1}, {"routes", trial->results}});
                      });
  }
  return {};
}

}  // namespace gpuvigil::hub
