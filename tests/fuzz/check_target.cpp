// What `gpuvigil check` reads, through the rules and to its text and JSON.
#include <fmt/core.h>

#include "cli/saved_input.hpp"
#include "fuzz/invariants.hpp"
#include "fuzz/samples.hpp"
#include "os/text_stream.hpp"
#include "report/check_report.hpp"
#include "support/files.hpp"

namespace gpuvigil::fuzz {
namespace {

// The limits are low, so that small inputs pass them.
bool check(const Texts& paths) {
  const engine::Report result = cli::check_saved(
      paths, {}, false, {.input_bytes = 1U << 20U, .line_bytes = 8192, .timing_rows = 200, .periods = 100});
  require_json(report::as_json(result));
  require_printable(report::as_text(result, false));
  return !result.nodes.empty();
}

bool one_file(std::string_view text) { return check({write_file("input", text)}); }

bool three_files(std::string_view text) {
  const Texts parts = parts_of(text, 3);
  return check({write_file("a/n1.txt", parts[0]), write_file("a/n1.log", parts[1]), write_file("b/n2.txt", parts[2])});
}

// Past a log's first 1,000 lines, most are skipped unparsed.
bool long_log(std::string_view text) {
  static const std::string start = test::prefixed("[    1.000000] usb", std::string(1010, '\n'));
  return one_file(start + std::string(text));
}

Texts encoded() {
  const std::string text = test::fixture("query.csv");
  std::string utf16 = "\xFF\xFE";
  for (const char c : text) utf16 += {c, '\0'};
  return {utf16, os::gzip(text) + os::gzip(test::fixture("nvlink.txt")), os::gzip(utf16), "\xEF\xBB\xBF" + text};
}

Texts pasted() {
  const std::string query = test::fixture("query.csv");
  const std::string log = test::fixture("dmesg.txt");
  return {test::prefixed("> > ", query + log), test::prefixed("gpu01: ", query) + test::prefixed("gpu02: ", query),
          "root@n1:~# nvidia-smi\n```\n" + test::fixture("table.txt") + "```\n$ ssh n2 dmesg\n" + log,
          "----------------\ngpu[01-04] (4)\n----------------\n" + query + "n3 | CHANGED | rc=0 >>\n" + query,
          test::read_whole(test::source_path("examples/ticket.txt"))};
}

Texts jobs() {
  std::string timings = "step,rank,compute_s,wait_s,node,gpu,stage\n";
  std::string loop = "timestamp, index, utilization.gpu [%], clocks.sm [MHz], temperature.gpu\n";
  for (int step = 0; step < 14; ++step) {
    for (int gpu = 0; gpu < 4; ++gpu) {
      timings += fmt::format("{},{},{},n1,{},0\n", step, gpu, gpu == 2 ? "1.5,0.01" : "1.0,0.51", gpu);
      loop += fmt::format("2026/03/01 09:{:02}:{}0.000, {}, 100, {}, 70\n", step / 6, step % 6, gpu,
                          gpu == 2 ? 1320 : 1980);
    }
  }
  return {timings, loop};
}

Texts joined() {
  return {test::fixture("query.csv") + "@@\n" + test::fixture("dmesg.txt") + "@@\n" + test::fixture("exporter.prom"),
          jobs()[1] + "@@\n" + jobs()[0] + "@@\n" + test::fixture("dmon.txt")};
}

}  // namespace

Target check_target() {
  return {
      "formats ingest model",
      {{"smi", one_file, fixtures({"table.txt", "query.txt", "report.xml", "query.csv", "dmon.txt", "nvlink.txt"})},
       {"log", one_file, fixtures({"dmesg.txt", "bug-report.log"})},
       {"log/long", long_log, fixtures({"dmesg.txt"})},
       {"dcgm", one_file,
        fixtures({"exporter.prom", "dcgm-diag/v3.json", "dcgm-diag/v3.txt", "dcgm-diag/v4.json", "dcgm-diag/v4.txt"})},
       {"paste", one_file, pasted},
       {"job", one_file, jobs},
       {"paste/encoded", one_file, encoded},
       {"paste/files", three_files, joined}}};
}

}  // namespace gpuvigil::fuzz
