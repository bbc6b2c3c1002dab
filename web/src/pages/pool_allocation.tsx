import { useList } from "../api/hooks";
import type { Pool, PoolNode } from "../api/types";
import { shortModel } from "../lib/format";
import { links } from "../lib/links";
import { NodeDrawing, SliceLegend } from "../parts/gpu_drawing";
import { Icon } from "../parts/icon";
import { Card, Empty, Stat } from "../parts/page";
import { Dash, Meter } from "../parts/reading";
import { SlotBar, SlotStats } from "../parts/slots";
import { type Column, Table } from "../parts/table";
import { Hint } from "../parts/tooltip";
import { formatNumber, t } from "../texts";

function profileColumns(profile: string): Column<PoolNode>[] {
  const of = (node: PoolNode) => node.profiles.find((each) => each.profile === profile);
  return [
    {
      key: `${profile} allocated`,
      title: shortModel(profile),
      value: (node) => of(node)?.in_use,
      cell: (node) => {
        const counts = of(node);
        if (!counts) return <Dash text={t("pool.noneHere")} />;
        return (
          <span class="allotment">
            <span>
              {t("slots.allotment", counts)}
              {counts.unavailable > 0 && (
                <Hint text={t("slots.unavailableCount", { n: counts.unavailable })}>
                  <Icon name="blocked" /> {formatNumber(counts.unavailable)}
                </Hint>
              )}
            </span>
            <SlotBar counts={counts} />
          </span>
        );
      },
    },
    { key: `${profile} free`, value: (node) => of(node)?.available },
    { key: `${profile} unavailable`, value: (node) => of(node)?.unavailable },
  ];
}

export function Allocation({ pool }: { pool: Pool }) {
  const nodes = useList<PoolNode>(`${links.pool(pool.name)}/nodes`, "nodes", 250);
  const columns: Column<PoolNode>[] = [
    { key: "cluster", title: t("column.cluster"), value: (node) => node.cluster },
    {
      key: "node",
      title: t("column.node"),
      value: (node) => node.name,
      cell: (node) => <a href={links.node(node.cluster, node.name)}>{node.name}</a>,
    },
    ...pool.profiles.flatMap((each) => profileColumns(each.profile)),
  ];
  // The drawings follow the table's search, order and page.
  const drawings = (shown: PoolNode[]) =>
    shown.length > 0 && (
      <Card title={t("pool.nodeGpu")} about={t("pool.nodeGpuHelp")} actions={<SliceLegend />}>
        <div class="drawings">
          {shown.map((node) => (
            <NodeDrawing key={`${node.cluster}/${node.name}`} node={node} />
          ))}
        </div>
      </Card>
    );
  return (
    <>
      <div class="stats">
        <SlotStats counts={pool} />
        <Stat label={t("pool.gpusInUse")} value={formatNumber(pool.gpus_in_use)} unit={`/ ${formatNumber(pool.gpus)}`}>
          <Meter share={pool.gpus_in_use / (pool.gpus || 1)} />
        </Stat>
      </div>
      <Table
        title={t("pool.nodeProfile")}
        about={t("pool.nodeProfileHelp")}
        name={`${pool.name}-allocation`}
        size={12}
        columns={columns}
        rows={nodes}
        below={drawings}
        empty={<Empty icon="pool" title={t("pool.noSlots")} next={t("pool.noSlotsNext")} />}
      />
    </>
  );
}
