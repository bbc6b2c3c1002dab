import { isLimited } from "../api/client";
import { useFleet } from "../api/fleet";
import { type List, useList } from "../api/hooks";
import type { ByStatus, Finding, Fleet } from "../api/types";

import { withQuery } from "../lib/router";
import { MapCard, useMap } from "../map/map";
import { StatusBadge, StatusIcon, type Tone } from "../parts/badges";
import { byUrgency, FindingList } from "../parts/findings";
import { Card, Empty, Notice, Outdated, Page, Stat, Waiting, WaitingPage } from "../parts/page";
import { Bar } from "../parts/slots";
import { formatNumber, t } from "../texts";

const SHOWN = 5;
const WORST_FIRST = ["critical", "warning", "unknown", "ok"] as const;

function Breakdown({ counts, href }: { counts: [Tone, number][]; href?: (tone: Tone) => string }) {
  const text = ([tone, n]: [Tone, number]): string => t(`tally.${tone}`, { n });
  const present = counts.filter(([, n]) => n > 0);
  const troubled = present.filter(([tone]) => tone !== "ok");
  return (
    <>
      <Bar parts={counts} label={present.map(text).join(", ") || t("common.none")} />
      <span class="tally">
        {(troubled.length ? troubled : present).map((count) => (
          <span key={count[0]}>
            <StatusIcon status={count[0]} />
            {href ? <a href={href(count[0])}>{text(count)}</a> : text(count)}
          </span>
        ))}
      </span>
    </>
  );
}

function Totals({ fleet }: { fleet: Fleet }) {
  const byStatus = (counts: ByStatus): [Tone, number][] => WORST_FIRST.map((status) => [status, counts[status]]);
  const { critical, warning, info } = fleet.findings;
  const free = fleet.gpus - fleet.gpus_in_use;
  return (
    <div class="stats">
      <Stat label={t("nav.nodes")} value={formatNumber(fleet.nodes)}>
        <Breakdown counts={byStatus(fleet.nodes_by_status)} href={(status) => withQuery("/nodes", { status })} />
      </Stat>
      <Stat label={t("column.gpus")} value={formatNumber(fleet.gpus)}>
        <Breakdown counts={byStatus(fleet.gpus_by_status)} />
      </Stat>
      <Stat label={t("fleet.findings")} value={formatNumber(critical + warning + info)}>
        <Breakdown
          counts={[
            ["critical", critical],
            ["warning", warning],
            ["info", info],
          ]}
          href={(severity) => withQuery("/findings", { severity })}
        />
      </Stat>
      <Stat label={t("pool.gpusInUse")} value={formatNumber(fleet.gpus_in_use)} unit={`/ ${formatNumber(fleet.gpus)}`}>
        <Bar
          parts={[
            ["in_use", fleet.gpus_in_use],
            ["available", free],
          ]}
          label={t("fleet.unheld", { n: free })}
        />
        <small>{t("fleet.unheld", { n: free })}</small>
      </Stat>
    </div>
  );
}

function Attention({ fleet, critical, warnings }: { fleet: Fleet; critical: List<Finding>; warnings: List<Finding> }) {
  const findings = critical.data && warnings.data && [...critical.data.rows, ...warnings.data.rows].sort(byUrgency);
  const total = fleet.findings.critical + fleet.findings.warning;
  const unknown = fleet.nodes_by_status.unknown;
  const all = (
    <a href="/findings">{total > SHOWN ? t("fleet.moreFindings", { n: total - SHOWN }) : t("fleet.allFindings")}</a>
  );
  return (
    <Card flush title={t("fleet.attention")} actions={all}>
      <Outdated of={critical} />
      {!findings ? (
        <Waiting on={critical.error ? critical : warnings} />
      ) : findings.length ? (
        <FindingList findings={findings.slice(0, SHOWN)} />
      ) : unknown ? (
        <Empty icon="unknown" title={t("fleet.unknown", { n: unknown })} next={t("fleet.unknownNext")} />
      ) : (
        <Empty icon="ok" title={t("fleet.calm")} next={t("fleet.calmNext")} />
      )}
    </Card>
  );
}

export function NoNodes() {
  return isLimited() ? (
    <Empty icon="node" title={t("fleet.emptyLimited")} next={t("fleet.emptyLimitedNext")} />
  ) : (
    <Empty icon="node" title={t("fleet.empty")} next={t("fleet.emptyNext")}>
      <code>{t("fleet.emptyCommands", { hub: location.origin })}</code>
    </Empty>
  );
}

export function FleetPage() {
  const loaded = useFleet();
  // Asked apart, so that no number of newer warnings can push a critical finding out.
  const critical = useList<Finding>("/findings?severity=critical", "findings", 50);
  const warnings = useList<Finding>("/findings?severity=warning", "findings", 50);
  // All are asked for here, so that none waits for another's answer.
  const map = useMap();
  const fleet = loaded.data;
  if (!fleet) return <WaitingPage title={t("nav.fleet")} on={loaded} />;
  const troubled = fleet.nodes_by_status.critical + fleet.nodes_by_status.warning;
  const about = [
    t("count.clusters", { n: fleet.clusters.length }),
    troubled > 0 && t("fleet.troubled", { n: troubled }),
    fleet.silent_nodes > 0 && t("fleet.silent", { n: fleet.silent_nodes }),
  ];
  return (
    <Page
      title={t("nav.fleet")}
      badges={<StatusBadge status={fleet.status} />}
      about={about.filter(Boolean).join(" · ")}
    >
      <Outdated of={loaded} />
      {fleet.problems.map((problem) => (
        <Notice key={problem} tone="warning">
          {t("fleet.problem", { problem })}
        </Notice>
      ))}
      {fleet.nodes ? (
        <>
          <Totals fleet={fleet} />
          <Attention fleet={fleet} critical={critical} warnings={warnings} />
          <MapCard map={map} />
        </>
      ) : (
        <div class="card">
          <NoNodes />
        </div>
      )}
    </Page>
  );
}
