// Tracks as pictures. A scale is the frames `from` and `to` that are in view, and their `width`.

import { background, coloursOf, fps } from "data";
import { element, moment } from "dom";
import { indexAt } from "tracks";

const NARROWEST = 3; // pixels that even the shortest segment gets
const TIME_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const TICK_SPACING = 80;

export const pixelOf = ({ from, to, width }, frame) => ((frame - from) / (to - from)) * width;
export const frameOf = ({ from, to, width }, pixel) => from + (pixel / width) * (to - from);

/** Where a segment is drawn, and its true `size` in pixels. */
export function boxOf(scale, { start, end }) {
  const [left, right] = [pixelOf(scale, start), pixelOf(scale, end)];
  const margin = Math.max(0, NARROWEST - (right - left)) / 2;
  return { left: Math.max(0, left - margin), right: Math.min(scale.width, right + margin), size: right - left };
}

const boxesOf = (scale, track) =>
  track.flatMap((segment, index) =>
    segment.end > scale.from && segment.start < scale.to ? [{ ...boxOf(scale, segment), segment, index }] : [],
  );

/** The index of the segment at a pixel. Widened ones lie on top, and the nearest of them wins. */
export function indexUnder(scale, track, pixel) {
  const distance = ({ segment }) => Math.abs(pixelOf(scale, (segment.start + segment.end) / 2) - pixel);
  const widened = boxesOf(scale, track).filter((box) => box.size < NARROWEST && distance(box) <= NARROWEST / 2);
  return widened.sort((a, b) => distance(a) - distance(b))[0]?.index ?? indexAt(track, frameOf(scale, pixel));
}

const placed = (className, { left, right }, children = [], style = "") =>
  element("span", className, children, { style: `left:${left}px;width:${right - left}px;${style}` });

// One path for each fill and size, so that a video in thousands of pieces costs few elements.
function bars(scale, boxes, fillOf, heightOf) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const paths = new Map();
  for (const { left, right, size, segment } of boxes.toSorted((a, b) => b.size - a.size)) {
    const fill = fillOf(segment);
    const key = `${Math.ceil(Math.min(size, NARROWEST + 1))} ${fill}`;
    if (!paths.has(key)) paths.set(key, { fill, outline: "" });
    paths.get(key).outline += `M${left} 1V${1 - heightOf(segment)}H${right}V1Z`;
  }
  const svg = create("svg");
  svg.setAttribute("viewBox", `0 0 ${scale.width} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const { fill, outline } of paths.values()) {
    const path = svg.appendChild(create("path"));
    path.setAttribute("d", outline);
    path.style.fill = fill;
  }
  return svg;
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;

/** The bars of a track. A name is written whole or not at all, since two may share a beginning. */
export function drawTrack(scale, track, highlighted = null) {
  const boxes = boxesOf(scale, track);
  const isDim = (action) => highlighted && !highlighted.includes(action);
  const fillOf = ({ action }) => {
    const { fill } = coloursOf(action);
    return isDim(action) ? `color-mix(in srgb, ${fill} 25%, white)` : fill;
  };
  const names = boxes
    .filter(({ segment: { action }, left, right }) =>
      action !== background && right - left > 12 && right - left > ruler.measureText(action).width + 6)
    .map((box) => {
      const { action } = box.segment;
      return placed("name", box, [action], `color:${isDim(action) ? "var(--soft)" : coloursOf(action).ink}`);
    });
  return [bars(scale, boxes, fillOf, () => 1), ...names];
}

export const drawConfidence = (scale, track) => [
  bars(scale, boxesOf(scale, track), () => "#98a3b3", ({ confidence }) => confidence ?? 0),
];

export const drawSelection = (scale, segment) =>
  boxesOf(scale, [segment]).map((box) => placed("selection", box));

/** A grip on each boundary that has room for one. */
export const drawGrips = (scale, track) =>
  boxesOf(scale, track)
    .filter(({ index, left, size }) => left > 0 && size > 8 && index && boxOf(scale, track[index - 1]).size > 8)
    .map(({ left }) => placed("grip", { left: left - 1, right: left + 1 }));

export function drawAxis(scale) {
  const rate = fps ?? 1;
  const least = Math.max(1, ((scale.to - scale.from) * TICK_SPACING) / scale.width) / rate;
  const decade = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  const steps = [...(fps ? TIME_STEPS : []), ...[1, 2, 5, 10].map((factor) => factor * decade)];
  const step = rate * steps.find((candidate) => candidate >= least);
  const ticks = [];
  for (let count = Math.ceil(scale.from / step); pixelOf(scale, count * step) < scale.width - 36; count++) {
    const text = count || fps ? moment(count * step) : "frame 0";
    ticks.push(element("span", "", [text], { style: `left:${pixelOf(scale, count * step)}px` }));
  }
  return ticks;
}

/** Call `draw(width)` once the node is laid out, and whenever its width changes. */
export function onWidth(node, draw) {
  let drawn;
  new ResizeObserver(([{ contentRect: { width } }]) => {
    if (width && width !== drawn) draw((drawn = width));
  }).observe(node);
}
