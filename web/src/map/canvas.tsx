// The map is a column of canvases. Only those in view exist, and neither scrolling nor pointing paints one again.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { call } from "../api/client";
import type { NodeDetails } from "../api/types";
import { type Field, formatField } from "../lib/fields";
import { gpuName } from "../lib/format";
import { links } from "../lib/links";
import { navigate } from "../lib/router";
import { useStore } from "../lib/store";
import { theme } from "../lib/theme";
import type { Scale } from "../parts/scale";
import { Floating } from "../parts/tooltip";
import { t } from "../texts";
import { draw, type Palette, readPalette } from "./draw";
import { gpuAt, HEADING, Layout, type MapNode, type Place, type Size } from "./layout";

const TALLEST = 600;
const STRIP = 200;
/** Room for the cursor's ring and the marks at the edges. */
const MARGIN = 4;

function describe(node: MapNode, gpu: number, field: Field | null): string[] {
  const lines = [`${node.name} · ${t(`status.${node.status}`)}`];
  if (gpu < 0 || gpu >= node.count) return [...lines, t("count.gpus", { n: node.count })];
  const { index, status, value } = gpuAt(node, gpu);
  const reading = field && (value === null ? t("map.noReading") : formatField(field, value));
  return [...lines, [gpuName({ index }), t(`status.${status}`), reading].filter(Boolean).join(" · ")];
}

/** Opens the GPU, or its node if it has no UUID. The map carries none, to stay small. */
async function open(node: MapNode, gpu: number): Promise<void> {
  const page = links.node(node.cluster.name, node.name);
  const details = gpu < 0 ? undefined : await call<NodeDetails>(page).catch(() => undefined);
  const index = gpuAt(node, gpu).index;
  const uuid = index === null ? null : details?.gpus.find((each) => each.index === index)?.uuid;
  navigate(uuid ? links.gpu(uuid) : page);
}

function moved(layout: Layout, place: Place, event: KeyboardEvent): Place | undefined {
  const side = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? -1 : 0;
  if (side && event.shiftKey) {
    return { ...place, gpu: Math.max(-1, Math.min((layout.node(place)?.count ?? 0) - 1, place.gpu + side)) };
  }
  const { columns, sections } = layout;
  if (event.key === "Home") return { section: 0, node: 0, gpu: -1 };
  if (event.key === "End") return layout.step({ section: sections.length - 1, node: 0, gpu: -1 }, Infinity);
  const rows = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 }[event.key] ?? 0;
  return side || rows ? layout.step(place, side + rows * columns) : undefined;
}

function Strip({
  layout,
  palette,
  scale,
  top,
}: {
  layout: Layout;
  palette: Palette;
  scale: Scale | null;
  top: number;
}) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [width, height] = [layout.width + 2 * MARGIN, Math.min(STRIP, layout.height - top)];
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    const ratio = devicePixelRatio;
    context.canvas.width = Math.round(width * ratio);
    context.canvas.height = Math.round(height * ratio);
    context.setTransform(ratio, 0, 0, ratio, MARGIN * ratio, -Math.round(top * ratio));
    draw(context, layout, palette, { top, height, scale });
  }, [layout, palette, scale, top, width, height]);
  return <canvas ref={canvas} style={{ top, width, height }} />;
}

export function MapCanvas(props: { groups: MapNode[][]; size: Size; field: Field | null; scale: Scale | null }) {
  const { groups, size, field, scale } = props;
  const view = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [top, setTop] = useState(0);
  const [cursor, setCursor] = useState<Place | null>(null);
  const shade = useStore(theme);
  const palette = useMemo(readPalette, [shade]);
  const layout = useMemo(() => new Layout(groups, size, width - 2 * MARGIN), [groups, size, width]);
  const height = Math.min(layout.height, TALLEST);

  useLayoutEffect(() => {
    const element = view.current;
    if (!element) return;
    setWidth(element.clientWidth);
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const under = (event: MouseEvent): Place | null => {
    const corner = view.current?.getBoundingClientRect();
    const place = corner ? layout.at(event.clientX - corner.left - MARGIN, event.clientY - corner.top + top) : null;
    // A small node shows its health as one block, so its GPUs cannot be aimed at.
    return place && size === "small" && !scale ? { ...place, gpu: -1 } : place;
  };
  const choose = (place: Place | null): void => {
    const node = place && layout.node(place);
    if (node) open(node, place.gpu);
  };
  const point = (event: PointerEvent): void => {
    const place = under(event);
    if (JSON.stringify(place) !== JSON.stringify(cursor)) setCursor(place);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") choose(cursor);
    if (event.key === "Escape") setCursor(null);
    const next = moved(layout, cursor ?? { section: 0, node: 0, gpu: -1 }, event);
    if (!next) return;
    event.preventDefault();
    setCursor(next);
    const box = layout.box({ ...next, gpu: -1 });
    view.current?.scrollTo(0, Math.min(box.y - HEADING, Math.max(top, box.y + box.height + MARGIN - height)));
  };

  const node = cursor && layout.node(cursor);
  const lines = node ? describe(node, cursor.gpu, field) : [];
  const box = node && layout.box({ ...cursor, gpu: -1 });
  const ring = node && layout.box(cursor);
  const strips: number[] = [];
  const end = width ? Math.min(layout.height, top + height + STRIP) : 0;
  for (let at = Math.max(0, Math.floor(top / STRIP) - 1) * STRIP; at < end; at += STRIP) strips.push(at);
  const corner = box && view.current?.getBoundingClientRect();
  return (
    <>
      <div
        ref={view}
        class={`map ${node ? "pointing" : ""}`}
        style={{ height }}
        role="application"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application handles its own keys
        tabIndex={0}
        aria-label={t("map.title")}
        aria-describedby="map-keys"
        onScroll={(event) => setTop(event.currentTarget.scrollTop)}
        onPointerMove={point}
        onPointerLeave={() => setCursor(null)}
        onClick={(event) => choose(under(event))}
        onKeyDown={onKeyDown}
        onFocus={(event) => event.currentTarget.matches(":focus-visible") && setCursor(layout.at(0, top + HEADING))}
        onBlur={() => setCursor(null)}
      >
        <div style={{ height: layout.height }}>
          {strips.map((at) => (
            <Strip key={at} layout={layout} palette={palette} scale={scale} top={at} />
          ))}
          {ring && <i style={{ left: ring.x + MARGIN, top: ring.y, width: ring.width, height: ring.height }} />}
        </div>
      </div>
      <p id="map-keys" class="map-keys muted">
        {t("map.keys")}
      </p>
      <span class="unseen" aria-live="polite">
        {lines.join(". ")}
      </span>
      {box && corner && (
        <Floating
          x={corner.left + MARGIN + box.x + box.width / 2}
          top={corner.top + box.y - top}
          bottom={corner.top + box.y - top + box.height}
        >
          <strong>{lines[0]}</strong>
          {lines[1]}
        </Floating>
      )}
    </>
  );
}
