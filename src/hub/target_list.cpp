#include "hub/target_list.hpp"

#include <fmt/core.h>
#include <glob.h>

#include "model/text.hpp"
#include "os/text_stream.hpp"

namespace gpuvigil::hub {
namespace {

// Editors and generators take a file away for a moment.
constexpr unsigned most_misses = 12;

std::vector<std::string> matching(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

}  // namespace

Result<TargetList> TargetList::open(std::vector<config::ScrapeSource> sources, Listing& first) {
  TargetList list;
  for (config::ScrapeSource& source : sources) {
    auto tls = net::client_tls(source.ca_file);
    if (!tls) return std::unexpected(tls.error());
    list.sources_.emplace_back(std::move(source), std::move(*tls));
  }
  first = list.read();
  if (!first.faults.empty()) return fail(first.faults.front());
  return list;
}

TargetList::File TargetList::read_file(const std::string& path, Listing& listing) {
  File known = files_[path];
  auto text = os::read_text(path, 32);
  if (text && !text->empty() && *text == known.text) return known;
  auto targets = text ? parse_file_sd(*text, path) : fail(fmt::format("{}: {}", path, text.error().message));
  // One that is being rewritten in place is empty for a moment.
  if (targets && trim(*text).empty()) targets = fail(path + ": it is empty. Write [] for no targets");
  if (targets) return {std::move(*text), std::move(*targets)};
  listing.faults.push_back(targets.error().message);
  return known;
}

TargetList::Listing TargetList::read() {
  Listing listing;
  std::map<std::string, File> files;
  for (const auto& entry : sources_) {
    const auto add = [&](ListedTarget target) {
      if (target.cluster.empty()) target.cluster = entry.first.cluster;
      std::string url = target.url.origin() + target.url.target;
      listing.targets.emplace(std::move(url), Entry{std::move(target), entry.second});
    };
    for (const net::Url& url : entry.first.targets) add({url});
    for (const std::string& pattern : entry.first.files) {
      const std::vector<std::string> paths = matching(pattern);
      if (paths.empty()) listing.absent.push_back(pattern + ": there is no such file of targets");
      auto& matched = matched_[pattern];
      for (auto& [path, misses] : matched) ++misses;
      for (const std::string& path : paths) matched[path] = 0;
      if (!paths.empty()) std::erase_if(matched, [](const auto& each) { return each.second > most_misses; });
      for (const auto& [path, misses] : matched) {
        const bool absent = misses > 0;
        for (const ListedTarget& target : (files[path] = absent ? files_[path] : read_file(path, listing)).targets)
          add(target);
      }
    }
  }
  files_ = std::move(files);
  return listing;
}

}  // namespace gpuvigil::hub
