import { useList } from "../api/hooks";
import type { Finding } from "../api/types";
import { workloadName } from "../lib/format";
import { links } from "../lib/links";
import { useChoice, useParam, withQuery } from "../lib/router";
import { ActionBadge, Ago, RANK, StatusBadge, WorkloadLinks } from "../parts/badges";
import { ClusterFilter, FilterChip, Select, StateSwitch } from "../parts/controls";
import { Marks, stateOf } from "../parts/findings";
import { Empty, Page } from "../parts/page";
import { type Column, Stacked, Table } from "../parts/table";
import { t } from "../texts";
import { OffendersLink } from "./offenders";

const STATES = ["active", "closed", "all"] as const;
const SEVERITIES = ["", "critical", "warning", "info"] as const;
const href = (finding: Finding): string => links.finding(finding.id);

const COLUMNS: Column<Finding>[] = [
  { key: "id", value: (finding) => finding.id },
  {
    key: "severity",
    title: t("column.severity"),
    value: (finding) => finding.severity,
    order: (finding) => RANK[finding.severity],
    cell: (finding) => <StatusBadge status={finding.severity} />,
  },
  {
    key: "summary",
    title: t("column.finding"),
    kind: "wide",
    value: (finding) => finding.summary,
    cell: (finding) => (
      <Stacked below={finding.rule}>
        <a href={href(finding)}>{finding.summary}</a>
      </Stacked>
    ),
  },
  { key: "rule", value: (finding) => finding.rule },
  {
    key: "node",
    title: t("column.node"),
    value: (finding) => finding.node,
    cell: ({ cluster, node }) => (
      <Stacked below={cluster}>
        <a href={links.node(cluster, node)}>{node}</a>
      </Stacked>
    ),
  },
  { key: "cluster", value: (finding) => finding.cluster },
  { key: "gpu", value: (finding) => finding.gpu?.uuid },
  {
    key: "workloads",
    title: t("finding.affected"),
    value: (finding) => finding.workloads.map(workloadName).join(" "),
    cell: (finding) => <WorkloadLinks {...finding} />,
  },
  {
    key: "action",
    title: t("column.action"),
    value: (finding) => finding.action,
    cell: (finding) => (
      <span class="tags">
        {finding.active && <ActionBadge action={finding.action} />}
        <Marks finding={finding} />
      </span>
    ),
  },
  { key: "state", value: stateOf },
  {
    key: "opened",
    title: t("finding.opened"),
    kind: "number",
    value: (finding) => finding.opened,
    cell: (finding) => <Ago time={finding.opened} />,
  },
  { key: "closed", value: (finding) => finding.closed },
];

export function FindingsPage() {
  const [state] = useChoice("state", STATES);
  const [severity, setSeverity] = useChoice("severity", SEVERITIES);
  const narrowed = {
    severity,
    cluster: useParam("cluster"),
    node: useParam("node"),
    gpu: useParam("gpu"),
    job: useParam("job"),
  };
  const findings = useList<Finding>(withQuery("/findings", { state, ...narrowed }), "findings", 2000);
  const filters = (
    <>
      <FilterChip name="node" label={t("column.node")} />
      <FilterChip name="gpu" label={t("column.gpu")} />
      <FilterChip name="job" label={t("column.workload")} />
      <ClusterFilter />
      <Select
        label={t("column.severity")}
        value={severity}
        choices={SEVERITIES}
        text={(each) => (each ? t(`status.${each}`) : t("filter.anySeverity"))}
        onChange={setSeverity}
      />
    </>
  );
  const calm = state === "active" && !Object.values(narrowed).some(Boolean);
  return (
    <Page
      title={t("nav.findings")}
      about={t("findings.about")}
      actions={[<OffendersLink />, <StateSwitch states={STATES} />]}
    >
      <Table
        title={t(`findings.${state}`)}
        name="findings"
        columns={COLUMNS}
        rows={findings}
        sort={state === "active" ? "severity" : "-opened"}
        href={href}
        filters={filters}
        empty={
          calm ? (
            <Empty icon="ok" title={t("findings.none")} next={t("findings.noneNext")} />
          ) : (
            <Empty icon="finding" title={t("findings.noMatch")} next={t("filter.widen")} />
          )
        }
      />
    </Page>
  );
}
