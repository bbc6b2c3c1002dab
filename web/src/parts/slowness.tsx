// What a finding about a job's speed says beyond its words.
import type { JSX } from "preact";
import type { Estimate, Slowness } from "../api/types";
import { fieldName, formatField, isField } from "../lib/fields";
import { dateTime, duration, hours, percent, seconds } from "../lib/format";
import { formatNumber, t } from "../texts";
import { Facts } from "./page";

/** Empty where there is next to no cost. */
function costOf({ slowdown_percent: slower, gpu_hours_lost: lost }: Estimate): string {
  return [
    slower && slower >= 0.5 && t("slow.slower", { share: percent(slower) }),
    lost && lost >= 0.005 && t("slow.lost", { hours: hours(lost) }),
  ]
    .filter(Boolean)
    .join(" ");
}

/** What the second figure of a contrast is of. */
function against({ cause, peers }: Slowness, value: string): string {
  if (cause === "hung") return t("slow.againstWork", { value });
  if (cause === "heavy-stage") return t("slow.againstStages", { value });
  return peers ? t("slow.against", { value, n: peers }) : t("slow.againstPast", { value });
}

function contrast({ what, value, peers }: Slowness["contrasts"][number], slowness: Slowness): [string, JSX.Element] {
  const unit = (["seconds", "percent"] as const).find((each) => what.endsWith(`_${each}`));
  const format = (figure: number): string => {
    if (isField(what)) return formatField(what, figure);
    const text = formatNumber(figure, figure < 10 ? 3 : 0);
    return unit ? t(`unit.${unit}`, { value: text }) : text;
  };
  return [
    fieldName(what),
    <>
      <b>{format(value)}</b> <span class="muted">{against(slowness, format(peers))}</span>
    </>,
  ];
}

export function SlownessFacts({ slowness }: { slowness: Slowness }) {
  const { job, rank, world_size: ranks, stage, seconds: length } = slowness;
  const cost = costOf(slowness.estimate);
  // It may also be a step, or a saved file's own time, which has no zone.
  const since = slowness.since?.replace(/^[\d-]+T[\d:]+Z$/, (time) => dateTime(seconds(time)));
  return (
    <Facts
      items={[
        [t("slow.cause"), t(`cause.${slowness.cause}`)],
        job !== null && [t("slow.job"), job],
        rank !== null && [t("slow.rank"), ranks ? t("gpu.of", { value: String(rank), most: ranks }) : rank],
        stage !== null && [t("slow.stage"), stage],
        since !== undefined && [
          t("slow.since"),
          length ? t("slow.lasted", { since, length: duration(length) }) : since,
        ],
        ...slowness.contrasts.map((each) => contrast(each, slowness)),
        cost !== "" && [t("slow.estimate"), cost],
      ]}
    />
  );
}
