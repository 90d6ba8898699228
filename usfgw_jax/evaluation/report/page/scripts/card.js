// One video in the list: its timelines, and what of them is in view and selected.

import { actions } from "data";
import { chip, describe, element, percent } from "dom";
import { drawAxis, drawConfidence, drawGrips, drawSelection, drawTrack, indexUnder, onWidth } from "drawing";
import { change, isEdited } from "store";
import { hideTip, showTip } from "tooltip";
import { clamp } from "tracks";

const FEWEST_FRAMES = 10; // in view at the closest zoom

export class Card {
  selected = null; // {kind, index}, where the kind of track is "truth" or "labels"
  draft = null; // the labels while a boundary is being dragged
  isOpen = false;

  /** `title` is the name as nodes, and `highlighted` the actions to bring out, if any. */
  constructor(video, title, highlighted) {
    Object.assign(this, { video, highlighted, scale: { from: 0, to: video.frames, width: 0 } });
    const kinds = [video.truth && "truth", "labels", video.predicted[0].confidence != null && "confidence"];
    this.rows = Object.fromEntries(kinds.filter(Boolean).map((kind) => [kind, this.#row(kind)]));
    this.axis = element("div", "axis");
    this.timeline = element("div", "timeline", [...Object.values(this.rows), this.axis]);
    this.legend = element("div", "legend");
    this.checkbox = element("input", "", [], {
      type: "checkbox",
      ariaLabel: `${video.name} is checked`,
      onchange: () => change(video, { checked: this.checkbox.checked }),
    });
    const heading = element("div", "heading", [
      element("h3", "", title),
      element("span", "facts", [facts(video)]),
      element("label", "", [this.checkbox, "checked"]),
    ]);
    this.node = element("article", "card", [heading, this.timeline, this.legend], { tabIndex: -1 });
    this.refresh();
    onWidth(this.timeline, (width) => {
      this.scale.width = width;
      this.draw();
    });
  }

  #row(kind) {
    const row = element("div", `track ${kind}`);
    // To a screen reader, a slider is what takes the arrow keys and speaks a new value.
    Object.assign(row, kind === "confidence" ? { role: "img" } : { role: "slider", tabIndex: 0 });
    row.addEventListener("pointermove", (event) => {
      showTip(describe(this.track(kind)[this.indexAt(kind, event)]), event);
    });
    return row;
  }

  track(kind) {
    return { truth: this.video.truth, labels: this.draft ?? this.video.labels, confidence: this.video.predicted }[kind];
  }

  get segment() {
    return this.selected && this.track(this.selected.kind)[this.selected.index];
  }

  pixelAt({ clientX }) {
    return clientX - this.timeline.getBoundingClientRect().left;
  }

  indexAt(kind, event) {
    return indexUnder(this.scale, this.track(kind), this.pixelAt(event));
  }

  /** Bring `span` frames into view, with `frame` at `share` of the width. */
  look(frame, span, share = 0.5) {
    span = clamp(span, Math.min(FEWEST_FRAMES, this.video.frames), this.video.frames);
    const from = clamp(frame - share * span, 0, this.video.frames - span);
    Object.assign(this.scale, { from, to: from + span });
    this.draw();
  }

  get span() {
    return this.scale.to - this.scale.from;
  }

  /** Show the video's present labels and state. */
  refresh() {
    const { video } = this;
    this.checkbox.checked = video.checked;
    this.node.classList.toggle("checked", video.checked);
    for (const [kind, row] of Object.entries(this.rows)) {
      row.dataset.title = kind !== "labels" ? kind : isEdited(video) ? "corrected" : "predicted";
      row.ariaLabel = `${video.name}: ${row.dataset.title}`;
    }
    const present = new Set([...video.labels, ...(video.truth ?? [])].map(({ action }) => action));
    const jump = (action) =>
      element("button", this.highlighted?.includes(action) ? "match" : "", [chip(action)], {
        value: action,
        title: "Go to this action's next segment",
      });
    this.legend.replaceChildren(...[...present].sort((a, b) => actions.indexOf(a) - actions.indexOf(b)).map(jump));
    this.draw();
  }

  draw() {
    const { scale, selected } = this;
    if (!scale.width) return;
    hideTip();
    for (const [kind, row] of Object.entries(this.rows)) {
      const track = this.track(kind);
      if (kind === "confidence") {
        row.replaceChildren(...drawConfidence(scale, track));
        continue;
      }
      const isSelected = selected?.kind === kind;
      row.replaceChildren(
        ...drawTrack(scale, track, this.highlighted),
        ...(this.isOpen && kind === "labels" ? drawGrips(scale, track) : []),
        ...(isSelected ? drawSelection(scale, this.segment) : []),
      );
      Object.assign(row, {
        ariaValueMax: track.length,
        ariaValueNow: isSelected ? selected.index + 1 : 0,
        ariaValueText: isSelected ? describe(this.segment) : "no segment is selected",
      });
    }
    this.axis.replaceChildren(...drawAxis(scale));
    this.onDraw?.();
  }
}

export const facts = ({ scores, timed }) =>
  [...Object.entries(scores).map(([title, share]) => `${title} ${percent(share)}`), ...(timed ? ["trained on its times"] : [])].join(" · ");
