#include "wire/helper.hpp"

#include <cstring>

#include "wire/helper.pb.h"

namespace gpuvigil::wire {
namespace {

template <typename T>
std::optional<T> when(bool present, T value) {
  return present ? std::optional(value) : std::nullopt;
}

Evidence evidence_of(const std::string& text) { return {.source = nvml_source, .text = text}; }

template <typename Problem>
void write_problem(const Problem& problem, pb::Problem& out) {
  out.set_kind(static_cast<uint32_t>(problem.kind));
  out.set_evidence(problem.evidence.text);
}

template <typename Problem>
Problem read_problem(const pb::Problem& in) {
  return {static_cast<typename Problem::Kind>(in.kind()), evidence_of(in.evidence())};
}

void write(const MigInstance& instance, pb::MigInstance& out) {
  if (instance.index) out.set_index(*instance.index);
  if (instance.gpu_instance) out.set_gpu_instance(*instance.gpu_instance);
  if (instance.compute_instance) out.set_compute_instance(*instance.compute_instance);
  out.set_profile(instance.profile);
  out.set_uuid(instance.uuid);
  if (instance.memory_used_mib) out.set_memory_used_mib(*instance.memory_used_mib);
  if (instance.memory_total_mib) out.set_memory_total_mib(*instance.memory_total_mib);
}

void write(unsigned number, const NvLink& link, pb::NvLink& out) {
  out.set_number(number);
  if (link.active) out.set_active(*link.active);
  if (link.gigabytes_per_second) out.set_gigabytes_per_second(*link.gigabytes_per_second);
  if (link.replay_errors) out.set_replay_errors(*link.replay_errors);
  if (link.recovery_errors) out.set_recovery_errors(*link.recovery_errors);
  if (link.crc_errors) out.set_crc_errors(*link.crc_errors);
  out.set_evidence(link.evidence.text);
}

void write(const Gpu& gpu, pb::Progress& out) {
  out.set_uuid(gpu.id.uuid);
  if (gpu.id.pci) out.set_pci(to_string(*gpu.id.pci));
  out.set_model(gpu.model);
  out.set_serial(gpu.serial);
  out.set_vbios(gpu.vbios);
  if (gpu.minor_number) out.set_minor_number(*gpu.minor_number);
  for (const auto& [field, reading] : gpu.readings) {
    pb::Reading& entry = *out.add_readings();
    entry.set_field(static_cast<uint32_t>(field));
    if (reading.value) entry.set_value(*reading.value);
    entry.set_missing(static_cast<uint32_t>(reading.missing));
    entry.set_evidence(reading.evidence.text);
  }
  for (const Process& process : gpu.processes) {
    pb::Process& entry = *out.add_processes();
    entry.set_pid(process.pid.value_or(0));
    entry.set_name(process.name);
    if (process.memory_mib) entry.set_memory_mib(*process.memory_mib);
    if (process.gpu_instance) entry.set_gpu_instance(*process.gpu_instance);
  }
  for (const MigInstance& instance : gpu.mig_instances) write(instance, *out.add_mig_instances());
  for (const auto& [number, link] : gpu.nvlinks) write(number, link, *out.add_nvlinks());
  if (gpu.outage) write_problem(*gpu.outage, *out.mutable_outage());
}

Gpu read_gpu(const pb::Progress& in) {
  Gpu gpu{.id = {.index = in.index(), .uuid = in.uuid(), .pci = parse_pci(in.pci())},
          .model = in.model(),
          .serial = in.serial(),
          .vbios = in.vbios(),
          .minor_number = when(in.has_minor_number(), in.minor_number())};
  for (const pb::Reading& entry : in.readings()) {
    if (entry.field() >= all_fields().size()) continue;
    gpu.readings[static_cast<Field>(entry.field())] = {
        when(entry.has_value(), entry.value()), static_cast<Missing>(entry.missing()), evidence_of(entry.evidence())};
  }
  for (const pb::Process& entry : in.processes()) {
    gpu.processes.push_back({entry.pid(), entry.name(), when(entry.has_memory_mib(), entry.memory_mib()),
                             when(entry.has_gpu_instance(), entry.gpu_instance())});
  }
  for (const pb::MigInstance& entry : in.mig_instances()) {
    gpu.mig_instances.push_back({when(entry.has_index(), entry.index()),
                                 when(entry.has_gpu_instance(), entry.gpu_instance()),
                                 when(entry.has_compute_instance(), entry.compute_instance()), entry.profile(),
                                 entry.uuid(), when(entry.has_memory_used_mib(), entry.memory_used_mib()),
                                 when(entry.has_memory_total_mib(), entry.memory_total_mib())});
  }
  for (const pb::NvLink& entry : in.nvlinks()) {
    gpu.nvlinks[entry.number()] = {when(entry.has_active(), entry.active()),
                                   when(entry.has_gigabytes_per_second(), entry.gigabytes_per_second()),
                                   when(entry.has_replay_errors(), entry.replay_errors()),
                                   when(entry.has_recovery_errors(), entry.recovery_errors()),
                                   when(entry.has_crc_errors(), entry.crc_errors()),
                                   evidence_of(entry.evidence())};
  }
  if (in.has_outage()) gpu.outage = read_problem<Outage>(in.outage());
  return gpu;
}

}  // namespace

std::string encode(const HelperMessage& message) {
  pb::HelperMessage out;
  if (const auto* started = std::get_if<Started>(&message)) {
    pb::Started& body = *out.mutable_started();
    body.set_driver(started->driver);
    body.set_gpu_count(started->gpu_count);
    if (started->problem) write_problem(*started->problem, *body.mutable_problem());
  } else {
    const auto& progress = std::get<Progress>(message);
    pb::Progress& body = *out.mutable_progress();
    body.set_index(progress.index);
    body.set_calls(progress.calls);
    body.set_current_call(progress.current_call);
    body.set_finished(progress.finished);
    write(progress.gpu, body);
  }
  const auto size = static_cast<uint32_t>(out.ByteSizeLong());
  std::string bytes(sizeof size, '\0');
  std::memcpy(bytes.data(), &size, sizeof size);
  out.AppendToString(&bytes);
  return bytes;
}

Result<std::optional<HelperMessage>> take_message(std::string& bytes) {
  uint32_t size = 0;
  if (bytes.size() < sizeof size) return std::nullopt;
  std::memcpy(&size, bytes.data(), sizeof size);
  if (bytes.size() - sizeof size < size) return std::nullopt;
  pb::HelperMessage in;
  const bool parsed = in.ParseFromArray(&bytes[sizeof size], static_cast<int>(size));
  bytes.erase(0, sizeof size + size);
  if (!parsed || in.body_case() == pb::HelperMessage::BODY_NOT_SET)
    return fail("the NVML helper sent a damaged message");
  if (in.has_progress()) {
    const pb::Progress& body = in.progress();
    return Progress{body.index(), body.calls(), body.current_call(), body.finished(), read_gpu(body)};
  }
  Started started{in.started().driver(), in.started().gpu_count()};
  if (in.started().has_problem()) started.problem = read_problem<DriverProblem>(in.started().problem());
  return started;
}

}  // namespace gpuvigil::wire
