#include "support/check.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "cli/saved_input.hpp"
#include "config/config.hpp"
#include "model/text.hpp"

namespace gpuvigil::test {

const engine::NodeReport& Checked::only() const {
  if (nodes.size() != 1) throw std::runtime_error("expected one node:\n" + node_list() + "\n" + problem_list());
  return nodes.front();
}

std::string Checked::findings() const {
  std::vector<std::string> lines;
  if (nodes.empty()) return "no node";
  for (const engine::NodeReport& node : nodes) {
    for (const Finding& found : node.findings) {
      lines.push_back(fmt::format("{} {}/{} {} {}{}", found.gpu ? label(*found.gpu) : "node", found.rule, found.code,
                                  name(found.severity), name(found.action), found.active ? "" : " history"));
    }
  }
  return join(lines, "\n");
}

std::string Checked::node_list() const {
  std::vector<std::string> lines;
  for (const engine::NodeReport& node : nodes) {
    const std::string& full = node.node.name;
    lines.push_back(fmt::format("{}: {}, {}", full.substr(full.rfind('/') + 1), counted(node.node.gpus.size(), "GPU"),
                                name(verdict_of(node).status)));
  }
  return join(lines, "\n");
}

std::string Checked::problem_list() const {
  std::vector<std::string> lines;
  for (const InputProblem& problem : problems) lines.push_back(fmt::format("{}: {}", problem.line, problem.message));
  return join(lines, "\n");
}

std::string Checked::everything() const {
  std::string text = findings();
  for (const engine::NodeReport& node : nodes) {
    text += "\ndriver " + node.node.driver;
    for (const Gpu& each : node.node.gpus) {
      text += fmt::format("\n{} {} {} {} instances, {} links", label(each.id), each.id.uuid, each.model,
                          each.mig_instances.size(), each.nvlinks.size());
      for (const auto& [field, reading] : each.readings) {
        text += fmt::format("\n  {} {}", info(field).name,
                            reading.value ? format_value(field, *reading.value) : name(reading.missing));
      }
      for (const Process& process : each.processes)
        text += fmt::format("\n  {} {}", process.pid.value_or(0), process.name);
    }
  }
  return text;
}

Checked check_paths(const std::vector<std::string>& paths, std::string_view toml, const ingest::Limits& limits) {
  return {cli::check_saved(paths, config::parse(toml, "test.toml").value().health, !toml.empty(), limits)};
}

Checked check(std::string_view text, std::string_view toml) {
  return check_paths({Scratch().write("input", text)}, toml);
}

std::string xid_line(double uptime, std::string_view bus, std::string_view rest) {
  return fmt::format("[{:12.6f}] NVRM: Xid (PCI:0000:{}:00): {}\n", uptime, bus, rest);
}

}  // namespace gpuvigil::test
