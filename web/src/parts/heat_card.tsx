// A job's heat map, with its controls and its legend.
import { useMemo } from "preact/hooks";
import { call, hubNow } from "../api/client";
import { useLive } from "../api/hooks";
import type { Heat, Workload } from "../api/types";
import { formatField, isField } from "../lib/fields";
import { percent, seconds } from "../lib/format";
import { setQuery, useChoice, useParam, withQuery } from "../lib/router";
import { t } from "../texts";
import { Button, Segments, Select } from "./controls";
import { HeatMap, type Look, SuspectMark } from "./heat_map";
import { RANGE_NAMES, RANGES } from "./history";
import { Card, Empty, Outdated, Waiting } from "./page";
import { COLOURED_FIELDS, Ramp, scaleOf } from "./scale";

const READINGS = ["deficit", "clock", "load", "power", "temperature"] as const;
const SPANS = ["run", ...RANGE_NAMES] as const;
const MOST_ROWS = 256;

function lookOf({ field, rows }: Heat): Look {
  if (!isField(field)) {
    // In steps of 5%: healthy GPUs seldom leave the first, and the rule starts at the third.
    return {
      scale: { low: 0, high: 35 },
      colours: "lag",
      format: (value) => percent(value),
      worst: "highest",
      gap: t("heat.noLag"),
    };
  }
  return {
    scale: scaleOf(field, rows),
    colours: "ramp",
    format: (value) => formatField(field, value),
    worst: field === "temperature_celsius" ? "highest" : "lowest",
    gap: t("map.noReading"),
  };
}

function Legend({ look, suspects }: { look: Look; suspects: boolean }) {
  const [low, high] = [look.format(look.scale.low), look.format(look.scale.high)];
  return (
    <div class="legend">
      <Ramp colours={look.colours} low={low} high={look.colours === "lag" ? t("heat.orMore", { value: high }) : high} />
      <span>
        <i class="hatched heat-key" />
        {look.gap}
      </span>
      {suspects && (
        <span aria-hidden="true">
          <SuspectMark />
          {t("heat.suspect")}
        </span>
      )}
    </div>
  );
}

function Drawn({ heat }: { heat: Heat }) {
  const look = useMemo(() => lookOf(heat), [heat]);
  const { rows, note, suspects_left_out: unseen } = heat;
  if (!rows.some((row) => row.values.some((value) => value !== null)))
    return <Empty icon="chart" title={t("heat.empty")} next={note ?? t("heat.emptyNext")} />;
  return (
    <div class="stack tight">
      <Legend look={look} suspects={rows.some((row) => row.suspect)} />
      <HeatMap heat={heat} look={look} />
      {note && <p class="muted">{note}</p>}
      {heat.left_out > 0 && (
        <p class="row muted">
          {t("heat.some", { shown: rows.length, n: heat.gpu_count })}{" "}
          {unseen > 0 && t("heat.suspectsLeft", { n: unseen })}
          {rows.length < MOST_ROWS && <Button text={t("heat.more")} onClick={() => setQuery({ rows: "more" })} />}
        </p>
      )}
    </div>
  );
}

/** A rank that is late on the host side has a level clock, and stands out by its load. */
export function HeatCard({ job, lateHost }: { job: Workload; lateHost: boolean }) {
  const [reading, setReading] = useChoice("heat", lateHost ? ["load", ...READINGS] : READINGS);
  const [span, setSpan] = useChoice("span", SPANS);
  const path = withQuery(`/workloads/${job.id}/heat`, {
    field: reading === "deficit" ? null : COLOURED_FIELDS[reading],
    limit: useParam("rows") && MOST_ROWS,
  });
  const loaded = useLive(`${path} ${span} ${job.ended}`, () => {
    const to = Math.round(job.ended ? seconds(job.ended) : hubNow());
    return call<Heat>(span === "run" ? path : withQuery(path, { from: to - RANGES[span], to }));
  });
  const actions = (
    <>
      <Select
        label={t("heat.span")}
        value={span}
        choices={SPANS}
        text={(each) => (each === "run" ? t("heat.run") : t("heat.last", { range: t(`range.${each}`) }))}
        onChange={setSpan}
      />
      <Segments
        label={t("map.colour")}
        value={reading}
        choices={READINGS}
        text={(each) => t(`colour.${each}`)}
        onChange={setReading}
      />
    </>
  );
  return (
    <Card title={t("heat.title")} about={t(reading === "deficit" ? "heat.lagHelp" : "heat.help")} actions={actions}>
      <Outdated of={loaded} />
      {loaded.data ? <Drawn heat={loaded.data} /> : <Waiting on={loaded} />}
    </Card>
  );
}
