#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/finding.hpp"

namespace gpuvigil::auth {

// [projects.NAME] in the configuration.
struct Project {
  std::vector<std::string> accounts;
  std::vector<std::string> namespaces;
  std::vector<std::string> clusters;  // None for all.

  bool owns(const std::string& cluster, const Workload& workload) const;
};

using Projects = std::map<std::string, Project>;

// What a token may see: everything, or what concerns some projects' workloads.
class Scope {
 public:
  Scope() = default;

  // With no name it is everything. A name that is not defined adds nothing.
  Scope(const std::vector<std::string>& names, const Projects& projects);

  bool whole() const { return !owners_; }
  const std::optional<std::set<std::string>>& owners() const { return owners_; }

  bool has_project(const std::string& name) const { return whole() || projects_.contains(name); }

  bool covers(const std::string& cluster, const Workload& workload) const;

  // One of them, or any at all where it is whole.
  bool covers_any(const std::string& cluster, const std::vector<Workload>& workloads) const;

  // These take away other projects' workloads and, unless all were its own, all text that could name them.
  void redact(const std::string& cluster, Finding& finding) const;
  void redact(const std::string& cluster, Gpu& gpu) const;

 private:
  bool drop_others(const std::string& cluster, std::vector<Workload>& workloads) const;

  std::optional<std::set<std::string>> owners_;
  std::set<std::string> projects_;
};

}  // namespace gpuvigil::auth
