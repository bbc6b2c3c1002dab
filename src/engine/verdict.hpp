#pragma once

#include <vector>

#include "model/finding.hpp"
#include "model/input_problem.hpp"
#include "model/observation.hpp"

namespace gpuvigil::engine {

struct Verdict {
  Status status = Status::ok;
  Action action = Action::none;
};

struct NodeReport {
  Observation node;
  std::vector<Finding> findings;  // Active ones first, worst first. Each `gpu` is the id of one of the node's GPUs.
  std::vector<NotChecked> not_checked;
};

struct Report {
  std::vector<NodeReport> nodes;
  std::vector<InputProblem> problems;
};

// What a finding alone would make the status.
Status status_of(const Finding& finding);

// From a node's findings.
Verdict verdict_of(const std::vector<Finding>& findings, const Gpu& gpu);
Verdict verdict_of(const std::vector<Finding>& findings, const Observation& node);

inline Verdict verdict_of(const NodeReport& report, const Gpu& gpu) { return verdict_of(report.findings, gpu); }
inline Verdict verdict_of(const NodeReport& report) { return verdict_of(report.findings, report.node); }

// With no node, or an input that could not be used, it is at best `unknown`.
Status status_of(const Report& report);

}  // namespace gpuvigil::engine
