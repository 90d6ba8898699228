// The user's edits and checks, kept in the browser. Each is filed under a digest of the predictions
// that it was made on, so it never shows on other predictions unless the user asks.

import { trackOf, videos, videosByName } from "data";
import { sameTrack } from "tracks";

const PREFIX = "usfgw-review-1:";
const videosByKey = new Map(videos.map((video) => [PREFIX + video.digest, video]));
const histories = new Map(); // by video: the states to undo and to redo
const listeners = [];

/** Videos whose latest change the browser would not store. */
export const unstored = new Set();

export const onChange = (listener) => listeners.push(listener);
export const isEdited = (video) => !sameTrack(video.labels, video.predicted);
export const isTouched = (video) => video.checked || isEdited(video);

const announce = (changed) => listeners.forEach((listener) => listener(changed));

function storedKeys() {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
  } catch {
    return []; // storage is turned off, which `write` reports
  }
}

function read(key) {
  try {
    const entry = JSON.parse(localStorage.getItem(key));
    return { ...entry, labels: trackOf(entry.labels) };
  } catch {
    return null;
  }
}

function write(video) {
  const { name, checked, saved } = video;
  const labels = video.labels.map(({ action, end, confidence }) => [action, end, confidence]);
  const key = PREFIX + video.digest;
  try {
    if (isTouched(video)) localStorage.setItem(key, JSON.stringify({ name, labels, checked, saved, time: Date.now() }));
    else localStorage.removeItem(key);
    unstored.delete(video);
  } catch {
    unstored.add(video);
  }
}

function restore(key) {
  const video = videosByKey.get(key);
  const { labels = video.predicted, checked = false, saved = false } = read(key) ?? {};
  histories.delete(video);
  return Object.assign(video, { labels, checked, saved });
}

export function historyOf(video) {
  if (!histories.has(video)) histories.set(video, { undo: [], redo: [] });
  return histories.get(video);
}

function apply(video, state, stack) {
  historyOf(video)[stack].push({ labels: video.labels, checked: video.checked });
  write(Object.assign(video, { saved: false }, state));
}

/** Give each video its new `labels` or `checked`, as a step that can be undone. */
export function changeAll(changes) {
  for (const [video, state] of changes) {
    historyOf(video).redo.length = 0;
    apply(video, state, "undo");
  }
  announce(changes.map(([video]) => video));
}

export const change = (video, state) => changeAll([[video, state]]);

/** Take a step back ("undo") or forward again ("redo"). */
export function travel(video, stack) {
  const state = historyOf(video)[stack].pop();
  if (!state) return;
  apply(video, state, stack === "undo" ? "redo" : "undo");
  announce([video]);
}

export function markSaved(checked) {
  for (const video of checked) write(Object.assign(video, { saved: true }));
  announce([]);
}

// Another round of training gives the same videos new digests. The latest work on each is on offer.
const earlier = new Map();
for (const key of storedKeys()) {
  if (videosByKey.has(key)) {
    restore(key);
    continue;
  }
  const entry = read(key);
  const video = videosByName.get(entry?.name);
  if (video && video.frames === entry.labels.at(-1)?.end && entry.time > (earlier.get(video)?.time ?? 0)) {
    earlier.set(video, entry);
  }
}

/** Work on other predictions of videos that are untouched here, as changes for `changeAll`. */
export const earlierWork = () =>
  [...earlier]
    .filter(([video, { labels, checked }]) => !isTouched(video) && (checked || !sameTrack(labels, video.labels)))
    .map(([video, { labels, checked }]) => [video, { labels, checked }]);

// Two tabs of one report follow each other, so that neither writes over the other's work.
addEventListener("storage", ({ key }) => videosByKey.has(key) && announce([restore(key)]));
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) announce(storedKeys().filter((key) => videosByKey.has(key)).map(restore));
});
