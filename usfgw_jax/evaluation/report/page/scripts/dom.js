// Building elements and wording numbers. Names are only ever set as text, never as markup.

import { coloursOf, fps } from "data";

export const byId = (id) => document.getElementById(id);

export function element(tag, className, children = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), { className }, properties);
  for (const child of children) node.append(child);
  return node;
}

export const chip = (action) =>
  element("span", "chip", [element("i", "", [], { style: `background:${coloursOf(action).fill}` }), action]);

export const percent = (share) => (100 * share).toFixed(1);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Enough decimals to tell one frame from the next.
const SECOND_PARTS = 10 ** Math.min(3, Math.max(1, Math.ceil(Math.log10(fps ?? 1))));

export const seconds = (frames) => Math.round((SECOND_PARTS * frames) / fps) / SECOND_PARTS;

/** A frame's time as m:ss, or its number where there is no frame rate. */
export function moment(frame) {
  if (!fps) return String(Math.round(frame));
  const parts = Math.round(SECOND_PARTS * seconds(frame));
  const rest = (parts % (60 * SECOND_PARTS)) / SECOND_PARTS;
  return `${Math.floor(parts / (60 * SECOND_PARTS))}:${rest < 10 ? "0" : ""}${rest}`;
}

export const timeSpan = ({ start, end }) => `${fps ? "" : "frames "}${moment(start)} to ${moment(end)}`;

export function describe(segment) {
  const confidence = segment.confidence == null ? [] : [`confidence ${percent(segment.confidence)}%`];
  return [segment.action, timeSpan(segment), ...confidence].join("\n");
}
