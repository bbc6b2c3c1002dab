#include "ingest/paste.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "model/text.hpp"

namespace gpuvigil::ingest {
namespace {

bool is_plain(char c) { return (c >= ' ' && c < '\x7F') || c == '\t'; }

// The length of the escape sequence that `text` starts with.
size_t escape_size(std::string_view text) {
  if (text.size() < 2) return 1;
  if (text[1] == ']') return std::min(text.find_first_of("\a\\", 2), text.size() - 1) + 1;  // A window title.
  if (text[1] == '(' || text[1] == ')') return std::min<size_t>(3, text.size());
  if (text[1] != '[') return 1;
  size_t end = 2;
  while (end < text.size() && text[end] >= ' ' && text[end] < '@') ++end;
  return std::min(end + 1, text.size());
}

struct Replacement {
  std::string_view from;
  std::string_view to;
};

constexpr std::array replacements{
    Replacement{"\u00A0", " "}, Replacement{"\u2002", " "}, Replacement{"\u2003", " "},   Replacement{"\u2007", " "},
    Replacement{"\u2009", " "}, Replacement{"\u202F", " "}, Replacement{"\u3000", " "},   Replacement{"\u200B", ""},
    Replacement{"\uFEFF", ""},  Replacement{"\u2212", "-"}, Replacement{"\u2026", "..."},
};

// Words that start lines of logs and prose in the same way as a host name.
constexpr std::array<std::string_view, 22> not_hosts{
    "kernel", "dmesg", "error",   "warning", "note", "info", "debug",    "uname",   "stdout",     "stderr", "output",
    "log",    "logs",  "message", "msg",     "bash", "sudo", "pcieport", "systemd", "journalctl", "syslog", "example"};

std::string ssh_target(std::string_view command) {
  const auto arguments = words(command);
  if (arguments.empty() || arguments.front() != "ssh") return {};
  for (size_t i = 1; i + 1 < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (!argument.starts_with('-')) return std::string(argument.substr(argument.find('@') + 1, 253));
    if (argument.size() == 2 && std::string_view("bcDEeFIiJLlmOopRSWw").contains(argument[1])) ++i;
  }
  return {};
}

}  // namespace

std::string_view clean_line(std::string_view text, std::string& storage) {
  // No early exit, so that it becomes vector compares.
  uint8_t special = 0;
  for (const char c : text) special |= static_cast<uint8_t>(static_cast<uint8_t>(c - ' ') >= 0x7F - ' ');
  if (special == 0) return text;
  storage.clear();
  while (!text.empty()) {
    const bool ascii = static_cast<unsigned char>(text.front()) < 0x80;
    const auto* match =
        ascii ? replacements.end()
              : std::ranges::find_if(replacements, [&](const Replacement& row) { return text.starts_with(row.from); });
    size_t used = 1;
    if (match != replacements.end()) {
      storage += match->to;
      used = match->from.size();
    } else if (text.front() == '\x1B') {
      used = escape_size(text);
    } else if (!ascii || is_plain(text.front())) {
      storage += text.front();
    }
    text.remove_prefix(used);
  }
  return storage;
}

std::string_view strip_quoting(std::string_view text) {
  while (true) {
    const size_t mark = text.find_first_not_of(' ');
    if (mark == std::string_view::npos || text[mark] != '>') return text;
    text.remove_prefix(mark + 1);
    if (text.starts_with(' ')) text.remove_prefix(1);
  }
}

std::optional<std::string_view> host_prefix(std::string_view text) {
  const auto in_name = [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '.' || c == '_'; };
  const std::string_view name(text.begin(), std::ranges::find_if_not(text, in_name));
  const std::string_view rest = text.substr(name.size());
  if (name.size() < 2 || name.size() > 253 || (rest != ":" && !rest.starts_with(": "))) return std::nullopt;
  if (name.starts_with("nvidia") || name.starts_with('-') || std::ranges::find(not_hosts, name) != not_hosts.end())
    return std::nullopt;
  // "Subject:" and "WARNING:" are no hosts, and "0:" is a rank or a line number.
  const bool numbered = std::ranges::any_of(name, is_digit) && !std::ranges::all_of(name, is_digit);
  return numbered || name.front() >= 'a' ? std::optional(name) : std::nullopt;
}

std::optional<Prompt> parse_prompt(std::string_view text) {
  // user@host:~$, [user@host dir]#, (venv) user@host:~$, user@host ~ %, and SUSE's host:~ #.
  static const RE2 with_host(
      R"((?:\([^)]*\)\s*)*(?:\[[^\]@]*\]\s*)?(?:\[?[\w.\\-]+@([\w.-]+)(?:[: ][^$#%]{0,200}?)?\]?[$#%]|([\w.-]+):[~/]\S* ?[$#])(?:\s+(.*))?)",
      RE2::Latin1);
  Prompt prompt;
  std::string suse_host;
  if (text.starts_with("$ ") || text.starts_with("# nvidia-smi") || text.starts_with("# dmesg") ||
      text.starts_with("# journalctl") || text.starts_with("# ssh ")) {
    prompt.command = trim(text.substr(2));
  } else if (text.find_first_of("$#%") == std::string_view::npos ||
             (!text.contains('@') && !text.contains(":~") && !text.contains(":/")) ||
             !RE2::FullMatch(text, with_host, &prompt.host, &suse_host, &prompt.command)) {
    return std::nullopt;
  }
  prompt.host = (prompt.host + suse_host).substr(0, 253);
  if (std::string target = ssh_target(prompt.command); !target.empty()) prompt.host = std::move(target);
  return prompt;
}

std::optional<std::string> ansible_host(std::string_view text) {
  static const RE2 shape(R"(([\w.-]{1,253}) \| (?:CHANGED|SUCCESS|FAILED) \| rc=\d+ >>)");
  std::string host;
  return text.ends_with(">>") && RE2::FullMatch(text, shape, &host) ? std::optional(host) : std::nullopt;
}

std::optional<std::string> banner_hosts(std::string_view text) {
  static const RE2 shape(R"(([\w.,\[\]-]{1,500})(?: \(\d+\))?)");
  std::string hosts;
  return RE2::FullMatch(text, shape, &hosts) ? std::optional(hosts) : std::nullopt;
}

bool is_banner_rule(std::string_view text) {
  return (text.size() == 15 || text.size() == 16) && text.find_first_not_of('-') == std::string_view::npos;
}

}  // namespace gpuvigil::ingest
