// The request `copy`.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "model/text.hpp"
#include "work.hpp"

namespace gpuvigil::probe {
namespace {

std::string name_of(Place place) { return place ? std::to_string(*place) : "h"; }

// One end of a transfer.
struct End {
  Buffer buffer;
  std::unique_ptr<Queue> queue;  // None on the host.

  // Both wait.
  void fill(Pattern pattern) const {
    const Span span = buffer.span();
    if (queue) {
      queue->fill(span, pattern);
      queue->tally();
    } else {
      for (Word i = 0; i < span.words; ++i) span.data[i] = pattern.at(i);
    }
  }

  Tally check(Pattern pattern) const {
    const Span span = buffer.span();
    if (queue) {
      queue->check(span, pattern);
      return queue->tally();
    }
    Tally tally;
    for (Word i = 0; i < span.words; ++i) tally.compare(i, pattern.at(i), span.data[i]);
    return tally;
  }
};

struct Transfer {
  Place from, to;
  std::string_view route;
  End source, target;
  Pattern pattern;
  unsigned batch = 1;
  Word copies = 0;
  bool advanced = false;
  double gbps = 0;
  std::optional<double> latency;
  Word errors = 0;

  // The sender pushes, unless it is the host.
  Queue& queue() const { return from ? *source.queue : *target.queue; }
  void copy() const { queue().transfer(target.buffer.span(), source.buffer.span()); }
};

// Transfers that run at once.
class Group {
 public:
  Group(Work& work, std::vector<Transfer*> transfers) : work_(work), transfers_(std::move(transfers)) {}

  // One copy each, of data that the target has never held.
  void copy_afresh(double done) {
    for (Transfer* transfer : transfers_) {
      transfer->pattern = random_pattern(++seed_);
      transfer->source.fill(transfer->pattern);
      work_.progress(done);
    }
    for (const Transfer* transfer : transfers_) queue_timed(transfer->queue(), 1, [&] { transfer->copy(); });
    for (Transfer* transfer : transfers_) transfer->batch = work_.batch(0.03, transfer->queue().seconds());
    verify(done);
  }

  // Each is given more as soon as it has finished, so that a slow one has the others' company to the end.
  void measure(double seconds) {
    const double began = work_.backend.now();
    for (Transfer* transfer : transfers_) {
      transfer->queue().start();
      feed(*transfer);
    }
    while (true) {
      const double elapsed = work_.backend.now() - began;
      if (elapsed >= seconds) break;
      for (Transfer* transfer : transfers_) {
        if (transfer->queue().busy()) continue;
        transfer->advanced = true;
        feed(*transfer);
      }
      if (std::ranges::all_of(transfers_, &Transfer::advanced)) {
        work_.progress(0.9 * elapsed / seconds);
        for (Transfer* transfer : transfers_) transfer->advanced = false;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    for (Transfer* transfer : transfers_) {
      const double bytes = static_cast<double>(transfer->copies) * static_cast<double>(transfer->source.buffer.bytes());
      transfer->gbps = bytes / transfer->queue().seconds() / 1e9;
    }
    verify(0.9);
  }

  // One transfer at a time. The best of several runs, since the host that queues them can only add to it.
  void measure_latency() {
    for (Transfer* transfer : transfers_) {
      const auto copy_word = [&] {
        transfer->queue().transfer({transfer->target.buffer.span().data, 1}, {transfer->source.buffer.span().data, 1});
      };
      for (int run = 0; run < 8; ++run) {
        const double each = time_of(transfer->queue(), 64, copy_word);
        transfer->latency = std::min(each, transfer->latency.value_or(each));
      }
      work_.progress(1);
    }
  }

 private:
  static void feed(Transfer& transfer) {
    for (unsigned i = 0; i < transfer.batch; ++i) transfer.copy();
    transfer.copies += transfer.batch;
    transfer.queue().stop();
  }

  void verify(double done) {
    for (Transfer* transfer : transfers_) {
      const Tally tally = transfer->target.check(transfer->pattern);
      transfer->errors += tally.count;
      work_.found(tally, fmt::format("copied from {} to {}", name_of(transfer->from), name_of(transfer->to)));
      work_.progress(done);
    }
  }

  Work& work_;
  std::vector<Transfer*> transfers_;
  Word seed_ = 0;
};

void answer(const Transfer& transfer) {
  Line line("copy");
  line.word("from", name_of(transfer.from)).word("to", name_of(transfer.to)).word("route", transfer.route);
  if (transfer.copies != 0) line.figure("gbps", transfer.gbps);
  if (transfer.latency) line.figure("latency_us", *transfer.latency * 1e6);
  line.count("errors", transfer.errors);
  for (const End* end : {&transfer.source, &transfer.target})
    if (end->buffer.numa) line.count("numa", *end->buffer.numa);
  line.send();
}

}  // namespace

void test_copy(Work& work) {
  const unsigned devices = work.backend.facts().devices;
  std::vector<Transfer> transfers;
  for (const auto& [from, to] : work.request.transfers(devices)) transfers.push_back({.from = from, .to = to});
  const auto nodes = work.request.numa_nodes(devices);
  const std::string_view route = work.request.text("route").value_or("auto");
  if (route != "auto" && route != "direct" && route != "host") refuse("route= takes auto, direct or host");
  work.backend.begin_copies();
  const auto asked = static_cast<std::size_t>(work.request.number("bytes", 16, 0x1p40, 0x1p26));
  const std::size_t bytes = std::min(asked, work.backend.facts().largest_transfer) / 16 * 16;
  const double seconds = work.seconds(0.2);
  const bool latency = work.request.number("latency", 0, 1, 0) != 0;

  const auto end_at = [&](Place place, Place other) -> End {
    const unsigned index = place ? *place : *other;
    Device& device = work.backend.device(index, work.request.word());
    if (!place) return {device.allocate_on_host(bytes, nodes[index]), nullptr};
    return {need(device, bytes), device.queue(Device::Share::whole)};
  };
  std::vector<Transfer*> possible;
  for (Transfer& transfer : transfers) {
    const bool direct =
        !transfer.from || !transfer.to || work.backend.connect(*transfer.from, *transfer.to, route != "host");
    transfer.route = direct ? "direct" : route == "direct" ? "unsupported" : "host";
    if (transfer.route == "unsupported") continue;
    transfer.source = end_at(transfer.from, transfer.to);
    transfer.target = end_at(transfer.to, transfer.from);
    possible.push_back(&transfer);
    work.progress(0);
  }

  Group group(work, possible);
  // The first wakes the links, and the second times a copy.
  group.copy_afresh(0);
  group.copy_afresh(0);
  if (!possible.empty()) group.measure(seconds);
  group.copy_afresh(0.95);
  if (latency) group.measure_latency();
  for (const Transfer& transfer : transfers) answer(transfer);
  work.finish(Line("done").count("bytes", bytes));
}

}  // namespace gpuvigil::probe
