#pragma once

#include <string>
#include <string_view>

// Writes Prometheus's text format.
namespace gpuvigil::prometheus {

inline constexpr std::string_view content_type = "text/plain; version=0.0.4; charset=utf-8";

// `,name="value"`. The value may hold any bytes, and comes out as valid, escaped UTF-8.
std::string label_pair(std::string_view name, std::string_view value);

// One metric family. Its HELP and TYPE lines are written with its first sample.
class Family {
 public:
  Family(std::string& out, std::string_view name, std::string_view type, std::string_view help)
      : out_(out), name_(name), type_(type), help_(help) {}

  // The labels are results of label_pair, joined. A whole number is written as one, unless it has `decimals`.
  void add(std::string_view labels, std::string_view more_labels, double value, bool decimals = false);
  void add(std::string_view labels, double value) { add(labels, "", value); }

 private:
  std::string& out_;
  std::string_view name_;
  std::string_view type_;
  std::string_view help_;
  bool begun_ = false;
};

}  // namespace gpuvigil::prometheus
