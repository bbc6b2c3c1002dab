#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/hub_settings.hpp"
#include "hub/file_sd.hpp"
#include "net/tls.hpp"

namespace gpuvigil::hub {

// The exporters that the settings name, directly or through files. It reads the disk, so keep it off the loop.
class TargetList {
 public:
  struct Entry : ListedTarget {
    net::Tls tls;
  };

  struct Listing {
    std::map<std::string, Entry> targets;  // By URL, each with its cluster.
    std::vector<std::string> faults;       // Of files that cannot be used.
    std::vector<std::string> absent;       // Of names that match no file.
  };

  // Reads it a first time, when no file may be bad.
  static Result<TargetList> open(std::vector<config::ScrapeSource> sources, Listing& first);

  // A file that has turned bad, or a name that matches none any more, keeps the targets that it last had.
  Listing read();

 private:
  struct File {
    std::string text;
    std::vector<ListedTarget> targets;
  };

  File read_file(const std::string& path, Listing& listing);

  std::vector<std::pair<config::ScrapeSource, net::Tls>> sources_;
  // For each name, its paths, and in how many reads in a row each was missing.
  std::map<std::string, std::map<std::string, unsigned>> matched_;
  std::map<std::string, File> files_;
};

}  // namespace gpuvigil::hub
