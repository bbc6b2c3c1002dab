// A node's physical GPUs, each with its slices in place.
import type { PoolGpu, PoolNode, Slot } from "../api/types";
import { gpuName, shortModel, workloadName } from "../lib/format";
import { links } from "../lib/links";
import { t } from "../texts";
import { Badge, StatusIcon } from "./badges";
import { Icon } from "./icon";
import { Hint } from "./tooltip";

const ICONS = { "in-use": "running", outside: "outside", idle: null, unavailable: "blocked" } as const;

function explain(slot: Slot): string {
  const sentences = [
    `${slot.profile}: ${slot.why ? t(`why.${slot.why}`) : t(`slot.${slot.state}`)}`,
    slot.workloads.map(workloadName).join(", "),
    slot.foreign && t("slot.foreign"),
    !slot.in_pool && (slot.pool ? t("slot.ofPool", { pool: slot.pool }) : t("slot.notOurs")),
    !slot.placed && t("slot.unplaced"),
  ];
  return sentences.filter(Boolean).join("\n");
}

function Slice({ slot, gpu }: { slot: Slot; gpu: PoolGpu }) {
  const icon = ICONS[slot.state];
  const holder = slot.workloads[0] ? workloadName(slot.workloads[0]) : t(`slot.${slot.state}Short`);
  const narrow = gpu.mig && slot.size < 2;
  return (
    <span class="place" style={{ gridColumn: `${slot.start + 1} / span ${slot.size}` }}>
      <Hint class={`slice ${slot.state} ${slot.in_pool ? "" : "other"}`} text={explain(slot)}>
        {icon && <Icon name={icon} />}
        <span>{!gpu.mig ? holder : narrow ? slot.profile.split(".")[0] : slot.profile}</span>
      </Hint>
    </span>
  );
}

export const SliceLegend = () => (
  <div class="legend">
    {(["in-use", "outside", "idle", "unavailable"] as const).map((state) => (
      <span key={state}>
        <i class={`slice ${state}`}>{ICONS[state] && <Icon name={ICONS[state]} />}</i>
        {t(`slot.${state}`)}
      </span>
    ))}
    <span>
      <i class="slice idle other" />
      {t("slot.notOurs")}
    </span>
  </div>
);

export function NodeDrawing({ node }: { node: PoolNode }) {
  const models = new Set(node.gpus.map((gpu) => shortModel(gpu.model ?? "")));
  return (
    <article class="drawing">
      <div class="row apart">
        <h3 class="row">
          <StatusIcon status={node.status} />
          <a href={links.node(node.cluster, node.name)}>{node.name}</a>
          {node.drained && <Badge icon="blocked">{t("node.drained")}</Badge>}
        </h3>
        <small>{[node.cluster, ...models].join(" · ")}</small>
      </div>
      <ul class={node.gpus.some((gpu) => gpu.mig) ? "sliced" : ""}>
        {node.gpus.map((gpu) => (
          <li key={gpu.uuid ?? gpu.index}>
            {gpu.uuid ? <a href={links.gpu(gpu.uuid)}>{gpuName(gpu)}</a> : <span>{gpuName(gpu)}</span>}
            <span
              class={`board ${gpu.mig ? "mig" : ""}`}
              style={{ gridTemplateColumns: `repeat(${gpu.positions}, minmax(0, 1fr))` }}
            >
              {gpu.slots.map((slot) => (
                <Slice key={slot.gpu_instance} slot={slot} gpu={gpu} />
              ))}
            </span>
          </li>
        ))}
      </ul>
    </article>
  );
}
