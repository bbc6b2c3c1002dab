import { hubNow } from "../api/client";
import type { GpuId, WorkloadName } from "../api/types";
import { formatNumber, locale, t } from "../texts";

export const seconds = (time: string): number => Date.parse(time) / 1000;
/** Adding zero makes a rounded -0.2 plain 0. */
export const percent = (part: number, whole = 100): string =>
  t("unit.percent", { value: formatNumber(Math.round((100 * part) / whole) + 0) });
export const hours = (value: number): string => formatNumber(value, value < 10 ? 2 : value < 1000 ? 1 : 0);

export function duration(length: number): string {
  const minutes = Math.floor(length / 60);
  if (minutes < 1) return t("time.seconds", { s: Math.max(0, Math.floor(length)) });
  if (minutes < 60) return t("time.minutes", { m: minutes });
  const h = Math.floor(minutes / 60);
  return h < 48 ? t("time.hours", { h, m: minutes % 60 }) : t("time.days", { d: Math.floor(h / 24) });
}

export function ago(time: string): string {
  const length = hubNow() - seconds(time);
  return length < 5 ? t("time.now") : t("time.ago", { length: duration(length) });
}

const full = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
export const dateTime = (unix: number): string => full.format(unix * 1000);

export const workloadName = (workload: WorkloadName): string =>
  workload.pod ?? t("job.slurm", { id: workload.job ?? "?" });

export const workloadOwner = (workload: WorkloadName): string =>
  [workload.namespace, workload.user, workload.account].filter(Boolean).join(" · ");

export const gpuName = (gpu: Partial<GpuId>): string =>
  t("gpu.name", { index: String(gpu.index ?? gpu.pci ?? gpu.uuid ?? "?") });

/** With its node, and its MIG instance if it is one. */
export const placeName = (gpu: { node: string; index: number | null; gpu_instance?: number | null }): string =>
  `${gpu.node} ${gpuName(gpu)}${gpu.gpu_instance == null ? "" : `/${gpu.gpu_instance}`}`;

/** The part of a UUID that people compare: GPU-51a10409. */
export const shortUuid = (uuid: string): string => uuid.slice(0, 12);
export const shortModel = (model: string): string => model.replace(/^(NVIDIA|Tesla) /, "");
