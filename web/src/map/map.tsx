// The fleet map with its controls and its legend.
import { useMemo } from "preact/hooks";
import { type Loaded, useApi } from "../api/hooks";
import type { FleetMap } from "../api/types";
import { type Field, formatField } from "../lib/fields";
import { useChoice, useParam, withQuery } from "../lib/router";
import { ClusterFilter, Segments, Select, Toggle } from "../parts/controls";
import { Card, Empty, Outdated, Waiting } from "../parts/page";
import { COLOURED_FIELDS, Ramp, type Scale, scaleOf } from "../parts/scale";
import { t } from "../texts";
import { MapCanvas } from "./canvas";
import { listNodes, STATUSES, sizeFor } from "./layout";

const COLOURINGS = ["health", "load", "temperature", "power", "clock"] as const;
const SIZES = ["auto", "large", "medium", "small"] as const;
const FIELDS = { health: null, ...COLOURED_FIELDS };
const GLYPHS = {
  ok: "",
  unknown: "M7 4a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  warning: "M7 4.5l2.5 4.7h-5z",
  critical: "M4.2 4.2l5.6 5.6M9.8 4.2l-5.6 5.6",
};

function Legend({ field, scale }: { field: Field | null; scale: Scale | null }) {
  return (
    <div class="legend">
      {field && scale && (
        <>
          <Ramp low={formatField(field, scale.low)} high={formatField(field, scale.high)} />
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
