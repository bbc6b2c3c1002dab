#include "report/check_report.hpp"
#include "report/model_json.hpp"

namespace gpuvigil::report {
namespace {

json::object node_json(const engine::NodeReport& report) {
  const engine::Verdict verdict = verdict_of(report);
  return {{"name", text(report.node.name)},
          {"driver", text(report.node.driver)},
          {"status", name(verdict.status)},
          {"action", name(verdict.action)},
          {"gpus", array_of(report.node.gpus, [&](const Gpu& gpu) { return gpu_json(gpu, verdict_of(report, gpu)); })},
          {"findings", array_of(report.findings, finding_json)},
          {"not_checked", array_of(report.not_checked, gap_json)}};
}

json::object problem_json(const InputProblem& problem) {
  return {{"source", text(problem.source)},
          {"line", line_number(problem.line)},
          {"message", text(problem.message)},
          {"unusable", problem.unusable()}};
}

}  // namespace

std::string as_json(const engine::Report& report) {
  const json::object result{{"schema", 1},
                            {"status", name(status_of(report))},
                            {"nodes", array_of(report.nodes, node_json)},
                            {"input_problems", array_of(report.problems, problem_json)}};
  return json::serialize(result) + '\n';
}

}  // namespace gpuvigil::report
