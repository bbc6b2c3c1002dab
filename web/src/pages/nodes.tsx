import { useList } from "../api/hooks";
import type { Node } from "../api/types";
import { shortModel } from "../lib/format";
import { links } from "../lib/links";
import { useChoice, useParam, withQuery } from "../lib/router";
import { ActionBadge, Ago, Badge, RANK, StatusBadge } from "../parts/badges";
import { ClusterFilter, FilterChip, Select } from "../parts/controls";
import { Empty, Page } from "../parts/page";
import { Meter } from "../parts/reading";
import { Fraction } from "../parts/slots";
import { type Column, Table } from "../parts/table";
import { t } from "../texts";
import { NoNodes } from "./fleet";

const STATUSES = ["", "critical", "warning", "unknown", "ok"] as const;
const href = (node: Node): string => links.node(node.cluster, node.name);

export const NodeBadges = ({ node }: { node: Node }) => (
  <span class="tags">
    <StatusBadge status={node.status} />
    {node.contact !== "live" && <Badge icon="clock">{t(`contact.${node.contact}`)}</Badge>}
    {node.drained && <Badge icon="blocked">{t("node.drained")}</Badge>}
    <ActionBadge action={node.action} />
  </span>
);

const COLUMNS: Column<Node>[] = [
  {
    key: "name",
    title: t("column.node"),
    value: (node) => node.name,
    cell: (node) => <a href={href(node)}>{node.name}</a>,
  },
  { key: "cluster", title: t("column.cluster"), value: (node) => node.cluster },
  {
    key: "status",
    title: t("column.status"),
    value: (node) => node.status,
    order: (node) => RANK[node.status],
    cell: (node) => <NodeBadges node={node} />,
  },
  { key: "action", value: (node) => node.action },
  { key: "contact", value: (node) => node.contact },
  { key: "drained", value: (node) => node.drained },
  { key: "models", title: t("column.model"), value: (node) => node.models.map(shortModel).join(", ") || null },
  { key: "driver", title: t("column.driver"), value: (node) => node.driver },
  {
    key: "gpus_in_use",
    title: t("pool.gpusInUse"),
    kind: "number",
    value: (node) => node.gpus_in_use,
    cell: (node) => (
      <span class="reading">
        <Fraction part={node.gpus_in_use} whole={node.gpu_count} />
        <Meter share={node.gpus_in_use / (node.gpu_count || 1)} />
      </span>
    ),
  },
  { key: "gpu_count", value: (node) => node.gpu_count },
  {
    key: "findings",
    title: t("nav.findings"),
    kind: "number",
    value: ({ findings_by_severity: { critical, warning, info } }) => critical + warning + info,
  },
  {
    key: "last_seen",
    title: t("node.lastSeen"),
    kind: "number",
    value: (node) => node.last_seen,
    cell: (node) => <Ago time={node.last_seen} />,
  },
];

export function NodesPage() {
  const [status, setStatus] = useChoice("status", STATUSES);
  const path = withQuery("/nodes", { status, cluster: useParam("cluster"), node: useParam("node") });
  const nodes = useList<Node>(path, "nodes", 20_000);
  const filters = (
    <>
      <FilterChip name="node" label={t("nav.nodes")} />
      <ClusterFilter />
      <Select
        label={t("column.status")}
        value={status}
        choices={STATUSES}
        text={(each) => (each ? t(`status.${each}`) : t("filter.anyStatus"))}
        onChange={setStatus}
      />
    </>
  );
  return (
    <Page title={t("nav.nodes")} about={t("nodes.about")}>
      <Table
        title={nodes.data ? t("count.nodes", { n: nodes.data.total ?? 0 }) : t("nav.nodes")}
        name="nodes"
        columns={COLUMNS}
        rows={nodes}
        sort="status"
        href={href}
        filters={filters}
        empty={path === "/nodes" ? <NoNodes /> : <Empty icon="node" title={t("map.empty")} next={t("filter.widen")} />}
      />
    </Page>
  );
}
