#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// An input's first line names a parser, and the rest is what that parser reads.
namespace gpuvigil::fuzz {

using Texts = std::vector<std::string>;

struct Parser {
  std::string_view name;                      // PARSER, or PARSER/WAY where there are several ways into one.
  std::function<bool(std::string_view)> run;  // True if it took the input for a sound one.
  std::function<Texts()> seeds;               // Beside those in seeds.txt. Optional.
  bool protobuf = false;
};

struct Target {
  std::string_view folders;  // Of src/. The texts in their code are the dictionary.
  std::vector<Parser> parsers;

  // Null if the input names none of this target's.
  const Parser* parser_of(std::string_view input) const;
};

Target check_target();
Target hardware_target();
Target stored_target();
Target settings_target();
Target sources_target();
Target hub_target();

// Each ends the program if there is none. The second gives a target with only the ways into one parser.
Target target_named(std::string_view name);
Target target_of_parser(std::string_view name);

Texts parser_names();

inline std::string_view body_of(std::string_view input) { return input.substr(input.find('\n') + 1); }

// The target's inputs in a file of this folder. Each follows a line "==> PARSER REMARK", and \xNN in it is a byte.
Texts written_inputs(const Target& target, std::string_view file);

Texts seeds_of(const Target& target);

// Exactly `count` parts, from those between lines of "@@".
Texts parts_of(std::string_view text, size_t count);

// Empties the PATH but for a folder of stand-ins, and gives the folder of this process's files.
const std::filesystem::path& scratch();
std::string write_file(std::string_view name, std::string_view content);

// Puts a program on the PATH that prints `output`, or `otherwise` unless its first argument is `command`.
void stand_in(const std::string& program, std::string_view output, int status = 0, std::string_view command = "",
              std::string_view otherwise = "");

// A hub checks an upload by running its own program, which is then this one. It returns for any other arguments.
void serve_as_check(int count, char** arguments);

}  // namespace gpuvigil::fuzz
