// The one table: sorting, search, pages and export. Its state is in the address.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { type List, useTask } from "../api/hooks";
import type { Measured } from "../api/types";
import { type Cell, downloadCsv } from "../lib/csv";
import { type Field, fieldName, isPercent, LIMITS, unitOf } from "../lib/fields";
import { navigate, setQuery, useParam } from "../lib/router";
import { locale, t } from "../texts";
import { SimulatedMark } from "./badges";
import { Button } from "./controls";
import { Icon } from "./icon";
import { Card, Empty, Failure, Outdated, Waiting } from "./page";
import { Known, Reading } from "./reading";

export interface Column<T> {
  /** Its name in the address and in an export. */
  key: string;
  /** A column without a title is only searched and exported. */
  title?: string;
  /** What is searched and exported, and unless these are given, sorted and shown. */
  value: (row: T) => Cell;
  order?: ((row: T) => Cell) | false;
  cell?: (row: T) => ComponentChildren;
  kind?: "number" | "wide";
  unit?: string;
}

/** For each reading, its column and that of its limit for the export. With `whole`, units move to the headings. */
export function readingColumns<T extends Measured>(fields: Field[], whole?: (row: T) => string[]): Column<T>[] {
  return fields.flatMap((field): Column<T>[] => {
    const limit = LIMITS[field];
    const unit = whole && !isPercent(field) ? unitOf(field) : undefined;
    return [
      {
        key: field,
        title: fieldName(field),
        unit,
        kind: "number",
        value: (row) => row.readings[field],
        cell: (row) => <Reading of={row} field={field} whole={whole?.(row).includes(field)} unitless={Boolean(unit)} />,
      },
      ...(limit ? [{ key: limit, value: (row: T) => row.readings[limit] }] : []),
    ];
  });
}

interface Props<T> {
  title: string;
  /** Names the export. */
  name: string;
  /** Stands before the parameters `q`, `sort` and `page`, where a page has several tables. */
  prefix?: string;
  about?: ComponentChildren;
  columns: Column<T>[];
  rows: T[] | List<T>;
  /** The hub has searched and sorted them. */
  served?: boolean;
  /** A column's key, after a minus for descending. */
  sort?: string;
  size?: number;
  filters?: ComponentChildren;
  empty?: ComponentChildren;
  /** Where a click on a row leads. One of its cells must hold the same link, for the keyboard. */
  href?: (row: T) => string | null;
  /** Shown below the table, for the rows of the current page. */
  below?: (rows: T[]) => ComponentChildren;
}

const collator = new Intl.Collator(locale, { numeric: true });
const isSimulated = (row: object): boolean => "simulated" in row && row.simulated === true;

function arrange<T>(rows: T[], columns: Column<T>[], query: string, sort: string): T[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const kept = rows.filter((row) => {
    if (!words.length) return true;
    const searched = columns.filter((column) => column.kind !== "number").map((column) => column.value(row));
    const text = searched.join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const column = columns.find((each) => each.key === sort.replace(/^-/, ""));
  if (!column) return kept;
  const order = column.order || column.value;
  const sign = sort.startsWith("-") ? -1 : 1;
  return kept.sort((first, second) => {
    const [a, b] = [order(first) ?? null, order(second) ?? null];
    // What is missing comes last in either direction.
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "string" ? collator.compare(a, String(b)) : Number(a) - Number(b));
  });
}

function SearchBox({ value, label, onChange }: { value: string; label: string; onChange: (text: string) => void }) {
  const [typed, setTyped] = useState<string | null>(null);
  const timer = useRef<number>();
  useEffect(() => () => clearTimeout(timer.current), []);
  const type = (text: string): void => {
    setTyped(text);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      onChange(text);
      setTyped(null);
    }, 150);
  };
  return (
    <span class="with-icon">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={t("table.filter")}
        value={typed ?? value}
        onInput={(event) => type(event.currentTarget.value)}
      />
    </span>
  );
}

function Heading<T>({ column, sort, onSort }: { column: Column<T>; sort: string; onSort: (sort: string) => void }) {
  const { key, kind, title, unit } = column;
  const direction = sort === key ? "ascending" : sort === `-${key}` ? "descending" : undefined;
  const descend = direction ? direction === "ascending" : kind === "number";
  return (
    <th scope="col" class={kind} aria-sort={direction}>
      {column.order === false ? (
        title
      ) : (
        <button type="button" onClick={() => onSort(descend ? `-${key}` : key)}>
          <span>
            {title}
            {unit && <span class="unit"> {unit}</span>}
          </span>
          {direction && <Icon name={direction === "ascending" ? "up" : "down"} />}
        </button>
      )}
    </th>
  );
}

export function Table<T extends object>(props: Props<T>) {
  const { columns, href, size = 50 } = props;
  const parameter = (name: string): string => (props.prefix ? `${props.prefix}.${name}` : name);
  const query = useParam(parameter("q"));
  const sort = useParam(parameter("sort")) || (props.sort ?? "");
  const asked = Math.floor(Number(useParam(parameter("page")))) || 1;
  const set = (name: string, value: string | number): void =>
    setQuery({ [parameter("page")]: null, [parameter(name)]: value });
  const exporting = useTask();

  const list = Array.isArray(props.rows) ? undefined : props.rows;
  const loaded = Array.isArray(props.rows) ? props.rows : props.rows.data?.rows;
  const arranged = (all: T[]): T[] => (props.served ? all : arrange(all, columns, query, sort));
  const rows = arranged(loaded ?? []);
  const pages = Math.max(1, Math.ceil(rows.length / size));
  const page = Math.max(1, Math.min(asked, pages));
  const visible = rows.slice((page - 1) * size, page * size);
  const shown = columns.filter((column) => column.title);
  const mixed = rows.some(isSimulated) && !rows.every(isSimulated);

  const exportAll = async (): Promise<void> => {
    const all = list?.data?.more ? arranged(await list.loadAll()) : rows;
    const written = all.some(isSimulated) ? [...columns, { key: "simulated", value: isSimulated }] : columns;
    downloadCsv(props.name, [
      written.map((column) => column.key),
      ...all.map((row) => written.map((column) => column.value(row))),
    ]);
  };
  const open = (event: MouseEvent, row: T): void => {
    const target = href?.(row);
    const onControl = event.target instanceof Element && event.target.closest("a, button");
    if (target && !onControl && !getSelection()?.toString()) navigate(target);
  };
  const cell = (column: Column<T>, row: T): ComponentChildren => {
    if (column.cell) return column.cell(row);
    const value = column.value(row);
    return <Known value={typeof value === "boolean" ? t(value ? "common.yes" : "common.no") : value} />;
  };

  const actions = (
    <>
      {props.filters}
      {(query || props.served || !props.prefix || (loaded?.length ?? 0) > 8) && (
        <SearchBox value={query} label={t("table.search", { title: props.title })} onChange={(q) => set("q", q)} />
      )}
      <Button
        small
        icon="download"
        text={t("table.export")}
        disabled={!rows.length || exporting.busy}
        onClick={() => exporting.run(exportAll)}
      />
    </>
  );
  return (
    <>
      <Card flush title={props.title} about={props.about} actions={actions}>
        <Failure error={exporting.error} />
        {list && <Outdated of={list} />}
        {!loaded && list && <Waiting on={list} />}
        {loaded &&
          !rows.length &&
          (query ? (
            <Empty icon="search" title={t("table.noMatch", { query })} next={t("table.noMatchNext")} />
          ) : (
            props.empty
          ))}
        {rows.length > 0 && (
          <div class="scroller">
            <table class={shown.length > 4 ? "broad" : undefined} aria-label={props.title} aria-busy={list?.pending}>
              <thead>
                <tr>
                  {shown.map((column) => (
                    <Heading key={column.key} column={column} sort={sort} onSort={(key) => set("sort", key)} />
                  ))}
                </tr>
              </thead>
              <tbody>
                {visible.map((row) => (
                  <tr class={href?.(row) ? "linked" : undefined} onClick={(event) => open(event, row)}>
                    {shown.map((column, at) => (
                      <td
                        key={column.key}
                        class={column.kind}
                        data-title={[column.title, column.unit].join(" ").trim()}
                      >
                        {cell(column, row)}
                        {at === 0 && mixed && isSimulated(row) && <SimulatedMark />}
                      </td>
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        )}
        {(pages > 1 || list?.data?.more) && (
          <div class="pager">
            <span>
              {rows.length > 0 &&
                t("table.range", {
                  from: (page - 1) * size + 1,
                  to: (page - 1) * size + visible.length,
                  n: rows.length,
                })}
            </span>
            {list?.data?.more && (
              <span class="row">
                {t(props.served ? "table.more" : "table.partial", { n: loaded?.length ?? 0 })}
                <Button text={t("table.loadMore")} disabled={list.pending} onClick={list.loadMore} />
              </span>
            )}
            <span class="row">
              <Button
                small
                icon="left"
                text={t("table.previous")}
                disabled={page === 1}
                onClick={() => set("page", page - 1)}
              />
              <Button
                small
                icon="right"
                text={t("table.next")}
                disabled={page === pages}
                onClick={() => set("page", page + 1)}
              />
            </span>
          </div>
        )}
      </Card>
      {props.below?.(visible)}
    </>
  );
}

/** A cell of two lines. */
export const Stacked = ({ below, children }: { below: ComponentChildren; children: ComponentChildren }) => (
  <span class="stacked">
    <span>{children}</span>
    <small>{below}</small>
  </span>
);
