import { isAdmin } from "../api/client";
import { useApi } from "../api/hooks";
import type { Flag, Pool, Project } from "../api/types";
import { workloadName, workloadOwner } from "../lib/format";
import { links } from "../lib/links";
import { withQuery } from "../lib/router";
import { Badge } from "../parts/badges";
import { Button } from "../parts/controls";
import { EditButton } from "../parts/editor";
import { Card, Empty, Outdated, Page, Stat, Waiting, WaitingPage } from "../parts/page";
import { Distribution, PoolCards, SlotLegend, SlotStats } from "../parts/slots";
import { type Column, Stacked, Table } from "../parts/table";
import { formatNumber, t } from "../texts";

const FLAGS: Column<Flag>[] = [
  {
    key: "kind",
    title: t("flag.kind"),
    value: (flag) => flag.kind,
    cell: (flag) => (
      <Badge tone="warning" icon={flag.kind === "outside" ? "outside" : "warning"}>
        {t(`flag.${flag.kind}`)}
      </Badge>
    ),
  },
  {
    key: "workload",
    title: t("column.workload"),
    value: ({ workload }) => workload && (workload.pod ?? workload.job),
    cell: ({ workload }) =>
      workload ? (
        <Stacked below={workloadOwner(workload)}>
          <a href={links.job(workload)}>{workloadName(workload)}</a>
        </Stacked>
      ) : (
        <span class="muted">{t("slot.outsideShort")}</span>
      ),
  },
  {
    key: "pool",
    title: t("column.pool"),
    value: (flag) => flag.pool,
    cell: ({ pool }) => (pool ? <a href={links.pool(pool)}>{pool}</a> : <span class="muted">{t("flag.noPool")}</span>),
  },
  { key: "cluster", title: t("column.cluster"), value: (flag) => flag.cluster },
  { key: "nodes", title: t("nav.nodes"), kind: "wide", value: (flag) => flag.nodes },
  { key: "slots", title: t("column.slots"), kind: "number", value: (flag) => flag.slots },
];

export function ProjectPage({ name }: { name: string }) {
  const loaded = useApi<Project & { flags: Flag[] }>(links.project(name));
  const pools = useApi<{ pools: Pool[] }>(withQuery("/pools", { project: name }));
  const project = loaded.data;
  if (!project) return <WaitingPage title={name} on={loaded} />;
  const about = (["accounts", "namespaces", "clusters"] as const)
    .filter((key) => project[key].length)
    .map((key) => t("filter.chip", { label: t(`project.${key}`), value: project[key].join(", ") }));
  return (
    <Page
      title={name}
      trail={[[t("nav.projects"), "/projects"]]}
      about={about.join(" · ")}
      actions={
        <>
          <EditButton href={links.project(name)} source={project.source} />
          <Button icon="workload" text={t("nav.jobs")} href={withQuery("/jobs", { project: name })} />
          {isAdmin() && (
            <Button kind="primary" icon="plus" text={t("pool.new")} href={withQuery("/new/pool", { project: name })} />
          )}
        </>
      }
    >
      <Outdated of={loaded} />
      <div class="stats">
        <SlotStats counts={project} />
        <Stat label={t("project.outside")} value={formatNumber(project.outside)}>
          <small>{t("project.outsideHelp")}</small>
        </Stat>
      </div>
      {project.profiles.length > 0 && (
        <Card title={t("project.distribution")} about={t("project.distributionHelp")} actions={<SlotLegend />}>
          <Distribution profiles={project.profiles} />
        </Card>
      )}
      <h2>{t("nav.pools")}</h2>
      {pools.data?.pools.length ? (
        <PoolCards pools={pools.data.pools} />
      ) : (
        <div class="card">
          {pools.data ? (
            <Empty
              icon="pool"
              title={t("project.noPools")}
              next={t(isAdmin() ? "pools.noneAdmin" : "common.askAdmin")}
            />
          ) : (
            <Waiting on={pools} />
          )}
        </div>
      )}
      {project.flags.length > 0 && (
        <Table
          title={t("project.flags")}
          about={t("project.flagsHelp")}
          name="flags"
          prefix="flags"
          size={10}
          columns={FLAGS}
          rows={project.flags}
        />
      )}
    </Page>
  );
}
