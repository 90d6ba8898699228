// Which videos the controls ask for, and in what order.

import { actions, videos } from "data";
import { element } from "dom";
import { isEdited } from "store";
import { confuses } from "tracks";

// Without case or accents, and letter for letter, so that a match has the same place in the name.
const fold = (text) =>
  text.replace(/./gsu, (letter) => {
    const plain = letter.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "");
    return plain.length === letter.length ? plain : letter;
  });

const wordsOf = (text) => fold(text.normalize()).split(/[\s_.-]+/).filter(Boolean);
const foldedNames = new Map(videos.map((video) => [video, fold(video.name)]));
const byName = new Intl.Collator(undefined, { numeric: true });
const holds = (video, action) => [video.labels, video.truth ?? []].some((track) => track.some((each) => each.action === action));

const STATES = {
  "": () => true,
  unchecked: (video) => !video.checked,
  edited: (video) => !video.checked && isEdited(video),
  checked: (video) => video.checked,
};

const ORDERS = {
  "": (found) => found,
  best: (found) => found.reverse().sort((a, b) => !a.truth - !b.truth),
  name: (found) => found.sort((a, b) => byName.compare(a.name, b.name)),
};

/** The videos, and the actions to highlight. Typing an action's whole name finds its videos too. */
export function find({ search, action, mistaken, state, order }) {
  const words = wordsOf(search);
  const typed = words.length ? actions.filter((name) => String(wordsOf(name)) === String(words)) : [];
  const hasWords = (video) => words.every((word) => foldedNames.get(video).includes(word));
  const hasAction = (video) =>
    mistaken ? confuses(video.truth ?? [], video.predicted, action, mistaken) : !action || holds(video, action);
  const found = videos.filter(
    (video) => (hasWords(video) || typed.some((name) => holds(video, name))) && hasAction(video) && STATES[state](video),
  );
  const highlighted = [action, mistaken, ...typed].filter(Boolean);
  return { found: ORDERS[order](found), highlighted: highlighted.length ? highlighted : null };
}

/** A video's name as nodes, with what was searched for marked. */
export function markedName(video, search) {
  const marked = Array(video.name.length).fill(false);
  for (const word of wordsOf(search)) {
    const at = foldedNames.get(video).indexOf(word);
    if (at >= 0) marked.fill(true, at, at + word.length);
  }
  const ends = [...marked.keys()].filter((at) => marked[at] !== marked[at + 1]);
  return ends.map((last, run) => {
    const text = video.name.slice(run ? ends[run - 1] + 1 : 0, last + 1);
    return marked[last] ? element("mark", "", [text]) : text;
  });
}
