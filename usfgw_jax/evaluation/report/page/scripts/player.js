// The one player, and its playhead: a frame, which exists even where there is nothing to play.

import { fps, noPlayback } from "data";
import { byId } from "dom";
import { clamp } from "tracks";

const [screen, complaint, ending] = ["screen", "complaint", "ending"].map(byId);

let card = null;
let onMove = null;
let animation = 0;
export let playhead = 0;

const canPlay = () => !screen.hidden;
export const isPlaying = () => canPlay() && !screen.paused;

function complain(text) {
  complaint.textContent = text;
  screen.hidden = Boolean(text);
  byId("editor").classList.toggle("silent", screen.hidden);
}

export function load(opened, listener) {
  [card, onMove, playhead] = [opened, listener, 0];
  const { url, unplayable } = card.video;
  complain(url ? "" : (noPlayback ?? unplayable));
  if (url) screen.src = url;
}

export function unload() {
  card = null;
  screen.removeAttribute("src");
  screen.load();
}

/** Go to a frame. At rest, show the middle of its time, which is what the features saw. */
export function seek(frame, playing = isPlaying()) {
  playhead = clamp(Math.floor(frame), 0, card.video.frames - 1);
  if (canPlay()) {
    screen.currentTime = (playhead + (playing ? 0 : 0.5)) / fps;
    if (playing) screen.play().catch(() => {}); // `onerror` reports what matters
    else screen.pause();
  }
  onMove();
}

export function togglePlaying() {
  if (isPlaying()) return screen.pause();
  const stoppedAtEnd = ending.value !== "continue" && playhead === card.segment?.end - 1;
  if (canPlay()) seek(stoppedAtEnd ? card.segment.start : screen.ended ? 0 : playhead, true);
}

// The slack keeps a time that the browser rounded down from falling into the frame before.
const frameOnScreen = () => Math.floor(screen.currentTime * fps + 1e-3);

function follow() {
  if (!card || !canPlay() || !screen.readyState) return;
  const { segment } = card;
  const frame = frameOnScreen();
  const wasInside = segment && segment.start <= playhead && playhead < segment.end;
  const ranOut = wasInside && !screen.seeking && (screen.ended || (isPlaying() && frame >= segment.end));
  if (ranOut && ending.value === "loop") return seek(segment.start, true);
  if (ranOut && ending.value === "stop" && (isPlaying() || playhead < segment.end - 1)) return seek(segment.end - 1, false);
  const moved = Math.min(frame, card.video.frames - 1);
  if (moved === playhead) return;
  playhead = moved;
  onMove();
}

// `timeupdate` comes only a few times a second, which would overrun a short segment.
function followEachPaint() {
  cancelAnimationFrame(animation);
  follow();
  if (isPlaying()) animation = requestAnimationFrame(followEachPaint);
}

screen.onplay = followEachPaint;
screen.ontimeupdate = screen.onseeking = follow;
screen.onerror = () => {
  if (!card) return;
  const { url, copied } = card.video;
  const reason = copied
    ? "this playable copy is not made yet, or has moved. Let usfgw report finish, or run it again."
    : "it has moved, or it needs a playable copy and the report was written without those.";
  complain(`Cannot play ${readable(url)}: ${reason}`);
};

function readable(url) {
  try {
    return decodeURIComponent(url);
  } catch {
    return url; // a file name that is not UTF-8
  }
}
