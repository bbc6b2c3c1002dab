// The fleet map with its controls and its legend.
import { useMemo } from "preact/hooks";
import { type Loaded, useApi } from "../api/hooks";
import type { FleetMap, MapCluster } from "../api/types";
import { type Field, formatField } from "../lib/fields";
import { useChoice, useParam, withQuery } from "../lib/router";
import { ClusterFilter, Segments, Select, Toggle } from "../parts/controls";
import { Card, Empty, Outdated, Waiting } from "../parts/page";
import { t } from "../texts";
import { MapCanvas } from "./canvas";
import { type Scale, STEPS } from "./draw";
import { listNodes, STATUSES, sizeFor } from "./layout";

const COLOURINGS = ["health", "load", "temperature", "power", "clock"] as const;
const SIZES = ["auto", "large", "medium", "small"] as const;
const FIELDS = {
  health: null,
  load: "utilization_percent",
  temperature: "temperature_celsius",
  power: "power_watts",
  clock: "sm_clock_mhz",
} as const;
const GLYPHS = {
  ok: "",
  unknown: "M7 4a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  warning: "M7 4.5l2.5 4.7h-5z",
  critical: "M4.2 4.2l5.6 5.6M9.8 4.2l-5.6 5.6",
};

function scaleOf(field: Field, clusters: MapCluster[]): Scale {
  if (field === "utilization_percent") return { low: 0, high: 100 };
  if (field === "temperature_celsius") return { low: 25, high: 95 };
  let high = 100;
  for (const { values } of clusters) for (const value of values ?? []) high = Math.max(high, value ?? 0);
  return { low: 0, high: Math.ceil(high / 100) * 100 };
}

function Legend({ field, scale }: { field: Field | null; scale: Scale | null }) {
  return (
    <div class="legend">
      {field && scale && (
        <>
          <span>
            {formatField(field, scale.low)}
            <span class="ramp">
              {Array.from({ length: STEPS }, (_, step) => (
                <i style={{ background: `var(--ramp-${step})` }} />
              ))}
            </span>
            {formatField(field, scale.high)}
          </span>
          <span>— {t("map.noReading")}</span>
        </>
      )}
      {STATUSES.slice(field ? 1 : 0).map((status) => (
        <span key={status}>
          <svg class={`map-key ${status}`} viewBox="0 0 14 14" aria-hidden="true">
            <path d={GLYPHS[status]} />
          </svg>
          {t(`status.${status}`)}
        </span>
      ))}
    </div>
  );
}

/** The map that the address asks for. */
export function useMap(): Loaded<FleetMap> {
  const [colouring] = useChoice("colour", COLOURINGS);
  return useApi<FleetMap>(withQuery("/map", { field: FIELDS[colouring], cluster: useParam("cluster") }));
}

export function MapCard({ map }: { map: Loaded<FleetMap> }) {
  const [colouring, setColouring] = useChoice("colour", COLOURINGS);
  const [size, setSize] = useChoice("size", SIZES);
  const troubled = Boolean(useParam("problems"));
  const { data } = map;
  const field = (data?.field ?? null) as Field | null;
  const groups = useMemo(
    () => data?.clusters.map((cluster) => listNodes(cluster).filter((node) => !troubled || node.status !== "ok")) ?? [],
    [data, troubled],
  );
  const scale = useMemo(() => field && scaleOf(field, data?.clusters ?? []), [field, data]);
  const count = groups.reduce((sum, nodes) => sum + nodes.length, 0);

  const actions = (
    <>
      <Toggle name="problems" label={t("map.problems")} />
      <ClusterFilter />
      <Select
        label={t("map.size")}
        value={size}
        choices={SIZES}
        text={(each) => t(`size.${each}`)}
        onChange={setSize}
      />
      <Segments
        label={t("map.colour")}
        value={colouring}
        choices={COLOURINGS}
        text={(each) => t(`colour.${each}`)}
        onChange={setColouring}
      />
    </>
  );
  return (
    <Card title={t("map.title")} actions={actions}>
      <Outdated of={map} />
      {!data ? (
        <Waiting on={map} />
      ) : count ? (
        <>
          <Legend field={field} scale={scale} />
          <MapCanvas groups={groups} size={size === "auto" ? sizeFor(count) : size} field={field} scale={scale} />
        </>
      ) : (
        <Empty icon="fleet" title={t("map.empty")} next={t("filter.widen")} />
      )}
    </Card>
  );
}
