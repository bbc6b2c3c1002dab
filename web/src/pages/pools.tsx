import { isAdmin } from "../api/client";
import { useApi } from "../api/hooks";
import type { Pool } from "../api/types";
import { links } from "../lib/links";
import { useChoice } from "../lib/router";
import { Button, Segments } from "../parts/controls";
import { Empty, Notice, Outdated, Page, Waiting } from "../parts/page";
import { PoolCards, SlotLegend } from "../parts/slots";
import { type Column, Table } from "../parts/table";
import { t } from "../texts";

const VIEWS = ["cards", "table"] as const;
const href = (pool: Pool): string => links.pool(pool.name);

const COLUMNS: Column<Pool>[] = [
  {
    key: "name",
    title: t("column.pool"),
    value: (pool) => pool.name,
    cell: (pool) => <a href={href(pool)}>{pool.name}</a>,
  },
  {
    key: "project",
    title: t("column.project"),
    value: (pool) => pool.project,
    cell: (pool) => pool.project ?? t("common.none"),
  },
  {
    key: "profiles",
    title: t("column.profile"),
    kind: "wide",
    value: (pool) => pool.profiles.map((each) => each.profile).join(", "),
  },
  { key: "gpus", title: t("column.gpus"), kind: "number", value: (pool) => pool.gpus },
  { key: "total", title: t("column.slots"), kind: "number", value: (pool) => pool.total },
  ...(["in_use", "available", "unavailable"] as const).map(
    (key): Column<Pool> => ({ key, title: t(`slots.${key}`), kind: "number", value: (pool) => pool[key] }),
  ),
  { key: "created", title: t("column.created"), kind: "number", value: (pool) => pool.created },
];

export function PoolsPage() {
  const loaded = useApi<{ pools: Pool[] }>("/pools");
  const [view, setView] = useChoice("view", VIEWS);
  const pools = loaded.data?.pools;
  const actions = (
    <>
      <Segments
        label={t("pools.view")}
        value={view}
        choices={VIEWS}
        text={(each) => t(`pools.${each}`)}
        onChange={setView}
      />
      {isAdmin() && <Button kind="primary" icon="plus" text={t("pool.new")} href="/new/pool" />}
    </>
  );
  return (
    <Page title={t("nav.pools")} about={t("pools.about")} actions={actions}>
      <Outdated of={loaded} />
      {pools?.[0]?.source === "automatic" && <Notice tone="info">{t("pools.automatic")}</Notice>}
      {!pools?.length ? (
        <div class="card">
          {pools ? (
            <Empty icon="pool" title={t("pools.none")} next={t(isAdmin() ? "pools.noneAdmin" : "common.askAdmin")} />
          ) : (
            <Waiting on={loaded} />
          )}
        </div>
      ) : view === "table" ? (
        <Table title={t("count.pools", { n: pools.length })} name="pools" columns={COLUMNS} rows={pools} href={href} />
      ) : (
        <>
          <div class="row apart">
            <h2>{t("count.pools", { n: pools.length })}</h2>
            <SlotLegend />
          </div>
          <PoolCards withProject pools={pools} />
        </>
      )}
    </Page>
  );
}
