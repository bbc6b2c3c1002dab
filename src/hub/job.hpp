#pragma once

#include <memory>

#include "hub/job_findings.hpp"
#include "hub/slots.hpp"
#include "store/stints.hpp"

namespace gpuvigil::hub {

struct Job;

// A stint that goes on, or has only just ended. Times are uptimes, unless they say otherwise.
struct Tenancy : store::Stint {
  Job* job = nullptr;  // It lasts while this has not ended, or is still to be saved.
  // Where it is in its node, until it has left.
  size_t position = 0;
  std::optional<size_t> slice;
  std::optional<size_t> place;  // In the job's detector, which has whole GPUs that the job alone holds.
  std::optional<unsigned> world_size;
  stragglers::Record past;
  double until = 0;  // Unix time of its last summary. The first may be partly of the job before.
  // An agent that restarts lists no job for a moment, and a job's nodes do not all report its end at once.
  std::optional<double> left;
  bool ended = false;
  bool queued = false;  // To be saved.
  bool saving = false;

  Slot slot(const Node& in) const {
    return {in, in.gpus[position], slice ? &in.gpus[position].slices[*slice] : nullptr};
  }
};

using TenancyPtr = std::shared_ptr<Tenancy>;

// The workloads of a cluster and name space that have one job_name(), for as long as any holds a GPU.
struct Job {
  store::WorkloadName name;
  Workload workload;  // One of them.
  stragglers::JobWatch watch;
  double due = 0;
  double save_due = 0;
  std::vector<TenancyPtr> tenancies;
  size_t present = 0;       // Of those, the ones that have not left.
  std::string cannot_tell;  // Why a straggler could be missed, a line for each reason.
  JobFindings findings;
  bool writing = false;
};

// Takes the detector's reasons for `cannot_tell`, unless the job is ending, which would give reasons of its own.
void note_doubts(Job& job);

// Takes it out of its job's detector.
void release(Tenancy& tenancy);

}  // namespace gpuvigil::hub
