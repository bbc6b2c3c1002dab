import { useList } from "../api/hooks";
import type { Pool, SlotRow } from "../api/types";
import { gpuName, shortModel, shortUuid, workloadName, workloadOwner } from "../lib/format";
import { links } from "../lib/links";
import { useParam, withQuery } from "../lib/router";
import { Badge } from "../parts/badges";
import { Toggle } from "../parts/controls";
import { throttleColumns } from "../parts/gpu_table";
import { Icon } from "../parts/icon";
import { Empty } from "../parts/page";
import { Dash } from "../parts/reading";
import { type Column, readingColumns, Stacked, Table } from "../parts/table";
import { Hint } from "../parts/tooltip";
import { t } from "../texts";

const LOOKS = {
  running: { tone: "ok", icon: "running" },
  idle: { icon: "idle" },
  unhealthy: { tone: "critical", icon: "critical" },
  stale: { tone: "unknown", icon: "clock" },
} as const;

const charts = (row: SlotRow): string | null =>
  row.uuid && withQuery(links.gpu(row.uuid), { instance: row.gpu_instance });

function Name({ row }: { row: SlotRow }) {
  const name = row.workload ? workloadName(row.workload) : t(row.outside ? "slot.outsideShort" : "slot.free");
  const href = charts(row);
  const below = (
    <>
      {row.workload && workloadOwner(row.workload)}
      {row.foreign && (
        <Hint class="foreign" text={t("slot.foreign")}>
          <Icon name="outside" /> {t("slot.foreignShort")}
        </Hint>
      )}
    </>
  );
  return (
    <Stacked below={below}>
      {href ? (
        <a href={href} data-tip={name.length > 24 ? name : undefined}>
          {name}
        </a>
      ) : (
        name
      )}
    </Stacked>
  );
}

const COLUMNS: Column<SlotRow>[] = [
  {
    key: "name",
    title: t("column.workload"),
    value: ({ workload, outside }) => workload?.pod ?? workload?.job ?? (outside ? "outside" : null),
    cell: (row) => <Name row={row} />,
  },
  { key: "namespace", value: (row) => row.workload?.namespace },
  { key: "user", value: (row) => row.workload?.user },
  {
    key: "profile",
    title: t("column.profile"),
    value: (row) => row.profile,
    cell: (row) => <span class="profile">{shortModel(row.profile)}</span>,
  },
  {
    key: "uuid",
    title: t("column.gpuUuid"),
    value: (row) => row.uuid,
    cell: (row) => (
      <Stacked below={`${row.node} · ${gpuName(row)}`}>
        {row.uuid ? (
          <Hint class="mono" text={[row.uuid, row.mig_uuid].filter(Boolean).join("\n")}>
            {shortUuid(row.uuid)}
          </Hint>
        ) : (
          <Dash />
        )}
      </Stacked>
    ),
  },
  ...(["mig_uuid", "cluster", "node", "index", "gpu_instance", "foreign"] as const).map((key) => ({
    key,
    value: (row: SlotRow) => row[key],
  })),
  ...throttleColumns<SlotRow>((row) => row.throttle),
  {
    key: "status",
    title: t("column.status"),
    value: (row) => row.status,
    cell: (row) => <Badge {...LOOKS[row.status]}>{t(`use.${row.status}`)}</Badge>,
  },
  ...readingColumns<SlotRow>(
    [
      "sm_activity_ratio",
      "sm_occupancy_ratio",
      "sm_clock_mhz",
      "tensor_activity_ratio",
      "memory_used_mib",
      "memory_clock_mhz",
      "temperature_celsius",
      "power_watts",
    ],
    (row) => row.whole_gpu,
  ),
  { key: "whole_gpu", value: (row) => row.whole_gpu.join(" ") },
];

export function Monitoring({ pool }: { pool: Pool }) {
  const query = { q: useParam("q"), sort: useParam("sort") || "name", free: Boolean(useParam("free")) };
  const slots = useList<SlotRow>(withQuery(`${links.pool(pool.name)}/slots`, query), "slots", 200);
  return (
    <div class="dense">
      <Table
        served
        title={t("column.workloads")}
        about={
          slots.data?.rows.some((row) => row.whole_gpu.length) && (
            <>
              <Icon name="gpu" /> {t("pool.wholeHelp")}
            </>
          )
        }
        name={`${pool.name}-monitoring`}
        sort="name"
        columns={COLUMNS}
        rows={slots}
        href={charts}
        filters={<Toggle name="free" label={t("pool.showFree")} />}
        empty={<Empty icon="workload" title={t("pool.unused")} next={t("pool.unusedNext")} />}
      />
    </div>
  );
}
