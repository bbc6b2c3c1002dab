#include "hub/file_sd.hpp"

#include <fmt/core.h>
#include <re2/re2.h>
#include <yaml.h>

#include <map>
#include <memory>
#include <span>

#include "config/hub_settings.hpp"
#include "model/uplink.hpp"

namespace gpuvigil::hub {
namespace {

constexpr size_t most_targets = 100'000;
constexpr unsigned deepest_merge = 4;

struct Fault {
  size_t line;  // From 0.
  std::string message;
};

class Reader {
 public:
  explicit Reader(yaml_document_t& document) : document_(document) {}

  std::vector<ListedTarget> run() {
    if (const yaml_node_t* root = yaml_document_get_root_node(&document_)) {
      for (const int group : items(*root, R"(it must be a list of groups: [{"targets": ["gpu-01:9400"]}])"))
        read_group(node(group));
    }
    return std::move(targets_);
  }

 private:
  using Members = std::map<std::string, const yaml_node_t*>;

  const yaml_node_t& node(int index) const { return *yaml_document_get_node(&document_, index); }

  static std::string text(const yaml_node_t& value) {
    if (value.type != YAML_SCALAR_NODE) throw Fault{value.start_mark.line, "a name or an address must be one text"};
    std::string content(reinterpret_cast<const char*>(value.data.scalar.value), value.data.scalar.length);
    return value.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && (content == "null" || content == "~") ? "" : content;
  }

  static bool is_null(const yaml_node_t& value) { return value.type == YAML_SCALAR_NODE && text(value).empty(); }

  static std::span<const int> items(const yaml_node_t& list, const char* otherwise) {
    if (is_null(list)) return {};
    if (list.type != YAML_SEQUENCE_NODE) throw Fault{list.start_mark.line, otherwise};
    return {list.data.sequence.items.start, list.data.sequence.items.top};
  }

  Members members(const yaml_node_t& table, const char* otherwise, unsigned depth = 0) const {
    Members found;
    if (is_null(table)) return found;
    if (table.type != YAML_MAPPING_NODE) throw Fault{table.start_mark.line, otherwise};
    for (const yaml_node_pair_t& pair : std::span(table.data.mapping.pairs.start, table.data.mapping.pairs.top)) {
      const yaml_node_t& key = node(pair.key);
      if (!found.emplace(text(key), &node(pair.value)).second)
        throw Fault{key.start_mark.line, fmt::format("\"{}\" is given twice", text(key))};
    }
    // YAML's merge key. What is given first wins.
    const auto merge = found.extract("<<");
    if (!merge) return found;
    if (depth == deepest_merge) throw Fault{table.start_mark.line, "its merges with << go too deep"};
    const yaml_node_t& merged = *merge.mapped();
    if (merged.type != YAML_SEQUENCE_NODE) {
      found.merge(members(merged, otherwise, depth + 1));
      return found;
    }
    for (const int item : items(merged, otherwise)) found.merge(members(node(item), otherwise, depth + 1));
    return found;
  }

  void read_group(const yaml_node_t& group) {
    const Members parts = members(group, "each group must have \"targets\", and may have \"labels\"");
    for (const auto& [key, value] : parts) {
      if (key != "targets" && key != "labels")
        throw Fault{value->start_mark.line, fmt::format("unknown key \"{}\". The keys are: targets, labels", key)};
    }
    const Members labels =
        parts.contains("labels") ? members(*parts.at("labels"), "labels must be names with values") : Members();
    const auto label = [&](const char* name) { return labels.contains(name) ? text(*labels.at(name)) : ""; };
    const ListedTarget common{.cluster = label("cluster"), .node = label("node")};
    for (const auto& [name, fits] : {std::pair("cluster", &is_cluster_name), {"node", &is_node_name}}) {
      if (!label(name).empty() && !fits(label(name)))
        throw Fault{labels.at(name)->start_mark.line,
                    fmt::format("the labels cluster and node may have only {}, and {} is \"{}\"", name_rule, name,
                                label(name))};
    }
    if (!parts.contains("targets")) return;
    const std::string path = label("__metrics_path__");
    for (const int item : items(*parts.at("targets"), R"(targets must be a list: ["gpu-01:9400"])")) {
      if (is_null(node(item))) continue;
      const size_t line = node(item).start_mark.line;
      auto urls = config::parse_targets(text(node(item)) + (path.empty() || path[0] == '/' ? "" : "/") + path);
      if (!urls) throw Fault{line, urls.error().message};
      for (net::Url& url : *urls) {
        url.tls |= label("__scheme__") == "https";
        targets_.emplace_back(common).url = std::move(url);
      }
      if (targets_.size() > most_targets) throw Fault{line, "it lists more than 100,000 targets"};
    }
  }

  yaml_document_t& document_;
  std::vector<ListedTarget> targets_;
};

}  // namespace

Result<std::vector<ListedTarget>> parse_file_sd(std::string text, const std::string& source) {
  // JSON writes an emoji as two escapes that libyaml refuses. No text that counts here may have one.
  RE2::GlobalReplace(&text, R"(\\u[dD][89a-fA-F][[:xdigit:]]{2})", R"(\\ufffd)");
  yaml_parser_t parser;
  yaml_parser_initialize(&parser);
  const std::unique_ptr<yaml_parser_t, decltype(&yaml_parser_delete)> parsing(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  std::vector<ListedTarget> targets;
  try {
    while (true) {
      yaml_document_t document;
      if (yaml_parser_load(&parser, &document) == 0) {
        const auto lines = static_cast<size_t>(std::ranges::count(text.substr(0, parser.problem_offset), '\n'));
        throw Fault{parser.error == YAML_READER_ERROR ? lines : parser.problem_mark.line,
                    fmt::format("it is neither JSON nor YAML: {}", parser.problem != nullptr ? parser.problem : "")};
      }
      const std::unique_ptr<yaml_document_t, decltype(&yaml_document_delete)> loaded(&document, yaml_document_delete);
      if (yaml_document_get_root_node(&document) == nullptr) return targets;
      std::ranges::move(Reader(document).run(), std::back_inserter(targets));
    }
  } catch (const Fault& fault) {
    return fail(fmt::format("{}:{}: {}", source, fault.line + 1, fault.message));
  }
}

}  // namespace gpuvigil::hub
