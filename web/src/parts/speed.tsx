// The hub's answer to "why is my job slow?". The words and their order are the hub's.
import { useApi } from "../api/hooks";
import type { Point, Speed, Workload } from "../api/types";
import { placeName } from "../lib/format";
import { links } from "../lib/links";
import { t } from "../texts";
import { StatusIcon } from "./badges";
import { gpuHref } from "./gpu_table";
import { Card, Notice, Outdated, Waiting } from "./page";

function PointItem({ point, answer }: { point: Point; answer: string }) {
  const others = point.gpu_count - point.gpus.length;
  return (
    <li>
      <StatusIcon status={point.level} />
      <b>{t(`topic.${point.topic}`)}</b>
      <div>
        {point.text !== answer && <p>{point.text}</p>}
        {point.advice && <p class="muted">{point.advice}</p>}
        <p class="row">
          {point.findings.map((id) => (
            <a href={links.finding(id)}>{t("speed.finding", { id: String(id) })}</a>
          ))}
          {point.gpus.map((gpu) => (
            <a href={gpuHref(gpu) ?? undefined}>{placeName(gpu)}</a>
          ))}
          {others > 0 && <span class="muted">{t("common.more", { n: others })}</span>}
        </p>
      </div>
    </li>
  );
}

export function SpeedCard({ job }: { job: Workload }) {
  const loaded = useApi<Speed>(`/workloads/${job.id}/speed`);
  const speed = loaded.data;
  const group = speed && speed.job.workloads > 1 && t("speed.group", { job: speed.job.label, n: speed.job.workloads });
  return (
    <Card title={t("speed.title")} about={group}>
      <Outdated of={loaded} />
      {speed ? (
        <div class="stack">
          <Notice tone={speed.status} quiet>
            <strong>{speed.answer}</strong>
          </Notice>
          <ul class="points">
            {speed.points.map((point) => (
              <PointItem point={point} answer={speed.answer} />
            ))}
          </ul>
        </div>
      ) : (
        <Waiting on={loaded} />
      )}
    </Card>
  );
}
