// `gpuvigil check`, for an input that is pasted into the page or dropped on it.
#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include "config/config.hpp"
#include "hub/checker.hpp"
#include "hub/routes.hpp"
#include "os/spawn.hpp"

namespace gpuvigil::hub {
namespace {

constexpr size_t largest_result = size_t{32} << 20U;
constexpr size_t most_memory = size_t{512} << 20U;
constexpr size_t longest_name = 255;

struct Upload {
  std::string bytes;
  std::string name;
  std::string settings;
};

// The child knows its input only as this. The name is never passed to it, so it cannot be taken for a path or a flag.
void name_sources(json::value& value, const std::string& name) {
  if (json::array* items = value.if_array()) {
    for (json::value& item : *items) name_sources(item, name);
  } else if (json::object* members = value.if_object()) {
    for (auto& member : *members) {
      if (member.key() == "source" && member.value() == "standard input") member.value() = report::text(name);
      name_sources(member.value(), name);
    }
  }
}

net::Response judge(const Upload& upload, const std::stop_token& stop) {
  const auto give_up = [](std::string_view why) {
    return refusal_response({422, fmt::format("the hub could not check this input: {}. Send a part of it, or run "
                                              "gpuvigil check on it in a terminal",
                                              why)});
  };
  constexpr std::string_view self = "/proc/self/exe";
  const auto ran = os::run_command({std::string(self), "check", "--json", "--config", os::side_input_path, "-"},
                                   Checker::seconds_each,
                                   {.input = upload.bytes,
                                    .most_output = largest_result,
                                    .errors_apart = true,
                                    .side_input = upload.settings,
                                    .stop = stop,
                                    .most_memory = most_memory});
  if (!ran) {
    const std::string& why = ran.error().message;
    return give_up(why.starts_with(self) ? "the check" + why.substr(self.size()) : why);
  }
  boost::system::error_code error;
  json::value result = json::parse(ran->text, error);
  if (!result.is_object())
    return give_up(ran->status < 0 ? "a signal ended the check"
                                   : trim(std::string_view(ran->errors).substr(0, ran->errors.find('\n'))));
  name_sources(result, upload.name);
  return json_response(std::move(result.get_object()));
}

}  // namespace

void Checker::check(const Call& call) {
  if (worker_.backlog() >= most_inputs)
    throw Refusal{503, fmt::format("the hub has {} inputs to check already. Try again in a moment", most_inputs)};
  const std::string name = call.text("name");
  if (name.size() > longest_name) throw Refusal{400, fmt::format("name may have {} bytes", longest_name)};
  Upload upload{std::string(call.body), name.empty() ? "input" : name, config::as_toml(call.hub.rules)};
  worker_.ask([upload = std::move(upload), stop = stopping_.get_token()] { return judge(upload, stop); }, call.reply);
}

void routes::check(const Call& call, const Desk& desk) {
  if (call.body.empty())
    throw Refusal{400, "the body is empty. Send the output of nvidia-smi -q -x, a kernel log or a bug report as it is"};
  desk.checker.check(call);
}

}  // namespace gpuvigil::hub
