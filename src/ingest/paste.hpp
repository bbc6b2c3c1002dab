#pragma once

#include <optional>
#include <string>
#include <string_view>

// What terminals, mail and parallel shells put around a tool's output.
namespace gpuvigil::ingest {

// Drops colour codes, other controls but tabs, and Markdown's backslashes, and makes Unicode spaces plain. The result
// is `text` itself where there is nothing to do, and otherwise lives in `storage`.
std::string_view clean_line(std::string_view text, std::string& storage);

// Drops the "> " of quoted mail, at any depth.
std::string_view strip_quoting(std::string_view text);

// Drops what people and tools put at a line's ends: code marks, a pointing "<-- here", a CI system's time.
std::string_view strip_markup(std::string_view text);

// The host in the "host: " of pdsh and clush, if the line starts with one.
std::optional<std::string_view> host_prefix(std::string_view text);

struct Prompt {
  std::string host;  // Where the command ran: the target of ssh, or else the prompt's own. Empty for a bare "$".
  std::string command;
};

std::optional<Prompt> parse_prompt(std::string_view text);

// The host in Ansible's "host | CHANGED | rc=0 >>".
std::optional<std::string> ansible_host(std::string_view text);

// The hosts that dshbak and clush -b print between two rules: "gpu[01-04] (4)" gives "gpu[01-04]".
std::optional<std::string> banner_hosts(std::string_view text);
bool is_banner_rule(std::string_view text);

}  // namespace gpuvigil::ingest
