// Pure functions of tracks. An edit gives a new track, which still covers every frame once.

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export function indexAt(track, frame) {
  const index = track.findIndex(({ end }) => frame < end);
  return index < 0 ? track.length - 1 : index;
}

export const sameTrack = (one, other) =>
  one.length === other.length &&
  one.every(({ action, end }, index) => action === other[index].action && end === other[index].end);

// A segment that was changed no longer has the model's confidence.
const segment = (action, start, end) => ({ action, start, end });

/** Move the start of segment `index`, leaving it and the one before at least a frame. */
export function moveBoundary(track, index, frame) {
  const [before, after] = [track[index - 1], track[index]];
  if (!before || !after) return track;
  const at = clamp(Math.round(frame), before.start + 1, after.end - 1);
  return track.toSpliced(index - 1, 2, segment(before.action, before.start, at), segment(after.action, at, after.end));
}

export function split(track, frame) {
  const index = indexAt(track, frame);
  const { action, start, end } = track[index];
  if (frame <= start || frame >= end) return track;
  return track.toSpliced(index, 1, segment(action, start, frame), segment(action, frame, end));
}

/** The segment joins those neighbours that have its new action. */
export function relabel(track, index, action) {
  const first = index - (track[index - 1]?.action === action);
  const last = index + (track[index + 1]?.action === action);
  return track.toSpliced(first, last - first + 1, segment(action, track[first].start, track[last].end));
}

/** Its frames become background; if they are so already, or there is none, a neighbour's. */
export function remove(track, index, background) {
  const neighbour = track[index - 1] ?? track[index + 1] ?? track[index];
  return relabel(track, index, background && track[index].action !== background ? background : neighbour.action);
}

/** The track without the splits that were left between equal actions. */
export function bouts(track) {
  const lasts = track.filter(({ action }, index) => action !== track[index + 1]?.action);
  return lasts.map(({ action, end }, index) => segment(action, lasts[index - 1]?.end ?? 0, end));
}

export function totalsByAction(track) {
  const totals = new Map();
  for (const { action, start, end } of bouts(track)) {
    const { count, frames } = totals.get(action) ?? { count: 0, frames: 0 };
    totals.set(action, { count: count + 1, frames: frames + end - start });
  }
  return totals;
}

/** The index of the action's next segment from `index` in a direction, going round; or -1. */
export function nextOf(track, action, index, direction) {
  const own = track.flatMap((each, at) => (each.action === action ? [at] : []));
  if (direction < 0) own.reverse();
  return own.find((at) => direction * (at - index) > 0) ?? own[0] ?? -1;
}

/** Whether some frame is `actual` in the truth and `mistaken` in the prediction. */
export const confuses = (truth, predicted, actual, mistaken) =>
  truth.some(
    ({ action, start, end }) =>
      action === actual && predicted.some((each) => each.action === mistaken && each.start < end && start < each.end),
  );
