#include "host/kmsg.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "formats/kernel_log.hpp"
#include "formats/log_keywords.hpp"
#include "model/text.hpp"
#include "os/files.hpp"

namespace gpuvigil::host {
namespace {

// A flood may log faster than we read.
constexpr uint64_t most_records = 2'000'000;

constexpr const char* journal_command = "journalctl -k -b | gpuvigil check --kernel-log -";

class Collector final : public formats::Output {
 public:
  explicit Collector(std::string source) : source_(std::move(source)) {}

  Observation node;

  const std::string& source() const override { return source_; }
  void emit(formats::Format /*format*/, Observation part) override { merge(node, std::move(part)); }
  void warn(uint64_t /*line*/, std::string message) override { node.gaps.push_back({"xid", std::move(message)}); }
  void refuse(uint64_t line, std::string message) override { warn(line, std::move(message)); }

  void add_record(std::string_view text) {
    const auto fields = split(text.substr(0, text.find(';')), ',');
    const auto sequence = fields.size() >= 4 ? to_integer<uint64_t>(fields[1]) : std::nullopt;
    if (!sequence) return;  // A record's further lines are the kernel's tags.
    overwritten_ |= records_ == 0 && *sequence > 1;
    ++records_;
    if (formats::has_log_keyword(text)) log_.feed({.text = text}, formats::parse_carrier(text), *this);
  }

  void read_from(int device) {
    std::array<char, 8192> buffer{};
    std::string pending;
    while (records_ < most_records) {
      const ssize_t size = read(device, buffer.data(), buffer.size());
      if (size < 0 && errno == EPIPE) {
        overwritten_ = true;
        continue;
      }
      if (size < 0 && errno != EAGAIN)
        warn(0, fmt::format("{} could not be read to its end ({})", source_, os::last_error()));
      if (size <= 0) break;
      pending.append(buffer.data(), static_cast<size_t>(size));
      for (size_t end = 0; (end = pending.find('\n')) != std::string::npos; pending.erase(0, end + 1)) {
        add_record(std::string_view(pending).substr(0, end));
      }
    }
    log_.finish(*this);
    node.has_kernel_log = true;
    if (overwritten_)
      node.gaps.push_back({"xid", "the kernel has overwritten the start of this boot's log", journal_command});
  }

 private:
  std::string source_;
  formats::KernelLog log_{Event::Boot::current};
  uint64_t records_ = 0;
  bool overwritten_ = false;
};

}  // namespace

Observation read_kmsg(const std::filesystem::path& device) {
  const os::Fd file(open(device.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) {
    const bool denied = errno == EPERM || errno == EACCES;
    const std::string why =
        fmt::format("the kernel log {} cannot be read ({})", device.string(), lower(os::last_error()));
    Observation node;
    for (const char* rule : {"xid", "sxid", "gpu-init", "pcie-aer"}) {
      node.gaps.push_back({rule, why, denied && geteuid() != 0 ? "sudo gpuvigil check" : journal_command});
    }
    return node;
  }
  Collector collector(device.string());
  collector.read_from(file.get());
  return std::move(collector.node);
}

}  // namespace gpuvigil::host
