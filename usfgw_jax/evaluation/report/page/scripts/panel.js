// What the open video shows below its timelines: the selected segment, all segments, and totals.

import { actions, fps } from "data";
import { byId, chip, element, moment, percent, seconds, timeSpan } from "dom";
import { pixelOf } from "drawing";
import { historyOf, isEdited } from "store";
import { indexAt, totalsByAction } from "tracks";

const [list, label, start, end, pan] = ["segments", "label", "start", "end", "pan"].map(byId);
const button = (command) => byId("editor").querySelector(`[data-command=${command}]`);
export const playheadLine = element("div", "playhead");
let listed = null; // the track that the list shows

label.append(...actions.map((action) => new Option(action, action)));

function listSegments(track) {
  listed = track;
  const entry = (segment, index) => {
    const confidence = segment.confidence == null ? "" : `${percent(segment.confidence)}%`;
    const cells = [chip(segment.action), element("span", "", [timeSpan(segment)]), element("span", "", [confidence])];
    return element("button", "", cells, { value: index, tabIndex: -1 });
  };
  list.replaceChildren(element("div", "", track.map(entry)));
}

function showTotals({ labels }) {
  const row = ([action, { count, frames }]) =>
    element("tr", "", [
      element("th", "", [chip(action)], { scope: "row" }),
      ...[count, frames, ...(fps ? [seconds(frames)] : [])].map((value) => element("td", "", [value.toLocaleString("en")])),
    ]);
  byId("totals").replaceChildren(...[...totalsByAction(labels)].map(row));
}

export function showSelection({ video, selected, segment }) {
  const kind = selected?.kind ?? "labels";
  if (listed !== video[kind]) listSegments(video[kind]);
  byId("segments-title").textContent = kind === "truth" ? "True segments" : "Segments";
  showTotals(video);
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  const current = list.firstChild.children[selected?.index];
  if (current) {
    current.ariaCurrent = "true";
    const { offsetTop, offsetHeight } = current;
    if (offsetTop < list.scrollTop || offsetTop + offsetHeight > list.scrollTop + list.clientHeight) {
      list.scrollTop = offsetTop - list.clientHeight / 2;
    }
  }
  byId("editing").disabled = selected?.kind !== "labels";
  [label.value, start.value, end.value] = segment ? [segment.action, segment.start, segment.end] : ["", "", ""];
  start.disabled = segment?.start === 0;
  end.disabled = segment?.end === video.frames;
  for (const stack of ["undo", "redo"]) button(stack).disabled = !historyOf(video)[stack].length;
  button("reset").disabled = !isEdited(video);
}

export function showPlayhead({ video, scale, span }, frame) {
  const actionIn = (track) => track[indexAt(track, frame)].action;
  const truth = video.truth ? [element("span", "soft", [`truth: ${actionIn(video.truth)}`])] : [];
  const time = element("span", "soft", [fps ? `${moment(frame)} · frame ${frame}` : `frame ${frame}`]);
  byId("now").replaceChildren(chip(actionIn(video.labels)), ...truth, time);
  playheadLine.hidden = frame < Math.floor(scale.from) || frame >= scale.to;
  playheadLine.style.left = `${Math.max(0, pixelOf(scale, frame))}px`;
  Object.assign(pan, { max: video.frames - span, value: scale.from, disabled: span >= video.frames });
}
