#include <fmt/core.h>

#include "hub/routes.hpp"
#include "report/model_json.hpp"

namespace gpuvigil::hub {
namespace {

json::object holding_json(const store::Holding& holding) {
  return {{"node", holding.node},
          {"uuid", report::text(holding.uuid)},
          {"index", report::number(holding.index)},
          {"gpu_instance", report::number(holding.gpu_instance)},
          {"began", report::time_json(holding.began)},
          {"ended", report::time_json(holding.ended)}};
}

}  // namespace

void routes::workloads(const Call& call) {
  store::WorkloadFilter filter{call.filter("running", "ended"), call.text("user"), call.text("account"),
                               call.text("namespace")};
  if (const std::string project = call.project(); !project.empty())
    filter.common.owners = auth::Scope({project}, call.hub.pools.projects()).owners();
  call.answer_from([filter](store::Database& database) { return store::list_workloads(database, filter); },
                   [](const Call& asked, std::vector<store::StoredWorkload> found) {
                     asked.answer(page_of("workloads", std::move(found), asked.limit(), [&](const auto& each) {
                       return workload_json(each, asked.hub.fleet, asked.hub.pools.projects(), asked.scope());
                     }));
                   });
}

void routes::workload(const Call& call) {
  const store::WorkloadFilter filter{{.id = call.id("workload"), .owners = call.scope().owners()}};
  call.answer_from(
      [filter](store::Database& database) {
        return std::pair(store::list_workloads(database, filter),
                         report::array_of(store::holdings_of(database, *filter.common.id), holding_json));
      },
      [](const Call& asked, auto found) {
        if (found.first.empty()) throw Refusal{404, fmt::format("there is no workload {}", asked.arguments.front())};
        json::object result =
            workload_json(found.first.front(), asked.hub.fleet, asked.hub.pools.projects(), asked.scope());
        result["gpus"] = std::move(found.second);
        asked.answer(std::move(result));
      });
}

}  // namespace gpuvigil::hub
