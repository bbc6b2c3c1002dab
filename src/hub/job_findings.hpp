#pragma once

#include <functional>
#include <list>

#include "hub/fleet.hpp"
#include "stragglers/job_watch.hpp"

namespace gpuvigil::hub {

// One job's findings, from its detector to the database. Times are uptimes.
class JobFindings {
 public:
  // What can be said of a finding's subject when the detector does not report it.
  struct Absence {
    enum class Kind : uint8_t {
      unseen,  // Its node or its GPU is not heard.
      unsure,  // It may come back.
      watched,
      gone,
    };
    Kind kind{};
    std::string because;  // Why it would be closed.
  };

  struct Entry {
    NodePtr node;
    Finding finding;
    int64_t id = 0;  // Until it is stored.
    std::string closed_because;
    bool urgent = true;
    double written = 0;
    // It stands without the detector's word until then, at no less than its severity.
    double held_until = 0;
    bool missed = false;  // By the detector, at the last judgement.
    // What it had come to when the detector lost sight of it, to which a new start is added.
    std::optional<Slowness> before;
    std::optional<Slowness> last_reported;
  };

  struct Terms {
    double now = 0;
    const health::Settings& rules;
    double report_seconds = 0;
  };

  // Takes over one that an earlier run of the hub left open.
  void resume(const NodePtr& node, const store::StoredFinding& stored, const Terms& terms);

  // `reported` are all that the detector has now.
  void update(std::vector<std::pair<NodePtr, Finding>> reported, const std::function<Absence(const Entry&)>& ask,
              const Terms& terms);

  // Those with news, and those whose figures were written before `stale`. They stay until stored() drops them.
  std::vector<Entry*> due(double stale);

  // `sent` is the entry as it was written.
  void stored(Entry& entry, const Entry& sent, const std::optional<store::StoredFinding>& stored);

  bool empty() const { return entries_.empty(); }

 private:
  std::list<Entry> entries_;
};

}  // namespace gpuvigil::hub
