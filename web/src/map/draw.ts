// Paints the map.
import type { Status } from "../api/types";
import { token } from "../lib/theme";
import { type Scale, STEPS, stepOf } from "../parts/scale";
import { t } from "../texts";
import { type Box, gpuAt, HEADING, type Layout, type Place, STATUSES } from "./layout";

/** How far a mark may reach beyond its node. */
const OVERHANG = 6;

export function readPalette() {
  const steps = Array.from({ length: STEPS }, (_, step) => step);
  const byStatus = (name: (status: Status) => string) =>
    Object.fromEntries(STATUSES.map((status) => [status, token(name(status))])) as Record<Status, string>;
  return {
    font: token("font"),
    text: token("text"),
    muted: token("muted"),
    line: token("line"),
    surface: token("surface"),
    tile: token("sunken"),
    fill: byStatus((status) => `map-${status}`),
    ink: byStatus((status) => `map-${status}-ink`),
    ramp: steps.map((step) => token(`ramp-${step}`)),
    rampInk: steps.map((step) => token(step < 4 ? "text" : "surface")),
  };
}

export type Palette = ReturnType<typeof readPalette>;
type Context = CanvasRenderingContext2D;

function shape(context: Context, { x, y, width, height }: Box, radius: number, grow = 0): void {
  context.beginPath();
  context.roundRect(x - grow, y - grow, width + 2 * grow, height + 2 * grow, radius);
}

/** A cross for critical, a triangle for warning and a ring for unknown, so that colour is not needed. */
function glyph(context: Context, status: Status, x: number, y: number, reach: number, colour: string): void {
  context.strokeStyle = context.fillStyle = colour;
  context.lineWidth = reach > 3 ? 2 : 1.5;
  context.beginPath();
  if (status === "warning") {
    context.moveTo(x, y - reach - 0.5);
    context.lineTo(x + reach + 1, y + reach);
    context.lineTo(x - reach - 1, y + reach);
    context.fill();
    return;
  }
  if (status === "unknown") context.arc(x, y, reach, 0, 2 * Math.PI);
  else {
    for (const side of [-reach, reach]) {
      context.moveTo(x - side, y - reach);
      context.lineTo(x + side, y + reach);
    }
  }
  context.stroke();
}

function badge(context: Context, palette: Palette, status: Status, x: number, y: number, radius: number): void {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fillStyle = palette.fill[status];
  context.strokeStyle = palette.surface;
  context.lineWidth = 2;
  context.stroke();
  context.fill();
  glyph(context, status, x, y, radius * 0.4, palette.ink[status]);
}

function fitted(context: Context, text: string, width: number): string {
  let kept = text.length;
  // Names differ at their ends.
  const cut = (): string => (kept === text.length ? text : `…${text.slice(-kept)}`);
  while (kept > 1 && context.measureText(cut()).width > width) kept--;
  return cut();
}

function drawNode(context: Context, layout: Layout, palette: Palette, scale: Scale | null, place: Place): void {
  const node = layout.node(place);
  if (!node) return;
  const { size } = layout;
  const tile = layout.box(place);
  if (size === "large" || !node.count) {
    shape(context, tile, size === "large" ? 7 : 1, -0.5);
    context.fillStyle = palette.tile;
    context.strokeStyle = node.status === "ok" ? palette.line : palette.fill[node.status];
    context.lineWidth = 1;
    context.fill();
    context.stroke();
  }
  if (size === "large") {
    context.font = `550 12px ${palette.font}`;
    context.textAlign = "left";
    context.fillStyle = palette.text;
    context.fillText(fitted(context, node.name, tile.width - 38), tile.x + 9, tile.y + 16);
    if (node.status !== "ok") badge(context, palette, node.status, tile.x + tile.width - 16, tile.y + 15, 7.5);
    context.font = `500 11px ${palette.font}`;
    context.textAlign = "center";
  }
  let marked = false;
  // GPUs this small have no room for marks, so their node shows the health of all.
  const asOne = size === "small" && !scale;
  if (asOne) {
    context.fillStyle = palette.fill[node.status];
    context.fillRect(tile.x, tile.y, tile.width, tile.height);
  }
  for (let gpu = 0; gpu < node.count && !asOne; gpu++) {
    const { status, index, value } = gpuAt(node, gpu);
    const box = layout.box({ section: place.section, node: place.node, gpu });
    const step = scale && value !== null ? stepOf(scale, value) : 0;
    const missing = scale && value === null;
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
    context.fillStyle = missing ? palette.surface : scale ? (palette.ramp[step] ?? "") : palette.fill[status];
    if (size === "small") context.fillRect(box.x, box.y, box.width, box.height);
    else {
      shape(context, box, size === "large" ? 4 : 2);
      context.fill();
    }
    if (missing) {
      context.fillStyle = palette.muted;
      context.fillRect(x - box.width / 4, y - 0.5, box.width / 2, 1);
    } else if (!scale && status !== "ok") {
      glyph(context, status, x, y, size === "large" ? 4 : 2.5, palette.ink[status]);
      marked ||= status === node.status;
    } else if (size === "large") {
      context.fillStyle = scale ? (palette.rampInk[step] ?? "") : palette.ink.ok;
      context.fillText(String((scale ? value : index) ?? ""), x, y + 0.5);
    }
    if (scale && status !== "ok" && size === "large")
      badge(context, palette, status, box.x + box.width - 3, box.y + 2, 5);
  }
  if (size !== "large" && node.status !== "ok" && !marked) {
    const small = size === "small";
    badge(context, palette, node.status, tile.x + (small ? tile.width / 2 : tile.width - 5), tile.y + 4, small ? 5 : 6);
  }
}

/** Paints the strip of that `top` and `height`, in the map's own pixels. Without a scale, it shows health. */
export function draw(
  context: Context,
  layout: Layout,
  palette: Palette,
  view: { top: number; height: number; scale: Scale | null },
): void {
  context.textBaseline = "middle";
  context.lineCap = "round";
  for (const [at, section] of layout.sections.entries()) {
    const y = section.top - HEADING / 2;
    context.textAlign = "left";
    context.font = `600 12px ${palette.font}`;
    context.fillStyle = palette.text;
    context.fillText(section.name, 0, y);
    const after = context.measureText(section.name).width + 8;
    context.font = `12px ${palette.font}`;
    context.fillStyle = palette.muted;
    context.fillText(t("count.nodes", { n: section.nodes.length }), after, y);
    const [first, end] = layout.between(section, view.top - OVERHANG, view.top + view.height + OVERHANG);
    // Nodes that are not well come last, so that no neighbour covers their marks.
    for (const well of [true, false]) {
      for (let node = first; node < end; node++) {
        if ((section.nodes[node]?.status === "ok") !== well) continue;
        drawNode(context, layout, palette, view.scale, { section: at, node, gpu: -1 });
      }
    }
  }
}
