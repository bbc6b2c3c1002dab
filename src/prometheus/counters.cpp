#include "prometheus/counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/text.hpp"
#include "os/text_stream.hpp"

namespace gpuvigil::prometheus {
namespace {

// dcgm-exporter's defaults, and after the gap those that its users must add to see a fault.
constexpr std::string_view built_in = R"(
DCGM_FI_DEV_SM_CLOCK, gauge, The SM clock in MHz.
DCGM_FI_DEV_MEM_CLOCK, gauge, The memory clock in MHz.
DCGM_FI_DEV_MEMORY_TEMP, gauge, The memory's temperature in Celsius.
DCGM_FI_DEV_GPU_TEMP, gauge, The core's temperature in Celsius.
DCGM_FI_DEV_POWER_USAGE, gauge, The board's power in watts.
DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION, counter, Millijoules used since the driver loaded.
DCGM_FI_DEV_PCIE_REPLAY_COUNTER, counter, PCIe packets that were sent again.
DCGM_FI_DEV_GPU_UTIL, gauge, Percent of the time in which a kernel ran.
DCGM_FI_DEV_MEM_COPY_UTIL, gauge, Percent of the time in which memory was read or written.
DCGM_FI_DEV_ENC_UTIL, gauge, The video encoder's load in percent.
DCGM_FI_DEV_DEC_UTIL, gauge, The video decoder's load in percent.
DCGM_FI_DEV_XID_ERRORS, gauge, The last Xid that still stands; 0 for none.
DCGM_FI_DEV_FB_FREE, gauge, Free memory in MiB.
DCGM_FI_DEV_FB_USED, gauge, Used memory in MiB.
DCGM_FI_DEV_FB_RESERVED, gauge, Memory that the driver keeps in MiB.
DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL, counter, A rate: NVLink data in both directions in thousands of KiB a second.
DCGM_FI_DEV_VGPU_LICENSE_STATUS, gauge, 1 if a vGPU licence is held.
DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS, counter, Memory rows replaced after uncorrectable errors.
DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS, counter, Memory rows replaced after corrected errors.
DCGM_FI_DEV_ROW_REMAP_FAILURE, gauge, 1 if a memory row could not be replaced.
DCGM_FI_DRIVER_VERSION, label, The driver's version.
DCGM_FI_PROF_GR_ENGINE_ACTIVE, gauge, Share of the time in which any work ran.
DCGM_FI_PROF_PIPE_TENSOR_ACTIVE, gauge, Share of the time in which the tensor cores worked.
DCGM_FI_PROF_DRAM_ACTIVE, gauge, Share of the memory's bandwidth in use.
DCGM_FI_PROF_PCIE_TX_BYTES, gauge, Bytes a second sent over PCIe.
DCGM_FI_PROF_PCIE_RX_BYTES, gauge, Bytes a second received over PCIe.

DCGM_FI_DEV_ECC_SBE_VOL_TOTAL, counter, Corrected memory errors since the driver loaded.
DCGM_FI_DEV_ECC_DBE_VOL_TOTAL, counter, Uncorrectable memory errors since the driver loaded.
DCGM_FI_DEV_ECC_SBE_AGG_TOTAL, counter, Corrected memory errors in the GPU's life.
DCGM_FI_DEV_ECC_DBE_AGG_TOTAL, counter, Uncorrectable memory errors in the GPU's life.
DCGM_FI_DEV_ROW_REMAP_PENDING, gauge, 1 if the replacement of a memory row waits for a reset.
DCGM_FI_DEV_RETIRED_PENDING, gauge, 1 if the retirement of a memory page waits for a reset.
DCGM_FI_DEV_CLOCKS_EVENT_REASONS, gauge, The bits that say why the clocks are held down.
DCGM_FI_DEV_CLOCK_THROTTLE_REASONS, gauge, The older name of DCGM_FI_DEV_CLOCKS_EVENT_REASONS.
DCGM_FI_PROF_SM_ACTIVE, gauge, Share of the SMs that had work.
DCGM_FI_PROF_SM_OCCUPANCY, gauge, Share of the SMs' warp slots that were filled.
DCGM_EXP_XID_ERRORS_COUNT, gauge, Xids within the window.
DCGM_EXP_XID_ERRORS_TOTAL, counter, Xids in this boot.
DCGM_EXP_CLOCK_EVENTS_COUNT, gauge, Samples within the window that had this clock event.
DCGM_EXP_CLOCK_EVENTS_TOTAL, counter, Times that this clock event began since the agent started.
DCGM_EXP_GPU_HEALTH_STATUS, gauge, 0 for pass and 10 for warn and 20 for fail.
DCGM_EXP_P2P_STATUS, gauge, 0 if the peer can be reached over NVLink.
)";

constexpr std::array<std::string_view, 5> types{"gauge", "counter", "histogram", "summary", "label"};

// Quotes guard commas. A spreadsheet pads rows with empty cells, which are dropped.
Result<std::vector<std::string>> cells_of(std::string_view line) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '"' && quoted && line.substr(at + 1).starts_with('"')) {
      cells.back() += line[at++];
    } else if (line[at] == '"' && (quoted || trim(cells.back()).empty())) {
      quoted = !quoted;
    } else if (line[at] == ',' && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  if (quoted) return fail("a quote is not closed in this line");
  for (std::string& cell : cells) {
    // A row copied from a web page has no-break spaces.
    for (size_t at = 0; (at = cell.find("\u00A0", at)) != std::string::npos;) cell.replace(at, 2, " ");
    cell = std::string(trim(cell));
  }
  while (cells.size() > 3 && cells.back().empty()) cells.pop_back();
  return cells;
}

// Empty for a field of DCGM's that we lack.
Result<std::optional<Counter>> counter_of(std::vector<std::string> cells) {
  if (cells.front().find_first_of(";\t") != std::string::npos)
    return fail("the columns must be separated by commas, not by semicolons or tabs");
  if (cells.size() != 3) {
    return fail(fmt::format("a row needs 3 columns (field, type, help), and this one has {}{}", cells.size(),
                            cells.size() > 3 ? ". Put a help text with commas in double quotes" : ""));
  }
  const auto source = find_dcgm_name(cells[0]);
  if (!source && !is_known_to_dcgm(cells[0])) {
    return fail(fmt::format(
        "\"{}\" is no DCGM field that gpuvigil knows. {}", cells[0].substr(0, 100),
        lower(cells[0]).starts_with("dcgm_") ? "Check its spelling" : "If this line is a heading, start it with #"));
  }
  cells[1] = lower(cells[1]);
  if (std::ranges::count(types, cells[1]) == 0)
    return fail(fmt::format("the type \"{}\" is none of: {}", cells[1].substr(0, 100),
                            join({types.begin(), types.end()}, ", ")));
  if (!source) return std::nullopt;
  if (source->is_text() && cells[1] != "label") return fail(cells[0] + " is a text, so its type must be label");
  if (!source->can_be_label() && cells[1] == "label") return fail(cells[0] + " cannot be a label");
  return Counter{std::move(cells[0]), std::move(cells[1]), std::move(cells[2]), *source};
}

}  // namespace

Result<Counters> parse_counters(std::string_view csv, const std::string& source) {
  Counters counters;
  size_t number = 0;
  for (std::string_view rest = csv; !rest.empty();) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    const std::string_view line = trim(rest.substr(0, end));
    rest.remove_prefix(std::min(rest.size(), end + (rest.substr(end).starts_with("\r\n") ? 2 : 1)));
    const std::string where = fmt::format("{}:{}: ", source, ++number);
    if (line.starts_with('#') || line.starts_with("\"#") || line.find_first_not_of(", \t\"") == std::string_view::npos)
      continue;
    const auto cells = cells_of(line);
    const auto counter = cells ? counter_of(*cells) : std::unexpected(cells.error());
    if (!counter) return fail(where + counter.error().message);
    if (!*counter) {
      counters.skipped.push_back(where + cells->front() + " is not supported, and is left out");
    } else if (std::ranges::count(counters.rows, (*counter)->name, &Counter::name) > 0) {
      counters.skipped.push_back(where + cells->front() + " is listed twice, and its first row counts");
    } else {
      counters.rows.push_back(**counter);
    }
  }
  if (counters.rows.empty() && counters.skipped.empty()) return fail(source + ": it lists no counter");
  return counters;
}

Result<Counters> load_counters(const std::string& path) {
  if (path.empty()) return parse_counters(built_in, "the built-in counters");
  const auto text = os::read_text(path);
  if (!text) return fail(fmt::format("{}: cannot read the counters: {}", path, text.error().message));
  return parse_counters(*text, path);
}

}  // namespace gpuvigil::prometheus
