#pragma once

#include <boost/json/value.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/view.hpp"

// The little that is kept of the API's objects. A member that is absent or of another type counts as empty.
namespace gpuvigil::kubernetes {

namespace json = boost::json;

// By a JSON pointer, such as "/metadata/name".
std::string text_at(const json::value& object, std::string_view pointer);

struct ApiNode {
  std::string host;
  scheduler::NodeView view;  // With no pods.
  bool hands_out_gpus = false;
  bool shared = false;  // Its nvidia.com/gpu are time slices, or MPS.
  std::string profile;  // What its nvidia.com/gpu are under the single MIG strategy.

  bool operator==(const ApiNode&) const = default;
};

struct ApiPod {
  Workload workload;
  std::map<std::string, unsigned> requests;  // By the resource's name.
  bool claims = false;                       // It has dynamic resources, which may be GPUs.

  bool operator==(const ApiPod&) const = default;
};

ApiNode parse_node(const json::value& node);

// None unless it is on a node, has not ended, and may have GPUs. The first of `job_labels` that it has names its group.
std::optional<ApiPod> parse_pod(const json::value& pod, const std::vector<std::string>& job_labels = {});

scheduler::NodeView view_of(const ApiNode& node, const std::vector<const ApiPod*>& pods);

}  // namespace gpuvigil::kubernetes
