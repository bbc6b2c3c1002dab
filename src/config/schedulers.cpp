#include "config/toml_readers.hpp"

namespace gpuvigil::config {
namespace {

using scheduler::Source;

Reader label_keys(std::vector<std::string>& into) {
  return each([&into](const toml::key& key, const toml::node& value) {
    const auto parts = split(into.emplace_back(text_of(key, value)), '/');
    const auto plain = [](std::string_view part) { return is_node_name(part) && !part.contains(':'); };
    if (parts.size() > 2 || !std::ranges::all_of(parts, plain) || into.back().contains(' '))
      reject(value.source(), fmt::format("{} takes the keys of pods' labels with no value, such as "
                                         "[\"example.org/run\"]",
                                         key.str()));
  });
}

Source read_source(const toml::table& table, Source::Kind kind, const std::string& place) {
  Source source{.kind = kind};
  Keys keys{{"cluster", text(source.cluster)},
            {"period_seconds", number(source.period_seconds, 1, 3600)},
            {"stale_seconds", number(source.stale_seconds, 3, 86400)}};
  if (kind == Source::Kind::slurm) {
    const auto nvml_order = [&](const toml::key& /*key*/, const toml::node& value) {
      if (!value.is_boolean()) reject(value.source(), "nvml_order must be true or false, without quotes");
      source.nvml_order = value.value_or(false);
    };
    keys.insert(
        keys.end(),
        {{"programs", text(source.programs)}, {"slurm_conf", text(source.slurm_conf)}, {"nvml_order", nvml_order}});
  } else {
    keys.insert(keys.end(), {{"url", url(source.url)},
                             {"token_file", text(source.token_file)},
                             {"ca_file", text(source.ca_file)},
                             {"job_labels", label_keys(source.job_labels)}});
  }
  read_table(table, place, keys);
  name_of(table.source(), source.cluster, "a cluster");
  const double shortest = 3 * source.period_seconds;
  if (!table.contains("stale_seconds")) source.stale_seconds = std::max(source.stale_seconds, shortest);
  if (source.stale_seconds < shortest)
    reject(table.source(), fmt::format("stale_seconds must be at least three times period_seconds, which is {}",
                                       source.period_seconds));
  if (source.url && !source.url->tls && !source.url->is_loopback() && !source.token_file.empty())
    reject(table.source(), "the token would cross the network unencrypted. Write the url as https://HOST:PORT");
  return source;
}

}  // namespace

void read_schedulers(const toml::key& key, const toml::node& value, std::vector<Source>& sources) {
  const std::string place = fmt::format("[[{}]]", key.str());
  if (!value.is_array_of_tables()) reject(key.source(), fmt::format("write each as {}, in double brackets", place));
  for (const toml::node& item : *value.as_array()) {
    Source source =
        read_source(*item.as_table(), key == "slurm" ? Source::Kind::slurm : Source::Kind::kubernetes, place);
    const auto same = [&](const Source& each) { return each.kind == source.kind && each.cluster == source.cluster; };
    if (std::ranges::any_of(sources, same))
      reject(item.source(),
             fmt::format("two of {} are for the cluster {}. Give each its own cluster", place, source.cluster));
    sources.push_back(std::move(source));
  }
}

}  // namespace gpuvigil::config
