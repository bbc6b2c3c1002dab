// Seeded properties of the parsers.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>

#include "formats/log_keywords.hpp"
#include "model/text.hpp"
#include "report/check_report.hpp"
#include "support/check.hpp"

namespace gpuvigil::test {
namespace {

size_t below(size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, limit)); }

std::string any_fixture() {
  constexpr std::array names{"table.txt",  "query.txt", "report.xml",    "query.csv",      "dmon.txt",
                             "nvlink.txt", "dmesg.txt", "exporter.prom", "bug-report.log", "topo.txt"};
  return fixture(names.at(below(names.size())));
}

std::string collapsed(std::string text) {
  std::ranges::replace(text, '\t', ' ');
  text.erase(std::ranges::unique(text, [](char a, char b) { return b == ' ' && (a == ' ' || a == '\n'); }).begin(),
             text.end());
  return text;
}

// Valid for text whose only characters beyond ASCII are no-break spaces.
std::string as_utf16(const std::string& text, bool big_endian) {
  std::string result = big_endian ? "\xFE\xFF" : "\xFF\xFE";
  for (const char c : text) {
    if (c != '\xC2') result += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  }
  return result;
}

std::string pasted(std::string text) {
  if (below(2) == 0) text = collapsed(text);
  if (below(3) == 0) text = replaced(text, " ", "\u00A0");
  if (below(3) == 0) text = prefixed("\x1B[1;32m", replaced(text, "\n", "\x1B[0m\n"));
  if (below(3) == 0) text = prefixed("    ", text);
  if (below(2) == 0) text = "Hello, this is what we see:\n\n```\n" + text + "```\n\nAny idea, anyone? Thanks.\n";
  if (below(3) == 0) text = prefixed(below(2) == 0 ? "> " : ">> ", text);
  if (below(4) == 0) text = replaced(text, "\n", "\n\n");
  if (below(2) == 0) text = replaced(text, "\n", "\r\n");
  if (below(3) == 0) text = std::string(trim(text));
  const size_t encoding = below(6);
  return encoding == 0 ? "\xEF\xBB\xBF" + text : encoding < 3 ? as_utf16(text, encoding == 1) : text;
}

TEST(Properties, PastingAndSavingChangeNothing) {
  EXPECT_TRUE(rc::check([] {
    const std::string original = any_fixture();
    const std::string text = pasted(original);
    RC_LOG(text);
    const Scratch folder;
    const Checked result =
        check_paths({below(4) == 0 ? folder.write_gzip("input", text) : folder.write("input", text)});
    RC_ASSERT(result.everything() == check(original).everything());
    RC_ASSERT(result.problem_list() == "");
  }));
}

TEST(Properties, TruncationInventsNoReading) {
  EXPECT_TRUE(rc::check([] {
    // One sample only, and no format whose last number can lose digits unseen.
    const std::string original = fixture(*rc::gen::element("table.txt", "query.txt", "report.xml", "query.csv"));
    const std::string text = original.substr(0, below(original.size()));
    RC_LOG(text);
    const Checked whole = check(original);
    for (const engine::NodeReport& node : check(text).nodes) {
      for (size_t i = 0; i < node.node.gpus.size(); ++i) {
        for (const auto& [field, reading] : node.node.gpus[i].readings) {
          // A sum of the parts so far may be smaller.
          const bool partial_sum = info(field).name.starts_with("ecc_") && reading.value <= whole.gpu(i).value(field);
          RC_ASSERT((!reading.value || partial_sum || reading.value == whole.gpu(i).value(field)));
        }
      }
    }
  }));
}

TEST(Properties, DamageNeverCrashesOrReachesTheTerminal) {
  EXPECT_TRUE(rc::check([] {
    std::string text = any_fixture() + any_fixture();
    for (size_t edits = below(40); edits > 0; --edits) {
      const size_t at = below(text.size());
      const size_t kind = below(4);
      if (kind == 0) text[at] = *rc::gen::arbitrary<char>();
      if (kind == 1) text.erase(at, std::min(below(30), text.size() - 1));
      if (kind == 2) text.insert(at, text.substr(below(text.size()), below(200)));
      if (kind == 3)
        text.insert(at, *rc::gen::element("\x1B]0;x", "\xC2\x9B", "99999999999999999999", "1e308", "-", "\n", "\"", "|",
                                          ":", "<"));
    }
    RC_LOG(text);
    const Checked result = check(text);
    const std::string shown = report::as_text(result, false) + report::as_json(result);
    RC_ASSERT(std::ranges::none_of(shown, [](char c) { return (c >= 0 && c < ' ' && c != '\n') || c == '\x7F'; }));
    RC_ASSERT(!shown.contains("\xC2\x9B"));
  }));
}

TEST(Properties, AnAddressSurvivesPrinting) {
  EXPECT_TRUE(rc::check([](uint32_t domain, uint8_t bus, uint8_t device) {
    const PciAddress address{domain, bus, device};
    RC_ASSERT((parse_pci(to_string(address)) == address));
  }));
}

TEST(Properties, SkippingStopsAtTheFirstLineThatMatters) {
  EXPECT_TRUE(rc::check([] {
    const auto plain = [] { return "\n[ 1.000000] NVMe INVALID 0xAE " + std::string(below(300), 'a'); };
    const size_t lines = below(20);
    std::string text;
    for (size_t i = 0; i < lines; ++i) text += plain();
    const size_t bytes = text.size();
    const std::string keyword = *rc::gen::element("NVRM", "NVSwitch", "Xid", "AER", "PCIe Bus Error", "Linux version");
    text += below(4) == 0 ? "\n| a table |" : plain() + keyword;
    const formats::Skipped skipped =
        formats::skip_plain_lines(text + plain() + std::string(500, 'b'), *formats::shape_of("[ 1.0"));
    RC_ASSERT(skipped.bytes == bytes);
    RC_ASSERT(skipped.lines == lines);
  }));
}

}  // namespace
}  // namespace gpuvigil::test
