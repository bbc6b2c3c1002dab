// GPUs over time. It is a table, so a screen reader has each row's figures, and each row's colours are one gradient.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Heat, HeatRow } from "../api/types";
import { dateTime, placeName } from "../lib/format";
import { navigate } from "../lib/router";
import { locale, t } from "../texts";
import { gpuHref } from "./gpu_table";
import { Icon } from "./icon";
import { type Colours, type Scale, stepOf } from "./scale";
import { Floating } from "./tooltip";

/** How one reading is shown. */
export interface Look {
  scale: Scale;
  colours: Colours;
  format: (value: number) => string;
  /** The end at which a straggler is. */
  worst: "lowest" | "highest";
  gap: string;
}

interface Cursor {
  row: number;
  column: number;
}

const TICKS = [0, 0.25, 0.5, 0.75, 1];
const within = (value: number, count: number): number => Math.max(0, Math.min(count - 1, value));
const rankName = ({ rank }: HeatRow): string => (rank === null ? "" : t("heat.rank", { rank: String(rank) }));

export const SuspectMark = () => (
  <span class="mark warning" role="img" aria-label={t("heat.suspect")}>
    <Icon name="finding" />
  </span>
);

/** A gap is left clear, so that the hatching below shows. */
function gradient(values: HeatRow["values"], { scale, colours }: Look): string {
  const fills = values.map((value) => (value === null ? "transparent" : `var(--${colours}-${stepOf(scale, value)})`));
  const stops = fills.flatMap((fill, at) =>
    fill === fills[at + 1] ? [] : `${fill} 0 ${(100 * (at + 1)) / fills.length}%`,
  );
  return `linear-gradient(to right, ${stops.join()})`;
}

function Row({ row, look, apart }: { row: HeatRow; look: Look; apart: boolean }) {
  const known = row.values.filter((value) => value !== null).sort((a, b) => a - b);
  const figures = [known[known.length >> 1], known.at(look.worst === "lowest" ? 0 : -1)];
  return (
    <tr class={`${row.suspect ? "suspect" : ""} ${apart ? "first" : ""}`}>
      <th scope="row">
        <div class="heat-label">
          {row.suspect && <SuspectMark />}
          <a href={gpuHref(row) ?? undefined} tabIndex={-1}>
            {placeName(row)}
          </a>{" "}
          <small>{rankName(row)}</small>
        </div>
      </th>
      <td>
        <div class="strip hatched">
          <i style={{ backgroundImage: gradient(row.values, look) }} />
        </div>
      </td>
      {figures.map((value) => (
        <td>
          {value === undefined ? (
            <span role="img" aria-label={look.gap}>
              —
            </span>
          ) : (
            look.format(value)
          )}
        </td>
      ))}
    </tr>
  );
}

function Axis({ heat: { times, step_seconds: step } }: { heat: Heat }) {
  const [first = 0, length] = [times[0], times.length * step];
  const format = new Intl.DateTimeFormat(locale, {
    ...(length > 86_400 && { month: "short", day: "numeric" }),
    hour: "2-digit",
    minute: "2-digit",
    second: length < 600 ? "2-digit" : undefined,
    hourCycle: "h23",
  });
  return (
    <div class="axis">
      {TICKS.map((share) => (
        <span>{format.format((first + share * length) * 1000)}</span>
      ))}
    </div>
  );
}

function moved({ row, column }: Cursor, key: string): Cursor | undefined {
  const down = { ArrowDown: 1, ArrowUp: -1, PageDown: 8, PageUp: -8 }[key] ?? 0;
  const later = { ArrowRight: 1, ArrowLeft: -1, End: Infinity, Home: -Infinity }[key] ?? 0;
  return down || later ? { row: row + down, column: column + later } : undefined;
}

export function HeatMap({ heat, look }: { heat: Heat; look: Look }) {
  const { rows, times } = heat;
  const view = useRef<HTMLDivElement>(null);
  const [cursor, setCursor] = useState<(Cursor & { typed?: boolean }) | null>(null);
  const [box, setBox] = useState<DOMRect | null>(null);
  const strips = (): HTMLElement[] => [...(view.current?.querySelectorAll<HTMLElement>(".strip") ?? [])];
  const body = useMemo(
    () =>
      rows.map((row, at) => {
        const above = rows[at - 1];
        return <Row row={row} look={look} apart={above?.suspect !== row.suspect || above.node !== row.node} />;
      }),
    [rows, look],
  );

  const measure = (): void => setBox((cursor && strips()[cursor.row]?.getBoundingClientRect()) ?? null);
  useLayoutEffect(() => {
    if (cursor?.typed) strips()[cursor.row]?.scrollIntoView({ block: "nearest" });
  }, [cursor]);
  useLayoutEffect(() => {
    measure();
    addEventListener("scroll", measure, true);
    return () => removeEventListener("scroll", measure, true);
  }, [cursor, heat]);

  const place = ({ row, column }: Cursor, typed = false): void =>
    setCursor({ row: within(row, rows.length), column: within(column, times.length), typed });
  const point = (event: PointerEvent): void => {
    const strip = event.target instanceof Element && event.target.closest("td")?.querySelector<HTMLElement>(".strip");
    if (strip) {
      const { left, width } = strip.getBoundingClientRect();
      place({ row: strips().indexOf(strip), column: Math.floor(((event.clientX - left) / width) * times.length) });
    } else setCursor(null);
  };
  const row = cursor && rows[cursor.row];
  const start = { row: 0, column: rows[0]?.values.findLastIndex((value) => value !== null) ?? 0 };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const href = row && gpuHref(row);
    if (event.key === "Enter" && href) navigate(href);
    if (event.key === "Escape") setCursor(null);
    const next = moved(cursor ?? start, event.key);
    if (!next) return;
    event.preventDefault();
    place(next, true);
  };

  const value = row?.values[cursor?.column ?? 0];
  const lines = row
    ? [
        [placeName(row), rankName(row), row.suspect && t("heat.suspect")].filter(Boolean).join(" · "),
        `${value == null ? look.gap : look.format(value)} · ${dateTime(times[cursor.column] ?? 0)}`,
      ]
    : [];
  const width = (box?.width ?? 0) / times.length;
  const left = (box?.left ?? 0) + (cursor?.column ?? 0) * width;
  return (
    <>
      {/* biome-ignore lint/a11y/useSemanticElements: it groups a table, and no form's fields */}
      <div
        ref={view}
        class="heat"
        role="group"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and its arrow keys read single cells
        tabIndex={0}
        aria-label={t("heat.title")}
        aria-describedby="heat-keys"
        onPointerMove={point}
        onPointerDown={point}
        onPointerLeave={(event) => event.pointerType === "mouse" && setCursor(null)}
        onKeyDown={onKeyDown}
        onFocus={(event) => event.currentTarget.matches(":focus-visible") && place(start, true)}
        onBlur={() => setCursor(null)}
      >
        <table>
          <thead>
            <tr>
              <th scope="col">{t("column.gpu")}</th>
              <th scope="col">
                <Axis heat={heat} />
              </th>
              <th scope="col">{t("chart.median")}</th>
              <th scope="col">{t(`heat.${look.worst}`)}</th>
            </tr>
          </thead>
          <tbody>{body}</tbody>
        </table>
      </div>
      <small id="heat-keys">{t("heat.keys")}</small>
      <span class="unseen" aria-live="polite">
        {cursor?.typed && lines.join(". ")}
      </span>
      {row && box && (
        <>
          <i class="heat-cursor" style={{ left, top: box.top, width, height: box.height }} />
          <Floating x={left + width / 2} top={box.top} bottom={box.bottom}>
            <strong>{lines[0]}</strong>
            {lines[1]}
          </Floating>
        </>
      )}
    </>
  );
}
