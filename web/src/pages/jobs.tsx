import { hubNow } from "../api/client";
import { useList } from "../api/hooks";
import type { Workload } from "../api/types";
import { duration, hours, percent, seconds, workloadName, workloadOwner } from "../lib/format";
import { links } from "../lib/links";
import { useChoice, useParam, withQuery } from "../lib/router";
import { Ago, Badge, RANK, StatusBadge } from "../parts/badges";
import { ClusterFilter, FilterChip, StateSwitch } from "../parts/controls";
import { Empty, Page, Stat } from "../parts/page";
import { Dash, Meter } from "../parts/reading";
import { type Column, Stacked, Table } from "../parts/table";
import { formatNumber, t } from "../texts";
import { OffendersLink } from "./offenders";

const STATES = ["running", "ended", "all"] as const;

export const JobStatus = ({ job }: { job: Workload }) =>
  job.status && !job.ended ? <StatusBadge status={job.status} /> : <Badge icon="tick">{t("filter.ended")}</Badge>;

export const runTime = (job: Workload): number =>
  (job.ended ? seconds(job.ended) : hubNow()) - seconds(job.began ?? "");

export const Hours = ({ value }: { value?: number | null }) =>
  value == null ? <Dash text={t("job.unwatched")} /> : hours(value);

export function IdleHours({ idle, all }: { idle?: number | null; all?: number | null }) {
  if (idle == null || !all) return <Dash text={t("job.unwatched")} />;
  return (
    <span class="reading idle-share">
      <span>
        {hours(idle)} <span class="limit">{t("job.idleShare", { share: percent(idle, all) })}</span>
      </span>
      <Meter share={idle / all} />
    </span>
  );
}

const COLUMNS: Column<Workload>[] = [
  {
    key: "name",
    title: t("column.workload"),
    value: (job) => job.pod ?? job.job,
    cell: (job) => (
      <Stacked below={workloadOwner(job)}>
        <a href={links.job(job)}>{workloadName(job)}</a>
      </Stacked>
    ),
  },
  ...(["user", "account", "namespace", "owner"] as const).map((key) => ({ key, value: (job: Workload) => job[key] })),
  {
    key: "status",
    title: t("column.status"),
    value: (job) => job.status,
    order: (job) => job.status && RANK[job.status],
    cell: (job) => <JobStatus job={job} />,
  },
  {
    key: "project",
    title: t("column.project"),
    value: (job) => job.project,
    cell: ({ project }) =>
      project ? <a href={links.project(project)}>{project}</a> : <span class="muted">{t("common.none")}</span>,
  },
  {
    key: "nodes",
    title: t("nav.nodes"),
    kind: "wide",
    value: (job) => job.nodes,
    cell: (job) => <Stacked below={job.cluster}>{job.nodes}</Stacked>,
  },
  { key: "cluster", value: (job) => job.cluster },
  { key: "gpu_count", title: t("column.gpus"), kind: "number", value: (job) => job.gpu_count },
  {
    key: "began",
    title: t("job.began"),
    kind: "number",
    value: (job) => job.began,
    cell: (job) => <Ago time={job.began} />,
  },
  {
    key: "seconds",
    title: t("job.runTime"),
    kind: "number",
    value: (job) => Math.max(0, Math.round(runTime(job))),
    cell: (job) => duration(runTime(job)),
  },
  {
    key: "gpu_hours",
    title: t("job.hours"),
    kind: "number",
    value: (job) => job.gpu_hours,
    cell: (job) => <Hours value={job.gpu_hours} />,
  },
  {
    key: "idle_gpu_hours",
    title: t("job.idleHours"),
    kind: "number",
    value: (job) => job.idle_gpu_hours,
    cell: (job) => <IdleHours idle={job.idle_gpu_hours} all={job.gpu_hours} />,
  },
];

function Totals({ jobs, partial }: { jobs: Workload[]; partial: boolean }) {
  const sum = (key: "gpu_hours" | "idle_gpu_hours"): number => jobs.reduce((total, job) => total + (job[key] ?? 0), 0);
  const hurt = jobs.filter((job) => job.status === "critical" || job.status === "warning").length;
  return (
    <div class="stats">
      <Stat label={t("column.workloads")} value={formatNumber(jobs.length)}>
        <small>{t(partial ? "jobs.partial" : "jobs.listed")}</small>
      </Stat>
      <Stat label={t("jobs.hurt")} value={formatNumber(hurt)}>
        <small>{t("jobs.hurtHelp")}</small>
      </Stat>
      <Stat label={t("job.hours")} value={hours(sum("gpu_hours"))}>
        <small>{t("job.hoursHelp")}</small>
      </Stat>
      <Stat label={t("job.idleHours")} value={<IdleHours idle={sum("idle_gpu_hours")} all={sum("gpu_hours")} />} />
    </div>
  );
}

export function JobsPage() {
  const [state] = useChoice("state", STATES);
  const query = {
    cluster: useParam("cluster"),
    node: useParam("node"),
    gpu: useParam("gpu"),
    user: useParam("user"),
    project: useParam("project"),
  };
  const jobs = useList<Workload>(withQuery("/workloads", { state, ...query }), "workloads", 5000);
  const filters = (
    <>
      {(["node", "gpu", "user", "project"] as const).map((name) => (
        <FilterChip key={name} name={name} label={t(`column.${name}`)} />
      ))}
      <ClusterFilter />
    </>
  );
  return (
    <Page title={t("nav.jobs")} about={t("jobs.about")} actions={[<OffendersLink />, <StateSwitch states={STATES} />]}>
      {jobs.data?.rows[0] && <Totals jobs={jobs.data.rows} partial={jobs.data.more} />}
      <Table
        title={t(`jobs.${state}`)}
        name="jobs"
        columns={COLUMNS}
        rows={jobs}
        sort={state === "running" ? "status" : "-began"}
        href={links.job}
        filters={filters}
        empty={<Empty icon="workload" title={t("jobs.none")} next={t("jobs.noneNext")} />}
      />
    </Page>
  );
}
