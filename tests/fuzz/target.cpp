#include "fuzz/target.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ranges>
#include <set>

#include "cli/commands.hpp"
#include "model/text.hpp"
#include "support/files.hpp"

namespace gpuvigil::fuzz {
namespace {

std::vector<std::string_view> cut(std::string_view text, std::string_view mark) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(mark)) != std::string_view::npos; text.remove_prefix(end + mark.size()))
    parts.push_back(text.substr(0, end));
  parts.push_back(text);
  return parts;
}

std::string unescaped(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const auto byte = text.starts_with("\\x") ? to_integer<uint8_t>(text.substr(2, 2), 16) : std::nullopt;
    bytes += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(byte ? 4 : 1);
  }
  return bytes;
}

const test::Scratch& own_folder() {
  static const test::Scratch folder;
  return folder;
}

const std::map<std::string_view, Target (*)()> targets{{"check", check_target},     {"hardware", hardware_target},
                                                       {"stored", stored_target},   {"settings", settings_target},
                                                       {"sources", sources_target}, {"hub", hub_target}};

std::string_view without_way(const Parser& parser) { return parser.name.substr(0, parser.name.find('/')); }

}  // namespace

const Parser* Target::parser_of(std::string_view input) const {
  const size_t end = input.find('\n');
  const auto found = std::ranges::find(parsers, input.substr(0, end), &Parser::name);
  return end == std::string_view::npos || found == parsers.end() ? nullptr : &*found;
}

Target target_named(std::string_view name) {
  if (targets.contains(name)) return targets.at(name)();
  fmt::print(stderr, "There is no target \"{}\". tests/fuzz/fuzz.cmake lists them.\n", name);
  std::exit(2);
}

Target target_of_parser(std::string_view name) {
  for (const auto make : targets | std::views::values) {
    Target target = make();
    std::erase_if(target.parsers, [&](const Parser& parser) { return without_way(parser) != name; });
    if (!target.parsers.empty()) return target;
  }
  fmt::print(stderr, "There is no parser \"{}\". There are: {}\n", name, join(parser_names(), " "));
  std::exit(2);
}

Texts parser_names() {
  std::set<std::string> names;
  for (const auto make : targets | std::views::values) {
    for (const Target target = make(); const Parser& parser : target.parsers) names.emplace(without_way(parser));
  }
  return {names.begin(), names.end()};
}

Texts written_inputs(const Target& target, std::string_view file) {
  const std::string text = '\n' + test::read_whole(test::source_path("tests/fuzz/") + std::string(file));
  Texts inputs;
  for (const std::string_view section : cut(text, "\n==> ")) {
    std::string input =
        fmt::format("{}\n{}", section.substr(0, section.find_first_of(" \n")), unescaped(body_of(section)));
    if (target.parser_of(input) != nullptr) inputs.push_back(std::move(input));
  }
  return inputs;
}

Texts seeds_of(const Target& target) {
  Texts seeds = written_inputs(target, "seeds.txt");
  for (const Parser& parser : target.parsers) {
    for (const std::string& seed : parser.seeds ? parser.seeds() : Texts())
      seeds.push_back(fmt::format("{}\n{}", parser.name, seed));
  }
  return seeds;
}

Texts parts_of(std::string_view text, size_t count) {
  const auto found = cut(text, "\n@@\n");
  Texts parts(found.begin(), found.end());
  parts.resize(count);
  return parts;
}

const std::filesystem::path& scratch() {
  static const std::filesystem::path path = [] {
    setenv("PATH", own_folder().path("bin").c_str(), 1);
    return own_folder().path();
  }();
  return path;
}

std::string write_file(std::string_view name, std::string_view content) { return own_folder().write(name, content); }

void stand_in(const std::string& program, std::string_view output, int status, std::string_view command,
              std::string_view otherwise) {
  write_file("bin/" + program, fmt::format("#!/bin/sh\ncase $1 in {}*) /bin/cat \"$0.out\"; exit {};; esac\n"
                                           "exec /bin/cat \"$0.otherwise\"\n",
                                           command, status));
  permissions(scratch() / "bin" / program, std::filesystem::perms::owner_all);
  write_file("bin/" + program + ".out", output);
  write_file("bin/" + program + ".otherwise", otherwise);
}

void serve_as_check(int count, char** arguments) {
  if (count > 2 && std::string_view(arguments[1]) == "check" && std::string_view(arguments[2]) == "--json")
    std::_Exit(cli::run_check({.inputs = {"-"}, .json = true}, {}));
}

}  // namespace gpuvigil::fuzz
