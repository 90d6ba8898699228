// The pointer, the keys and the buttons, turned into the editor's commands.

import { byId } from "dom";
import { frameOf, pixelOf } from "drawing";
import { commands, edit, jumpTo, open, openCard, select } from "editor";
import { isPlaying, seek } from "player";
import { moveBoundary } from "tracks";

const CLICK_SLACK = 3; // pixels that a pointer may slip before it drags
const REACH = { mouse: 6, pen: 8, touch: 16 }; // pixels from a boundary within which it is grasped

const MOVING_KEYS = { ArrowLeft: "previous", ArrowRight: "next", Enter: "playSegment" };
const KEYS = {
  " ": "playOrPause", ",": "frameBack", ".": "frameOn", n: "nextOfAction", p: "previousOfAction",
  "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", z: "zoomToSegment", 0: "zoomToAll",
  l: "chooseLabel", "[": "setStart", "]": "setEnd", s: "split", delete: "remove", backspace: "remove",
  c: "check", escape: "close",
};

/** The index of the segment whose start the pointer is on, if any. The selected one's edges come first. */
function boundaryAt(card, event) {
  const { labels } = card.video;
  const distance = (index) => Math.abs(pixelOf(card.scale, labels[index].start) - card.pixelAt(event));
  const nearest = (indices) =>
    indices
      .filter((index) => index > 0 && index < labels.length && distance(index) <= (REACH[event.pointerType] ?? REACH.mouse))
      .sort((a, b) => distance(a) - distance(b))[0];
  const own = card.selected?.kind === "labels" ? [card.selected.index, card.selected.index + 1] : [];
  return nearest(own) ?? nearest([...labels.keys()]);
}

/** Follow a press to its end: a `click`, or `drag`s and then a `drop`, which is told if it counts. */
function followPress(node, press, { click, drag, drop }) {
  if (press.button || !press.isPrimary) return;
  let dragging = false;
  node.setPointerCapture(press.pointerId);
  node.onpointermove = (event) => {
    dragging ||= Math.abs(event.clientX - press.clientX) > CLICK_SLACK;
    if (dragging) drag(event);
  };
  node.onpointerup = node.onpointercancel = (event) => {
    node.onpointermove = node.onpointerup = node.onpointercancel = null;
    if (dragging) drop?.(event.type === "pointerup");
    else if (event.type === "pointerup") click(event);
  };
}

function pressRow(card, kind, press) {
  document.activeElement.blur(); // a field's pending edit comes before this one
  const frameAt = (event) => frameOf(card.scale, card.pixelAt(event));
  const grasped = frameAt(press);
  const boundary = kind === "labels" ? boundaryAt(card, press) : undefined;
  const { labels } = card.video;
  const click = (event) => {
    const index = card.indexAt(kind, event);
    const { start, end } = card.track(kind)[index];
    open(card);
    // With nothing to play, a click is the way to put the playhead where a split should go.
    select(kind, index, true, card.video.url ? start : Math.max(start, Math.min(grasped, end - 1)));
    card.node.scrollIntoView({ block: "nearest" });
  };
  const pan = (event) => card.look(grasped, card.span, card.pixelAt(event) / card.scale.width);
  const drag = (event) => {
    open(card);
    card.draft = moveBoundary(labels, boundary, labels[boundary].start + frameAt(event) - grasped);
    if (card.selected?.kind !== kind || ![boundary - 1, boundary].includes(card.selected.index)) {
      card.selected = { kind, index: boundary };
    }
    card.draw();
    seek(card.draft[boundary].start, false);
  };
  const drop = (counts) => {
    if (!card.draft) return;
    const moved = counts ? card.draft : labels;
    card.draft = null;
    edit(moved, moved[card.selected.index].start);
  };
  followPress(card.rows[kind], press, boundary ? { click, drag, drop } : { click, drag: pan });
}

function pressKey(card, event) {
  const { target, key, ctrlKey, metaKey, altKey, shiftKey } = event;
  const isTaken = target.matches("select, input:not([type=checkbox])");
  const activates = target.matches("button, input, summary, video") && [" ", "Enter"].includes(key);
  if (isTaken || activates || card.draft) return;
  // Some keyboards need Alt, or Ctrl with Alt, for brackets.
  const isShortcut = (ctrlKey || metaKey) && !altKey;
  const command = isShortcut
    ? { z: shiftKey ? "redo" : "undo", y: "redo" }[key.toLowerCase()]
    : altKey && !"[]".includes(key) ? undefined : (MOVING_KEYS[key] ?? KEYS[key.toLowerCase()]);
  if (!command) return;
  event.preventDefault();
  open(card);
  const kind = ["truth", "labels"].find((each) => card.rows[each] === target);
  keepingFocus(card, () => commands[command](key in MOVING_KEYS ? kind : undefined));
}

/** A command may disable or remove what has the focus, and the keys must work on. */
function keepingFocus(card, command) {
  command();
  if (!card.node.contains(document.activeElement) || document.activeElement.matches(":disabled")) focusRow(card);
}

const focusRow = (card) => card.rows[card.selected?.kind ?? "labels"].focus({ preventScroll: true });

export function listenTo(card) {
  for (const kind of ["truth", "labels"]) {
    card.rows[kind]?.addEventListener("pointerdown", (press) => pressRow(card, kind, press));
  }
  card.rows.labels.addEventListener("pointermove", (event) => {
    if (!event.buttons) card.rows.labels.style.cursor = boundaryAt(card, event) ? "col-resize" : "";
  });
  const scrub = (event) => {
    open(card);
    seek(frameOf(card.scale, Math.max(0, Math.min(card.pixelAt(event), card.scale.width - 1))), false);
  };
  for (const node of [card.axis, card.rows.confidence]) {
    node?.addEventListener("pointerdown", (press) => followPress(node, press, { click: scrub, drag: scrub }));
  }
  card.timeline.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // a pinch on a touchpad sets ctrlKey too
    event.preventDefault();
    const pixel = card.pixelAt(event);
    card.look(frameOf(card.scale, pixel), card.span * 2 ** (event.deltaY / 150), pixel / card.scale.width);
  });
  card.node.onkeydown = (event) => pressKey(card, event);
  card.node.onclick = ({ target, detail }) => {
    const button = target.closest("button");
    if (!button && target !== card.checkbox) return;
    if (button) keepingFocus(card, () => pressButton(card, button));
    // After a mouse click, Space should pause, and not press that button once more.
    if (detail) focusRow(card);
  };
  return card;
}

function pressButton(card, button) {
  open(card);
  if (button.dataset.command) commands[button.dataset.command]();
  else if (card.legend.contains(button)) jumpTo(button.value, 1);
  else select(card.selected?.kind ?? "labels", Number(button.value), true);
}

byId("start").onchange = ({ target }) => commands.setStart(target.valueAsNumber);
byId("end").onchange = ({ target }) => commands.setEnd(target.valueAsNumber);
byId("pan").oninput = ({ target }) => openCard().look(target.valueAsNumber, openCard().span, 0);
byId("ending").onchange = () => focusRow(openCard());

// Typing or stepping through the list passes other actions, and relabelling to a neighbour's would
// join the two for good. So from the keyboard, the choice counts only on Enter or on leaving.
const label = byId("label");
let isBrowsing = false;

function takeLabel() {
  isBrowsing = false;
  if (openCard()?.segment && label.value && label.value !== openCard().segment.action) commands.relabel(label.value);
}

label.onpointerdown = () => (isBrowsing = false);
label.onblur = takeLabel;
label.onchange = () => isBrowsing || focusRow(openCard()) || takeLabel();
label.onkeydown = (event) => {
  isBrowsing = true;
  if (event.key === "Escape") label.value = openCard().segment.action;
  if (event.key !== "Enter" && event.key !== "Escape") return;
  event.preventDefault();
  focusRow(openCard());
};

addEventListener("keydown", (event) => {
  if (event.key !== " " || event.target !== document.body || !isPlaying()) return;
  event.preventDefault();
  commands.playOrPause();
});
