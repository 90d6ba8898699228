// What Python put into the page. A track is a list of {action, start, end} that covers a video.

const data = JSON.parse(document.getElementById("data").text);

export const { fps, hasBackground, noPlayback } = data;
export const actions = data.actions.map(({ name }) => name);
export const background = actions[0];

const palette = new Map(data.actions.map((action) => [action.name, action]));
// An edit that was made in another report may name an action that this one lacks.
export const coloursOf = (action) => palette.get(action) ?? { fill: "#5f6672", ink: "#ffffff" };

/** The track of [action, end, confidence] rows. */
export const trackOf = (rows) =>
  rows.map(([action, end, confidence], at) => ({ action, start: rows[at - 1]?.[1] ?? 0, end, confidence }));

const named = (rows) => trackOf(rows.map(([id, ...rest]) => [actions[id], ...rest]));

/** The worst first, where there is truth. `labels` are the predictions as edited. */
export const videos = data.videos.map((video) => {
  const predicted = named(video.predicted);
  const truth = video.truth && named(video.truth);
  return { ...video, predicted, truth, labels: predicted, frames: predicted.at(-1).end, checked: false };
});

export const videosByName = new Map(videos.map((video) => [video.name, video]));
