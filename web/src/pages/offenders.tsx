// How GPUs have done across jobs: the worst of the fleet, and the record of one.
import { useApi } from "../api/hooks";
import type { JobRecord, Offender } from "../api/types";
import { duration, hours, percent, placeName, shortModel, shortUuid } from "../lib/format";
import { links } from "../lib/links";
import { useParam, withQuery } from "../lib/router";
import { Ago } from "../parts/badges";
import { Button, ClusterFilter } from "../parts/controls";
import { gpuHref } from "../parts/gpu_table";
import { Card, Empty, Facts, Outdated, Page, WaitingPage } from "../parts/page";
import { Dash } from "../parts/reading";
import { type Column, Stacked, Table } from "../parts/table";
import { t } from "../texts";

export const OffendersLink = () => <Button icon="clock" text={t("record.offenders")} href="/stragglers" />;

const RECORD: Column<JobRecord>[] = [
  {
    key: "jobs_named",
    title: t("record.named"),
    kind: "number",
    value: (record) => record.jobs_named,
    cell: ({ jobs, jobs_named: value, jobs_named_by_timings: n }) => (
      <Stacked below={n > 0 && t("record.timings", { n })}>{t("gpu.of", { value, most: jobs })}</Stacked>
    ),
  },
  ...(["jobs", "jobs_named_by_timings", "compared_hours"] as const).map((key) => ({
    key,
    value: (record: JobRecord) => record[key],
  })),
  {
    key: "causes",
    title: t("record.causes"),
    kind: "wide",
    value: ({ causes }) =>
      causes.map(({ cause, jobs }) => t("record.cause", { cause: t(`cause.${cause}`), n: jobs })).join(", ") ||
      t("common.none"),
  },
  {
    key: "usual_lag_percent",
    title: t("record.lag"),
    kind: "number",
    value: (record) => record.usual_lag_percent,
    cell: ({ usual_lag_percent: lag, compared_hours: compared }) =>
      lag === null ? (
        <Dash text={t("record.uncompared")} />
      ) : (
        <Stacked below={t("record.compared", { length: duration(compared * 3600) })}>{percent(lag)}</Stacked>
      ),
  },
  {
    key: "gpu_hours_lost",
    title: t("record.lost"),
    kind: "number",
    value: (record) => record.gpu_hours_lost,
    cell: ({ gpu_hours_lost: lost }) => (lost === null ? <Dash text={t("record.uncosted")} /> : hours(lost)),
  },
  {
    key: "last_named",
    title: t("record.last"),
    kind: "number",
    value: (record) => record.last_named,
    cell: ({ last_named: time, last_finding: id, active }) =>
      time ? (
        <a href={id === null ? undefined : links.finding(id)}>{active ? t("time.still") : <Ago time={time} />}</a>
      ) : (
        t("record.never")
      ),
  },
];

const COLUMNS: Column<Offender>[] = [
  {
    key: "node",
    title: t("column.gpu"),
    value: (gpu) => gpu.node,
    cell: (gpu) => (
      <Stacked below={[gpu.cluster, shortModel(gpu.model ?? ""), shortUuid(gpu.uuid)].filter(Boolean).join(" · ")}>
        <a href={links.gpu(gpu.uuid)}>{placeName(gpu)}</a>
      </Stacked>
    ),
  },
  ...(["index", "cluster", "uuid", "model"] as const).map((key) => ({ key, value: (gpu: Offender) => gpu[key] })),
  ...RECORD,
];

export const RecordCard = ({ record }: { record: JobRecord & { days: number } }) => (
  <Card
    title={t("record.title")}
    about={t("record.days", { n: record.days })}
    actions={<a href="/stragglers">{t("record.offenders")}</a>}
  >
    <Facts items={RECORD.map(({ title, cell, value }) => title !== undefined && [title, (cell ?? value)(record)])} />
  </Card>
);

export function OffendersPage() {
  const loaded = useApi<{ days: number; total: number; stragglers: Offender[] }>(
    withQuery("/stragglers", { cluster: useParam("cluster"), limit: 1000 }),
  );
  if (!loaded.data) return <WaitingPage title={t("record.offenders")} on={loaded} />;
  const { days, total, stragglers } = loaded.data;
  const some = total > stragglers.length && t("record.some", { shown: stragglers.length, n: total });
  return (
    <Page title={t("record.offenders")} trail={[[t("nav.findings"), "/findings"]]} about={t("record.about")}>
      <Outdated of={loaded} />
      <Table
        title={t("record.table")}
        about={[t("record.days", { n: days }), some].filter(Boolean).join(" · ")}
        name="stragglers"
        columns={COLUMNS}
        rows={stragglers}
        href={gpuHref}
        filters={<ClusterFilter />}
        empty={<Empty icon="ok" title={t("record.none")} next={t("record.noneNext")} />}
      />
    </Page>
  );
}
