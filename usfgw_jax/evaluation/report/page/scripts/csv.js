// The segment table that `--timed` and `--truth` read.

import { fps } from "data";
import { bouts } from "tracks";

const HEADER = ["video", "action", "start_frame", "end_frame"];
// A spreadsheet would run such a cell. An apostrophe stops it, and readers take that off again.
const FORMULA = /^'*\s*[=+\-@]/;
const CELL = /(?:"((?:[^"]|"")*)"|([^,\r\n]*))(,|\r?\n|$)/gy;

function cell(name) {
  const text = FORMULA.test(name) ? `'${name}` : name;
  return /[",;|\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function formatTable(videos) {
  // With seconds, the table stays right for features at another rate.
  const header = [...HEADER, ...(fps ? ["start_s", "end_s"] : [])];
  const times = (...frames) => [...frames, ...(fps ? frames.map((frame) => Number((frame / fps).toFixed(6))) : [])];
  const rows = videos.flatMap(({ name, labels }) =>
    bouts(labels).map(({ action, start, end }) => [cell(name), cell(action), ...times(start, end)]),
  );
  return [header, ...rows].map((row) => `${row.join(",")}\n`).join("");
}

/** The segments by video name of what `formatTable` wrote, or null for another kind of file. */
export function parseTable(text) {
  const rows = [[]];
  for (const [, quoted, bare, separator] of text.matchAll(CELL)) {
    const value = quoted?.replaceAll('""', '"') ?? bare;
    rows.at(-1).push(value.startsWith("'") && FORMULA.test(value) ? value.slice(1) : value);
    if (separator !== ",") rows.push([]);
  }
  const [header, ...body] = rows.filter((row) => row.some(Boolean));
  if (String(header?.slice(0, HEADER.length)) !== String(HEADER)) return null;
  const tracks = new Map();
  for (const [name, action, start, end] of body) {
    if (!tracks.has(name)) tracks.set(name, []);
    tracks.get(name).push({ action, start: Number(start), end: Number(end) });
  }
  return tracks;
}
