// The list of videos. The address holds its controls, so that Back and a reload restore both alike.

import { Card, facts } from "card";
import { listenTo } from "controls";
import { actions, videos } from "data";
import { byId, element } from "dom";
import { drawTrack, onWidth } from "drawing";
import { close, open } from "editor";
import { find, markedName } from "search";
import { onChange } from "store";

const CARDS_AT_ONCE = 20;
const FIRST_TO_REVIEW = 5;
const controls = ["search", "action", "mistaken", "state", "order"].map(byId);
const [search, action, mistaken] = controls;
const cards = new Map(); // by video
let waiting = [];
let highlighted = null;

// Cards are made as the reader scrolls, so the page opens as fast with thousands of videos.
const watcher = new IntersectionObserver(
  (entries) => entries.at(-1).isIntersecting && waiting.length && addCards(),
  { rootMargin: "600px" },
);

function addCards() {
  for (const video of waiting.splice(0, CARDS_AT_ONCE)) {
    cards.set(video, listenTo(new Card(video, markedName(video, search.value), highlighted)));
    byId("cards").append(cards.get(video).node);
  }
  watcher.unobserve(byId("more")); // observing anew reports again if the end is still in view
  watcher.observe(byId("more"));
}

const settings = () => Object.fromEntries(controls.map(({ id, value }) => [id, value]));

function listVideos() {
  if (!action.value) mistaken.value = "";
  mistaken.disabled = !action.value;
  ({ found: waiting, highlighted } = find(settings()));
  byId("count").textContent = `${waiting.length} of ${videos.length}`;
  close();
  cards.clear();
  byId("cards").replaceChildren();
  addCards();
}

function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) {
    control.value = asked.get(control.id) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  listVideos();
}

function writeAddress() {
  listVideos();
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(settings()).filter(([, value]) => value))}`);
}

/** Go to the list under these settings, as a step that Back undoes. */
function goTo(address) {
  history.pushState(null, "", address);
  readAddress();
  byId("videos").scrollIntoView();
}

function preview(video) {
  const strips = element("span", "strips");
  onWidth(strips, (width) => {
    const strip = (track) => element("span", "", [drawTrack({ from: 0, to: video.frames, width }, track)[0]]);
    strips.replaceChildren(...[video.truth, video.predicted].filter(Boolean).map(strip));
  });
  const onclick = (event) => {
    event.preventDefault();
    goTo("#");
    const card = cards.get(video);
    open(card);
    card.node.scrollIntoView();
    card.rows.labels.focus();
  };
  const [score] = facts(video).split(" · ");
  const parts = [element("span", "", [video.name]), strips, element("span", "soft", [score])];
  return element("a", "", parts, { href: "#", onclick });
}

for (const name of actions) {
  action.append(new Option(name, name));
  mistaken.append(new Option(`taken for ${name}`, name));
}
for (const control of controls) control.oninput = writeAddress;
for (const link of document.querySelectorAll("a[data-filter]")) {
  link.onclick = (event) => {
    event.preventDefault();
    goTo(link.hash);
  };
}
addEventListener("popstate", readAddress);
onChange((changed) => changed.forEach((video) => cards.get(video)?.refresh()));
byId("first").append(...videos.slice(0, FIRST_TO_REVIEW).map(preview));
readAddress();
