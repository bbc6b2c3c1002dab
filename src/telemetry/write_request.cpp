#include "telemetry/write_request.hpp"

#include <snappy.h>

#include <bit>
#include <optional>

#include "report/terminal.hpp"
#include "telemetry/remote_series.hpp"
#include "telemetry/remote_write.pb.h"

namespace gpuvigil::telemetry {
namespace {

constexpr auto stale_marker = std::bit_cast<double>(uint64_t{0x7ff0000000000002});

// Messages in a row read as one, so each series is a request of its own, and the same few objects serve for all.
class Encoder {
 public:
  void add(const Parcel& parcel) {
    parcel_ = &parcel;
    samples_.clear();
    decode(parcel.block, raw_step, samples_);
    place_ = {report::printable(parcel.subject->cluster),
              parcel.subject->index ? std::to_string(*parcel.subject->index) : "",
              report::printable(parcel.subject->node), report::printable(parcel.subject->uuid)};
    add_fields();
    if (parcel.seen.reasons) add_reasons(*parcel.seen.reasons);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  using Value = std::optional<double>;

  void add_fields() {
    for (size_t field = 0; field < summary_fields.size(); ++field) {
      if ((parcel_->seen.fields >> field & 1U) == 0) continue;
      for (const Stat& stat : stats) {
        label(field_metric(field), "", stat.label);
        append([&](const GpuSummary& summary) {
          const auto& spread = summary.spreads[field];
          return spread ? Value((*spread).*stat.member / summary_fields[field].steps_per_unit) : Value();
        });
      }
    }
  }

  void add_reasons(uint32_t seen) {
    label(reasons_metric, "", "");
    append([](const GpuSummary& summary) { return Value(summary.reasons); });
    for (uint32_t bit = 1; bit != 0; bit <<= 1U) {
      if ((seen & bit) == 0) continue;
      label(reason_metric, std::to_string(bit), "");
      append(
          [&](const GpuSummary& summary) { return summary.reasons ? Value((*summary.reasons & bit) != 0) : Value(); });
    }
  }

  // The protocol wants them sorted by name, and none empty.
  void label(std::string_view metric, std::string_view bit, std::string_view stat) {
    using Label = std::pair<std::string_view, std::string_view>;
    series_.clear_labels();
    for (const auto& [name, value] : {Label{"__name__", metric},
                                      {"bit", bit},
                                      {"cluster", place_.cluster},
                                      {"gpu", place_.gpu},
                                      {"node", place_.node},
                                      {"simulated", parcel_->subject->simulated ? "true" : ""},
                                      {"stat", stat},
                                      {"uuid", place_.uuid}}) {
      if (value.empty()) continue;
      pb::Label& added = *series_.add_labels();
      added.mutable_name()->assign(name);
      added.mutable_value()->assign(value);
    }
  }

  void append(const auto& value_of) {
    series_.clear_samples();
    for (const Sample& sample : samples_)
      if (const Value value = value_of(sample.summary)) put(sample.time, *value);
    // Just before the next sample's time, which a new track with the same labels may use.
    if (parcel_->ends_track()) put(parcel_->block.last + raw_step - 1, stale_marker);
    if (series_.samples_size() > 0) request_.AppendToString(&bytes_);
  }

  void put(int64_t time, double value) {
    pb::Sample& sample = *series_.add_samples();
    sample.set_value(value);
    sample.set_milliseconds(time * 1000);
  }

  struct Place {
    std::string cluster;
    std::string gpu;
    std::string node;
    std::string uuid;
  };

  const Parcel* parcel_ = nullptr;
  Place place_;
  Samples samples_;
  pb::WriteRequest request_;
  pb::TimeSeries& series_ = *request_.add_series();
  std::string bytes_;
};

}  // namespace

std::string write_request(std::span<const Parcel> parcels) {
  Encoder encoder;
  for (const Parcel& parcel : parcels) encoder.add(parcel);
  std::string body;
  snappy::Compress(encoder.bytes().data(), encoder.bytes().size(), &body);
  return body;
}

}  // namespace gpuvigil::telemetry
