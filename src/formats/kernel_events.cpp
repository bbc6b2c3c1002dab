#include "formats/kernel_events.hpp"

#include <algorithm>

#include "model/text.hpp"

namespace gpuvigil::formats {
namespace {

template <typename T = unsigned>
std::optional<T> leading_number(std::string_view text, int base = 10) {
  T value{};
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return result.ec == std::errc{} ? std::optional(value) : std::nullopt;
}

// Reads "pid=12, name=python3, " and returns the rest. A name can hold anything, so the rest is all that may be
// searched for the driver's own words.
std::string_view take_process(std::string_view text, EventLine& event) {
  if (!text.starts_with("pid=")) return text;
  event.pid = leading_number(text.substr(4));
  text = after(text, ", ").value_or("");
  if (!text.starts_with("name=")) return text;
  event.process_name = text.substr(5, text.find(", ") - 5);
  return after(text, ", ").value_or("");
}

// "NETIR_LINK_EVT Fatal XC0 i0 Link 08 (0xINTRINFO 0xSTATUS ...)".
void read_nvlink_detail(std::string_view text, EventKey& key) {
  const auto parts = words(text.substr(0, text.find('(')));
  const auto severity = std::ranges::find_if(
      parts, [](auto word) { return word == "Fatal" || word == "Nonfatal" || word == "Non-fatal"; });
  if (severity == parts.end() || severity == parts.begin()) return;
  key.unit = parts.front().substr(0, 40);
  key.printed = *severity == "Fatal" ? Printed::fatal : Printed::nonfatal;
  key.injected = std::ranges::find(parts, "i1") != parts.end();
  const std::string_view registers = after(text, "(0x").value_or("");
  key.subcode = (leading_number(registers, 16).value_or(0) >> 20U) & 0x3FU;
  key.status = leading_number(after(registers, " 0x").value_or(""), 16).value_or(0);
}

void read_xid_detail(std::string_view text, EventKey& key) {
  if (key.code >= 144 && key.code <= 150) read_nvlink_detail(text, key);
  if (key.code == 45) key.subcode = leading_number(after(text, "previous Xid ").value_or("")).value_or(0);
  if (key.code == 64) key.already_pending = text.contains("already pending");
  if (key.code == 154) {
    const auto action = leading_number(after(text, " to 0x").value_or(""), 16);
    key.subcode = action.value_or(0);
    key.detail = !action;
  }
  for (size_t at = text.find("RST: Yes"); at != std::string_view::npos; at = text.find("RST: Yes", at + 1)) {
    (text.substr(0, at).ends_with("D-") ? key.drain_and_reset : key.reset_now) = true;
  }
}

void read_sxid_detail(std::string_view text, EventKey& key) {
  if (text.starts_with("Fatal")) key.printed = Printed::fatal;
  if (text.starts_with("Non-fatal")) key.printed = Printed::nonfatal;
  if (text.starts_with("Correctable")) key.printed = Printed::corrected;
  key.detail = text.starts_with("Severity") || text.starts_with("Data {");
  if (text.starts_with("Severity")) key.printed = text.starts_with("Severity 0") ? Printed::nonfatal : Printed::fatal;
}

// "Xid (PCI:0000:01:00 GPU-I:05): 94, ..." and "SXid (PCI:0000:06:00.0): 20034, ...". People blank or drop the address.
std::optional<EventLine> parse_xid(std::string_view text, size_t at) {
  const std::string_view before = text.substr(0, at);
  EventLine event{.key = {.kind = before.ends_with('S') ? EventKind::sxid : EventKind::xid}};
  text = trim(text.substr(at + 3, 1024));
  if (text.starts_with('(')) {
    event.key.pci = leading_pci(text.substr(text.starts_with("(PCI:") ? 5 : 1));
    event.gpu_instance = leading_number(after(text.substr(0, text.find(')')), "GPU-I:").value_or(""));
    text = trim(after(text, "):").value_or(""));
  }
  const auto code = leading_number(text);
  if (!code || (!event.key.pci && trim(before) != "NVRM:")) return std::nullopt;
  event.key.code = *code;
  event.ends_at_code = std::ranges::all_of(text, is_digit);
  text = trim(after(text, ",").value_or(""));
  if (event.key.kind == EventKind::sxid) {
    read_sxid_detail(text, event.key);
  } else {
    read_xid_detail(take_process(text, event), event.key);
  }
  return event;
}

// Fabric Manager's copy of an SXid, which it writes to syslog.
std::optional<EventLine> parse_fabric_manager(std::string_view text) {
  const auto code = leading_number(after(text, "fatal error ").value_or(""));
  const auto pci = leading_pci(after(text, "pci bus id ").value_or(""));
  if (!code || !pci) return std::nullopt;
  const Printed printed = text.starts_with("non-fatal") ? Printed::nonfatal : Printed::fatal;
  return EventLine{.key = {.kind = EventKind::sxid, .pci = pci, .code = *code, .printed = printed, .detail = true}};
}

std::optional<EventLine> parse_driver_message(std::string_view text) {
  if (text.starts_with("API mismatch")) return EventLine{.key = {.kind = EventKind::api_mismatch}};
  const auto pci =
      text.starts_with("GPU ") ? leading_pci(text.substr(text.starts_with("GPU at ") ? 7 : 4)) : std::nullopt;
  if (pci && text.contains("fallen off the bus")) return EventLine{.key = {.kind = EventKind::off_bus, .pci = pci}};
  // The driver says this in place of further Xids 119.
  if (const auto rest = after(text, "Rate limiting GSP RPC error prints for GPU at PCI:")) {
    return EventLine{.key = {.kind = EventKind::xid, .pci = leading_pci(*rest), .code = 119, .detail = true}};
  }
  if (pci && text.contains("necessary power cables"))
    return EventLine{.key = {.kind = EventKind::init_failed, .pci = pci, .code = init_unpowered}};
  if (text.starts_with("The NVIDIA probe routine failed"))
    return EventLine{.key = {.kind = EventKind::init_failed, .code = init_probe_failed}};
  const bool headline = text.contains("RmInitAdapter failed");
  if (!headline && !text.contains("rm_init_adapter failed")) return std::nullopt;
  return EventLine{.key = {.kind = EventKind::init_failed, .pci = pci, .detail = !headline}};
}

Printed aer_severity(std::string_view text) {
  if (text.contains("Non-Fatal") || text.contains("aer_uncor_severity")) return Printed::nonfatal;
  if (text.contains("Fatal") || text.contains("recovery failed") || text.contains("can't recover"))
    return Printed::fatal;
  return text.contains("Correct") ? Printed::corrected : Printed::nothing;
}

// "<driver> <address>: AER: ..." and "<driver> <address>: PCIe Bus Error: ...", where `at` is the colon between.
std::optional<EventLine> parse_aer(std::string_view text, size_t at) {
  const auto before = words(text.substr(0, at));
  text.remove_prefix(at);
  EventKey key{.kind = EventKind::aer, .printed = aer_severity(text)};
  if (before.size() < 2 || key.printed == Printed::nothing) return std::nullopt;
  key.pci = parse_pci(before.back());
  if (!key.pci) return std::nullopt;
  const auto source = after(text, "received");
  if (!source) {
    key.unit = before[before.size() - 2].substr(0, 40);
    // Recovery follows a non-fatal error too, and its failure is what leaves the device dead.
    key.code = text.contains("recover") ? aer_not_recovered : 0;
    return EventLine{.key = key};
  }
  // The prefix is the port that heard of the error. The source comes last, as an address or a requester id.
  key.detail = true;
  if (const auto id = leading_number<uint16_t>(after(*source, "id=").value_or(""), 16)) {
    key.pci = PciAddress{key.pci->domain, static_cast<uint8_t>(*id >> 8U), static_cast<uint8_t>((*id >> 3U) & 0x1FU)};
  } else if (const auto named = leading_pci(source->substr(source->rfind(' ') + 1))) {
    key.pci = named;
  }
  return EventLine{.key = key};
}

}  // namespace

std::optional<std::string_view> after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  return at == std::string_view::npos ? std::nullopt : std::optional(text.substr(at + mark.size()));
}

std::optional<PciAddress> leading_pci(std::string_view text) {
  text = {text.begin(), std::ranges::find_if(text, [](char c) { return !is_hex(c) && c != ':' && c != '.'; })};
  while (text.ends_with(':') || text.ends_with('.')) text.remove_suffix(1);
  return parse_pci(text);
}

std::optional<EventLine> parse_event(std::string_view text) {
  for (size_t at = text.find("Xid "); at != std::string_view::npos; at = text.find("Xid ", at + 1)) {
    if (auto event = parse_xid(text, at)) return event;
  }
  if (const auto rest = after(text, "NVRM: ")) return parse_driver_message(*rest);
  if (const auto rest = after(text, "detected NVSwitch ")) return parse_fabric_manager(*rest);
  const size_t at = std::min(text.find(": AER: "), text.find(": PCIe Bus Error: "));
  return at == std::string_view::npos ? std::nullopt : parse_aer(text, at);
}

}  // namespace gpuvigil::formats
