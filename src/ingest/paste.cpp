#include "ingest/paste.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "formats/values.hpp"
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

// The driver's own prefixes.
bool is_driver_name(std::string_view name) {
  static const RE2 names(
      "nvidia(?:[-_](?:nvswitch|nvlink|uvm|modeset|peermem|drm|smi|gpu|fs|persistenced|fabricmanager|container|vgpu).*)"
      "?");
  return name.starts_with("nvidia") && RE2::FullMatch(name, names);
}

// The host that ssh or srun was told to run the command on.
std::string remote_host(std::string_view command) {
  static const RE2 srun(R"(^srun\s(?:.*\s)?(?:-w\s*|--nodelist[= ])([\w.-]{1,253})\s)", RE2::Latin1);
  if (std::string host; RE2::PartialMatch(command, srun, &host)) return host;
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
  for (const char c : text) {
    special |= static_cast<uint8_t>(static_cast<uint8_t>(c - ' ') >= 0x7F - ' ') | static_cast<uint8_t>(c == '\\');
  }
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
    } else if (text.size() > 1 && text.front() == '\\' && std::string_view("|[]()_*<>#").contains(text[1])) {
      storage += text[1];
      used = 2;
    } else if (!ascii || is_plain(text.front())) {
      storage += text.front();
    }
    text.remove_prefix(used);
  }
  return storage;
}

std::string_view strip_quoting(std::string_view text) {
  while (true) {
    size_t mark = text.find_first_not_of(' ');
    // Some mailers put the writer's initials first.
    for (int initials = 0; initials < 3 && mark < text.size() && text[mark] >= 'A' && text[mark] <= 'Z'; ++initials)
      ++mark;
    if (mark >= text.size() || text[mark] != '>') return text;
    text.remove_prefix(mark + 1);
    if (text.starts_with(' ')) text.remove_prefix(1);
  }
}

std::string_view strip_markup(std::string_view text) {
  static const RE2 utc_time(R"(\d{4}-\d\d-\d\dT[\d:.]+Z(?: |$))");
  if (re2::StringPiece rest(text); text.size() > 19 && text[10] == 'T' && RE2::Consume(&rest, utc_time))
    text = {rest.data(), rest.size()};
  if (formats::contains_any_of(text, "<\xE2")) {
    for (const std::string_view arrow : {" <--", " <==", " <<<", " \u2190"}) text = text.substr(0, text.find(arrow));
  }
  for (const std::string_view mark :
       {"```", "`", "**", "<pre>", "<code>", "</pre>", "</code>", "{code}", "{noformat}"}) {
    // A bug report's titles start with three stars.
    if (text.starts_with(mark) && !text.starts_with("***")) text.remove_prefix(mark.size());
    if (text.ends_with(mark)) text.remove_suffix(mark.size());
  }
  return trim(text).empty() ? std::string_view() : text;
}

std::optional<std::string_view> host_prefix(std::string_view text) {
  const auto in_name = [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '.' || c == '_'; };
  const std::string_view name(text.begin(), std::ranges::find_if_not(text, in_name));
  const std::string_view rest = text.substr(name.size());
  if (name.empty() || name.size() > 253 || (rest != ":" && !rest.starts_with(": "))) return std::nullopt;
  if (is_driver_name(name) || name.starts_with('-') || std::ranges::find(not_hosts, name) != not_hosts.end())
    return std::nullopt;
  if (name.starts_with("NIC") && to_integer<unsigned>(name.substr(3))) return std::nullopt;  // Of topo's legend.
  // "Subject:" and "WARNING:" are no hosts. A bare number is the task's, from srun -l.
  const bool like_a_host =
      name.front() >= 'a' || std::ranges::any_of(name, [](char c) { return is_digit(c) || c == '-'; });
  const bool is_date = name.contains('-') && std::ranges::none_of(name, is_letter);
  return like_a_host && !is_date ? std::optional(name) : std::nullopt;
}

std::optional<Prompt> parse_prompt(std::string_view text) {
  static const RE2 shape(
      R"((?:\([^)]*\)\s*)*(?:\[[^\]@]*\]\s*)??(?:)"               // "(venv) ", then one of:
      R"(\[?[\w.\\-]+@([\w.-]+)(?:[: ][^$#%]{0,200}?)?\]?[$#%])"  // user@host:~$  [user@host dir]#  user@host ~ %
      R"(|[\w.-]+@([\w.-]+)[: ][~/][^\s>]*>)"                     // user@host:~>
      R"(|\[([\w.-]+) [^\]]*\][$#])"                              // [host ~]$
      R"(|([\w.-]+)(?::[~/]\S* ?)?[$#](?: |$))"                   // host:~ #  host$
      R"(|\$ |PS [A-Z]:[^>]*>|[A-Z]:\\[^>]*>)\s*(.*))",           // No host.
      RE2::Latin1);
  Prompt prompt;
  std::array<std::string, 4> hosts;
  const auto roots = [&](std::string_view tool) { return text.starts_with("# ") && text.substr(2).starts_with(tool); };
  if (std::ranges::any_of(std::array{"nvidia-smi", "dmesg", "journalctl", "ssh ", "grep "}, roots)) {
    prompt.command = text.substr(2);
  } else if (text.front() == '<' || text.front() == '|' || !formats::contains_any_of(text.substr(0, 300), "$#@>") ||
             !RE2::FullMatch(text, shape, hosts.data(), &hosts[1], &hosts[2], &hosts[3], &prompt.command)) {
    return std::nullopt;
  }
  // "NV# = a link" is prose, so a bare name needs a command after it. "bash-5.1$" names the shell.
  static const RE2 command("^(?:sudo|nvidia-smi|dmesg|journalctl|cat|grep|ssh|srun|curl|lscpu|dmidecode|free) ?");
  const bool bare = !hosts[3].empty() && !text.substr(0, text.find_first_of("$#")).contains(':');
  if (bare && !RE2::PartialMatch(prompt.command, command)) return std::nullopt;
  if (hosts[3].starts_with("bash-") || hosts[3].starts_with("sh-")) hosts[3].clear();
  prompt.host = (hosts[0] + hosts[1] + hosts[2] + hosts[3]).substr(0, 253);
  if (std::string target = remote_host(prompt.command); !target.empty()) prompt.host = std::move(target);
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
