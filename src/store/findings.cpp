#include "store/findings.hpp"

#include <algorithm>

#include "wire/uplink.hpp"

namespace gpuvigil::store {
namespace {

constexpr std::string_view select =
    "SELECT f.id, f.node, n.cluster, n.name, n.simulated, f.body, f.run, f.opened, f.closed, f.closed_because,"
    " f.acknowledged, f.acknowledged_by, f.silenced_until, f.silenced_by, f.cleared, f.cleared_by, f.comment, f.rule,"
    " f.severity FROM findings f JOIN nodes n ON n.id = f.node";

std::vector<StoredFinding> read_all(sqlite::Rows row) {
  const auto mark = [&](int column) {
    return row.is_null(column) ? std::nullopt : std::optional(Mark{row.real(column), row.text(column + 1)});
  };
  std::vector<StoredFinding> findings;
  while (row.next()) {
    auto finding = wire::decode_finding(row.bytes(5));
    if (!finding) {
      finding = Finding{.rule = row.text(17),
                        .severity = static_cast<Severity>(std::clamp<int64_t>(row.integer(18), 0, 2)),
                        .summary = "the stored finding is damaged"};
    }
    findings.push_back({row.integer(0), row.integer(1), row.text(2), row.text(3), row.integer(4) != 0,
                        std::move(*finding), static_cast<uint64_t>(row.integer(6)), row.real(7), row.maybe_real(8),
                        row.text(9), mark(10), mark(12), mark(14), row.text(16)});
  }
  return findings;
}

std::vector<StoredFinding> read_where(Database& database, std::string_view test,
                                      const std::vector<sqlite::Value>& values) {
  return read_all(database.query(std::string(select).append(" WHERE ").append(test), values));
}

std::vector<StoredFinding> open_on(Database& database, int64_t node_id) {
  return read_where(database, "f.node = ? AND f.closed IS NULL", {node_id});
}

// A new finding about the node. None if it is forgotten.
std::optional<StoredFinding> blank_for(Database& database, int64_t node_id) {
  auto row = database.query("SELECT cluster, name, simulated FROM nodes WHERE id = ? AND forgotten IS NULL", {node_id});
  if (!row.next()) return std::nullopt;
  return StoredFinding{
      .node_id = node_id, .cluster = row.text(0), .node = row.text(1), .simulated = row.integer(2) != 0};
}

void put(Database& database, StoredFinding finding, std::vector<StoredFinding>& changed) {
  save_finding(database, finding);
  if (finding.id == 0) finding.id = database.last_id();
  database.run("DELETE FROM hurt WHERE finding = ?", {finding.id});
  for (const Workload& workload : finding.finding.workloads)
    database.run("INSERT OR IGNORE INTO hurt VALUES (?, ?, ?)", {finding.id, workload.name, owner_of(workload)});
  changed.push_back(std::move(finding));
}

void close(Database& database, StoredFinding finding, const std::string& reason, double now,
           std::vector<StoredFinding>& changed) {
  finding.closed = std::max(now, finding.opened);
  finding.closed_because = reason;
  put(database, std::move(finding), changed);
}

void revise(StoredFinding& stored, const Finding& now) {
  const Finding& before = stored.finding;
  const bool worse = now.severity > before.severity || now.action > before.action;
  if (worse) stored.acknowledged.reset();
  if (now.active && (worse || now.count > before.count)) stored.cleared.reset();
  stored.finding = now;
}

// A lasting condition passes from job to job, and stays a finding of each. The present ones come first.
Finding with_earlier_victims(Finding now, const Finding& before) {
  for (const Workload& earlier : before.workloads) {
    const auto same = [&](const Workload& each) { return same_workload(each, earlier); };
    if (now.workloads.size() < 2 * most_listed_processes && std::ranges::none_of(now.workloads, same))
      now.workloads.push_back(earlier);
  }
  return now;
}

// The stored finding that this one is, or carries on.
std::optional<StoredFinding> counterpart(Database& database, const Tidings& tidings, const Finding& finding,
                                         std::vector<StoredFinding>& changed) {
  auto same = read_where(database, "f.node = ? AND f.origin_id = ? AND f.origin_time = ?",
                         {tidings.node_id, finding.life->id, finding.life->opened});
  if (!same.empty() && (!same.front().closed || !finding.active)) return std::move(same.front());
  if (!same.empty() && same.front().run == tidings.run && same.front().finding.life &&
      same.front().finding.life->revision > finding.life->revision)
    return std::move(same.front());
  for (StoredFinding& open :
       read_where(database, "f.node = ? AND f.closed IS NULL AND f.rule = ?", {tidings.node_id, finding.rule})) {
    if (!open.finding.life || !same_key(open.finding, finding)) continue;
    if (same.empty() && open.finding.life->boot == finding.life->boot) return std::move(open);
    close(database, std::move(open), same.empty() ? "the node was rebooted" : "its node no longer reports it",
          tidings.now, changed);
  }
  return same.empty() ? std::nullopt : std::optional(std::move(same.front()));
}

void take_one(Database& database, const Tidings& tidings, const StoredFinding& blank, const SentFinding& sent,
              std::vector<StoredFinding>& changed) {
  const Life& life = *sent.finding.life;
  StoredFinding stored = counterpart(database, tidings, sent.finding, changed).value_or(blank);
  const Finding finding = with_earlier_victims(sent.finding, stored.finding);
  if (stored.id == 0) {
    const double earliest = sent.by_wall_clock ? std::min(tidings.not_before, tidings.now) : 0;
    stored.opened = std::max(tidings.now - sent.opened_ago, earliest);
  } else if (const auto& known = stored.finding.life) {
    // An agent that has restarted may have gone back to an earlier revision.
    const bool older = stored.run == tidings.run && known->id == life.id && life.revision < known->revision;
    const bool same =
        stored.closed.has_value() == life.closed.has_value() && wire::encode(stored.finding) == wire::encode(finding);
    if (older || same) return;
  }
  revise(stored, finding);
  stored.run = tidings.run;
  stored.closed_because = life.closed_because;
  if (!life.closed) stored.closed.reset();
  if (life.closed && !stored.closed) stored.closed = std::max(tidings.now - sent.closed_ago, stored.opened);
  put(database, std::move(stored), changed);
}

}  // namespace

void save_finding(Database& database, const StoredFinding& finding) {
  const auto& life = finding.finding.life;
  const auto time = [](const std::optional<Mark>& mark) { return mark ? std::optional(mark->time) : std::nullopt; };
  const auto by = [](const std::optional<Mark>& mark) { return mark ? mark->by : ""; };
  const std::string body = wire::encode(finding.finding);
  database.run(
      "INSERT INTO findings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, "
      "?19)"
      " ON CONFLICT (id) DO UPDATE SET origin_id = ?3, origin_time = ?4, run = ?5, severity = ?7, gpu = ?8, closed = "
      "?10,"
      " closed_because = ?11, acknowledged = ?12, acknowledged_by = ?13, silenced_until = ?14, silenced_by = ?15,"
      " cleared = ?16, cleared_by = ?17, comment = ?18, body = ?19",
      {finding.id != 0 ? std::optional(finding.id) : std::nullopt, finding.node_id,
       life ? std::optional(life->id) : std::nullopt, life ? std::optional(life->opened) : std::nullopt, finding.run,
       finding.finding.rule, static_cast<int>(finding.finding.severity),
       finding.finding.gpu ? finding.finding.gpu->uuid : "", finding.opened, finding.closed, finding.closed_because,
       time(finding.acknowledged), by(finding.acknowledged), time(finding.silenced), by(finding.silenced),
       time(finding.cleared), by(finding.cleared), finding.comment, sqlite::Blob{body}});
}

std::vector<StoredFinding> take_findings(Database& database, const Tidings& tidings) {
  std::vector<StoredFinding> changed;
  const auto blank = blank_for(database, tidings.node_id);
  if (!blank) return changed;
  for (const SentFinding& sent : tidings.findings) take_one(database, tidings, *blank, sent, changed);
  if (!tidings.only_open) return changed;
  for (StoredFinding& open : open_on(database, tidings.node_id)) {
    const auto& life = open.finding.life;
    if (life && std::ranges::none_of(*tidings.only_open, [&](const Opening& opening) { return opening.is(*life); }))
      close(database, std::move(open), "its node no longer reports it", tidings.now, changed);
  }
  return changed;
}

std::vector<StoredFinding> set_own_findings(Database& database, int64_t node_id, const std::vector<Finding>& findings,
                                            double now) {
  std::vector<StoredFinding> changed;
  const auto blank = blank_for(database, node_id);
  if (!blank) return changed;
  std::vector<StoredFinding> open = open_on(database, node_id);
  std::erase_if(open, [](const StoredFinding& each) { return each.finding.life || is_of_job(each.finding); });
  for (const Finding& finding : findings) {
    if (std::erase_if(open, [&](const StoredFinding& each) { return same_key(each.finding, finding); }) > 0) continue;
    StoredFinding fresh = *blank;
    fresh.finding = finding;
    fresh.opened = now;
    put(database, std::move(fresh), changed);
  }
  for (StoredFinding& over : open) close(database, std::move(over), "its cause is gone", now, changed);
  return changed;
}

std::optional<StoredFinding> put_job_finding(Database& database, int64_t node_id, int64_t id, const Finding& finding,
                                             const std::string& closed_because, double now) {
  auto stored = id == 0 ? blank_for(database, node_id) : find_finding(database, id);
  if (!stored || stored->closed) return std::nullopt;
  if (id == 0) stored->opened = now;
  revise(*stored, finding);
  std::vector<StoredFinding> changed;
  closed_because.empty() ? put(database, std::move(*stored), changed)
                         : close(database, std::move(*stored), closed_because, now, changed);
  return std::move(changed.front());
}

std::vector<StoredFinding> close_findings(Database& database, int64_t node_id, const std::string& reason, double now) {
  std::vector<StoredFinding> changed;
  for (StoredFinding& open : open_on(database, node_id)) close(database, std::move(open), reason, now, changed);
  return changed;
}

std::vector<StoredFinding> list_findings(Database& database, const FindingFilter& filter) {
  const Filter& common = filter.common;
  Conditions where;
  if (common.id) where.add("f.id = ?", {common.id});
  // Without the subquery, SQLite walks all findings by time for the few that are open.
  if (common.current == true) where.add("f.id IN (SELECT id FROM findings WHERE closed IS NULL) AND f.cleared IS NULL");
  if (common.current == false) where.add("(f.closed IS NOT NULL OR f.cleared IS NOT NULL)");
  where.add_text("n.cluster = ?", common.cluster);
  where.add_text("f.gpu = ?", common.gpu);
  where.add_text("f.rule = ?", filter.rule);
  where.add_text("f.id IN (SELECT finding FROM hurt WHERE name = ?)", common.job);
  if (!filter.hurt.empty())
    where.add("f.id IN (SELECT finding FROM hurt WHERE name IN (SELECT value FROM json_each(?)))",
              {Conditions::list(filter.hurt)});
  if (filter.until) where.add("f.opened <= ?", {filter.until});
  if (!common.nodes.empty())
    where.add("f.node IN (SELECT id FROM nodes WHERE name IN (SELECT value FROM json_each(?)))",
              {Conditions::list(common.nodes)});
  if (!filter.severities.empty())
    where.add("f.severity IN (SELECT value FROM json_each(?))", {Conditions::list(filter.severities)});
  if (common.since) where.add("(f.closed IS NULL OR f.closed >= ?)", {common.since});
  // The job must be their own: a search by another project's must not tell which findings it shares.
  if (common.owners)
    where.add(
        "(EXISTS (SELECT 1 FROM hurt, json_each(?) WHERE finding = f.id AND ? IN ('', hurt.name)"
        " AND value IN (owner, n.cluster || '/' || owner)) OR f.id IN (SELECT value FROM json_each(?)))",
        {Conditions::list(*common.owners), common.job,
         Conditions::list(common.job.empty() ? filter.shown_anyway : std::vector<int64_t>())});
  if (common.after) where.add("(f.opened, f.id) < (SELECT opened, id FROM findings WHERE id = ?)", {common.after});
  return read_all(where.query(database, select, " ORDER BY f.opened DESC, f.id DESC", common.limit));
}

std::optional<StoredFinding> find_finding(Database& database, int64_t id) {
  auto found = read_where(database, "f.id = ?", {id});
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<StoredFinding> open_findings(Database& database) { return read_where(database, "f.closed IS NULL", {}); }

}  // namespace gpuvigil::store
