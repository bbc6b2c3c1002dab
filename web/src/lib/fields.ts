// The readings that the page shows by name. Any other is listed under its name in the API.
import { formatNumber, t } from "../texts";

const UNITS = {
  temperature_celsius: "celsius",
  memory_temperature_celsius: "celsius",
  power_watts: "watts",
  power_limit_watts: "watts",
  sm_clock_mhz: "mhz",
  sm_clock_max_mhz: "mhz",
  applications_clock_mhz: "mhz",
  graphics_clock_mhz: "mhz",
  memory_clock_mhz: "mhz",
  utilization_percent: "percent",
  memory_used_mib: "gib",
  memory_total_mib: "gib",
  sm_activity_ratio: "percent",
  sm_occupancy_ratio: "percent",
  tensor_activity_ratio: "percent",
  dram_activity_ratio: "percent",
} as const;

export type Field = keyof typeof UNITS;

/** The reading that another is a share of. */
export const LIMITS: Partial<Record<Field, Field>> = {
  power_watts: "power_limit_watts",
  sm_clock_mhz: "sm_clock_max_mhz",
  memory_used_mib: "memory_total_mib",
};

export const isField = (name: string): name is Field => Object.hasOwn(UNITS, name);
/** One that the catalogue lacks keeps its name. */
export const fieldName = (field: string): string => t(`field.${field as Field}`);
export const isPercent = (field: Field): boolean => UNITS[field] === "percent";

/** The API's value in the unit that is shown. */
export const scaled = (field: Field, value: number): number =>
  field.endsWith("_ratio") ? value * 100 : field.endsWith("_mib") ? value / 1024 : value;

export const bare = (field: Field, value: number): string =>
  formatNumber(scaled(field, value), UNITS[field] === "gib" ? 1 : 0);

export const withUnit = (field: Field, value: string): string => t(`unit.${UNITS[field]}`, { value });
export const unitOf = (field: Field): string => withUnit(field, "").trim();
export const formatField = (field: Field, value: number): string => withUnit(field, bare(field, value));
