// libFuzzer's entry points. usage: fuzzer --parser=NAME [OPTION...] CORPUS|INPUT..., or fuzzer --list
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "fuzz/mutator.hpp"
#include "fuzz/target.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace {

using namespace gpuvigil::fuzz;

constexpr size_t most_growth = 256;

Target target;

std::string_view text_of(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

void change_bytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + most_growth);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace

// An empty corpus gets the seeds.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  serve_as_check(*count, *arguments);
  const std::string_view first = *count > 1 ? (*arguments)[1] : "";
  if (first == "--list") {
    for (const std::string& name : parser_names()) fmt::print("{}\n", name);
    std::exit(0);
  }
  target = target_of_parser(first.substr(first.find('=') + 1));
  scratch();
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (is_directory(corpus) && is_empty(corpus)) {
    size_t number = 0;
    for (const std::string& seed : seeds_of(target)) std::ofstream(corpus / fmt::format("seed-{}", ++number)) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input = text_of(data, size);
  const Parser* parser = target.parser_of(input);
  if (parser == nullptr) return -1;
  parser->run(body_of(input));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  static Mutator mutator(target, change_bytes);
  const Parser* parser = target.parser_of(text_of(data, size));
  // One byte names no parser, and is passed over.
  if (parser == nullptr) return 1;
  std::string body(body_of(text_of(data, size)));
  const size_t head = size - body.size();
  mutator.change(body, parser->protobuf, seed);
  return head + body.copy(reinterpret_cast<char*>(data) + head, most - head);
}
