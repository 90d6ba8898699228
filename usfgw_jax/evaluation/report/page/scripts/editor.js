// The video that is open for review, and the commands that act on it. One is open at a time.

import { background, hasBackground } from "data";
import { byId } from "dom";
import { playheadLine, showPlayhead, showSelection } from "panel";
import { isPlaying, load, playhead, seek, togglePlaying, unload } from "player";
import { change, onChange, travel } from "store";
import { clamp, indexAt, moveBoundary, nextOf, relabel, remove, sameTrack, split } from "tracks";

const panel = byId("editor");
let card = null;
let anchor = 0; // a frame of the selected segment, by which it is found again after a change

export const openCard = () => card;

export function close() {
  if (!card) return;
  unload();
  Object.assign(card, { isOpen: false, selected: null, draft: null, onDraw: null }).draw();
  card.node.classList.remove("open");
  byId("shelf").append(panel, playheadLine);
  card = null;
}

export function open(chosen) {
  if (card === chosen) return;
  // Closing a card further up must not pull this one from under the pointer.
  const { top } = chosen.node.getBoundingClientRect();
  close();
  card = Object.assign(chosen, { isOpen: true, onDraw: () => showPlayhead(card, playhead) });
  card.node.classList.add("open");
  card.node.append(panel);
  card.timeline.append(playheadLine);
  scrollBy(0, card.node.getBoundingClientRect().top - top);
  load(card, followPlayhead);
  show();
}

function show() {
  card.draw();
  showSelection(card);
}

const isInView = (frame) => card.scale.from <= frame + 1 && frame < card.scale.to;
let wasInView = true;

// A zoomed view goes along with the playhead, unless the user has looked elsewhere.
function followPlayhead() {
  if (!isInView(playhead) && (wasInView || !isPlaying()) && !card.draft) card.look(playhead, card.span, 0.1);
  wasInView = isInView(playhead);
  showPlayhead(card, playhead);
}

/** Select a segment, and go to its start or to `frame`. */
export function select(kind, index, playing = isPlaying(), frame = null) {
  card.selected = { kind, index: clamp(index, 0, card.track(kind).length - 1) };
  anchor = card.segment.start;
  frame ??= anchor;
  if (!isInView(frame)) card.look(frame, card.span, 0.3);
  show();
  seek(frame, playing);
}

/** Make `labels` the video's own, and select the segment that then holds `frame`. */
export function edit(labels, frame) {
  anchor = frame;
  if (sameTrack(labels, card.video.labels)) show();
  else change(card.video, { labels });
}

function step(direction, kind) {
  const from = card.selected?.kind === kind ? card.selected.index + direction : indexAt(card.track(kind), playhead);
  select(kind, from);
}

export function jumpTo(action, direction) {
  const kinds = [card.selected?.kind ?? "labels", "labels", "truth"];
  const kind = kinds.find((each) => card.track(each)?.some((segment) => segment.action === action));
  const track = card.track(kind);
  select(kind, nextOf(track, action, card.selected ? indexAt(track, anchor) : -1, direction));
}

function zoom(factor) {
  const centre = isInView(playhead) ? playhead : card.scale.from + card.span / 2;
  card.look(centre, card.span / factor);
}

/** A command for the selected segment of the labels. The truth is not ours to edit. */
const editing = (command) => (value) =>
  card.selected?.kind === "labels" && command(card.video.labels, card.selected.index, value);

function setEdge(labels, index, boundary, frame) {
  const moved = Number.isFinite(frame) ? moveBoundary(labels, boundary, frame) : labels;
  edit(moved, moved[index].start);
}

export const commands = {
  previous: (kind = card.selected?.kind ?? "labels") => step(-1, kind),
  next: (kind = card.selected?.kind ?? "labels") => step(1, kind),
  previousOfAction: () => card.segment && jumpTo(card.segment.action, -1),
  nextOfAction: () => card.segment && jumpTo(card.segment.action, 1),
  playSegment: (kind = card.selected?.kind ?? "labels") =>
    select(kind, card.selected?.kind === kind ? card.selected.index : indexAt(card.track(kind), playhead), true),
  playOrPause: togglePlaying,
  frameBack: () => seek(playhead - 1, false),
  frameOn: () => seek(playhead + 1, false),
  zoomIn: () => zoom(2),
  zoomOut: () => zoom(0.5),
  zoomToSegment: ({ start, end } = card.segment ?? {}) => end && card.look((start + end) / 2, 3 * (end - start)),
  zoomToAll: () => card.look(0, Infinity),
  relabel: editing((labels, index, action) => edit(relabel(labels, index, action), labels[index].start)),
  chooseLabel: editing(() => byId("label").focus()),
  setStart: editing((labels, index, frame = playhead) => setEdge(labels, index, index, frame)),
  setEnd: editing((labels, index, frame = playhead) => setEdge(labels, index, index + 1, frame)),
  split: editing((labels) => {
    const { start, end } = labels[indexAt(labels, playhead)];
    const frame = playhead > start ? playhead : Math.floor((start + end) / 2);
    edit(split(labels, frame), frame);
  }),
  remove: editing((labels, index) => edit(remove(labels, index, hasBackground && background), labels[index].start)),
  undo: () => travel(card.video, "undo"),
  redo: () => travel(card.video, "redo"),
  reset: () => edit(card.video.predicted, anchor),
  check: () => change(card.video, { checked: !card.video.checked }),
  close,
};

onChange((changed) => {
  if (!changed.includes(card?.video)) return;
  if (card.selected) card.selected.index = indexAt(card.track(card.selected.kind), anchor);
  show();
});
