#include "model/gpu_models.hpp"

#include <array>

namespace gpuvigil {
namespace {

struct Row {
  std::string_view name_part;
  ModelTraits traits;
};

// The first match wins.
constexpr std::array models{
    Row{"GB10", {.pcie_misleads = true, .shares_memory = true}},
    Row{"GH200", {.pcie_misleads = true, .shares_memory = true}},
    Row{"GeForce", {.consumer = true}},
    Row{"Laptop", {.consumer = true}},
    Row{"TITAN", {.consumer = true}},
    Row{"GB200", {.wired_nvlink = true, .shares_memory = true}},
    Row{"GB300", {.wired_nvlink = true, .shares_memory = true}},
    Row{"PCIe", {}},
    Row{"NVL", {}},
    Row{"SXM", {.wired_nvlink = true}},
    Row{"H100", {.wired_nvlink = true}},
    Row{"H800", {.wired_nvlink = true}},
    Row{"H20", {.wired_nvlink = true}},
    Row{"B200", {.wired_nvlink = true}},
    Row{"B300", {.wired_nvlink = true}},
};

}  // namespace

ModelTraits traits_of(std::string_view model) {
  for (const Row& row : models) {
    if (model.contains(row.name_part)) return row.traits;
  }
  return {};
}

}  // namespace gpuvigil
