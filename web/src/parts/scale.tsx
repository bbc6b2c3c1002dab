// Readings as colours.
import type { Field } from "../lib/fields";

export const STEPS = 7;

/** By their words in an address. */
export const COLOURED_FIELDS = {
  load: "utilization_percent",
  temperature: "temperature_celsius",
  power: "power_watts",
  clock: "sm_clock_mhz",
} as const;

/** The values at the two ends of the colours. */
export interface Scale {
  low: number;
  high: number;
}

/** The names of tokens.css, before a step's number. */
export type Colours = "ramp" | "lag";

export function scaleOf(field: Field, series: { values: (number | null)[] | null }[]): Scale {
  if (field === "utilization_percent") return { low: 0, high: 100 };
  if (field === "temperature_celsius") return { low: 25, high: 95 };
  let high = 100;
  for (const { values } of series) for (const value of values ?? []) high = Math.max(high, value ?? 0);
  return { low: 0, high: Math.ceil(high / 100) * 100 };
}

export const stepOf = ({ low, high }: Scale, value: number): number =>
  Math.max(0, Math.min(STEPS - 1, Math.floor(((value - low) / (high - low)) * STEPS)));

export const Ramp = ({ low, high, colours = "ramp" }: { low: string; high: string; colours?: Colours }) => (
  <span>
    {low}
    <span class="ramp">
      {Array.from({ length: STEPS }, (_, step) => (
        <i style={{ background: `var(--${colours}-${step})` }} />
      ))}
    </span>
    {high}
  </span>
);
