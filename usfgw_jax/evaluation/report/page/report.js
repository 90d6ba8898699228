// Draws the timelines. Names are only ever set as text, never as markup.
// A track is two lists, `actions` (ids) and `ends` (frames), with an entry a segment.

const { actions, colours, inks, fps, videos } = JSON.parse(document.getElementById("data").text);
const [cards, more, search, order, count, tip] = ["cards", "more", "search", "order", "count", "tip"]
  .map((id) => document.getElementById(id));

const CARDS_AT_ONCE = 20;
const NARROWEST_LABEL = 0.03; // of the timeline's width
const TIME_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

function element(tag, className, children = [], style = {}) {
  const node = Object.assign(document.createElement(tag), { className });
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}

const percent = (share) => (100 * share).toFixed(1);
const startOf = (track, index) => track.ends[index - 1] ?? 0;
const lengthOf = (track) => track.ends.at(-1);

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  const rest = (tenths % 600) / 10;
  return `${Math.floor(tenths / 600)}:${rest < 10 ? "0" : ""}${rest}`;
}

const moment = (frame) => (fps ? clock(frame / fps) : String(Math.round(frame)));

// One path a colour, so that a video in thousands of pieces costs no more elements than a clean one.
function bars(track, fillOf, heightOf) {
  const outlines = new Map();
  track.ends.forEach((end, index) => {
    const start = startOf(track, index);
    const outline = `M${start} 1V${1 - heightOf(index)}H${end}V1Z`;
    outlines.set(fillOf(index), (outlines.get(fillOf(index)) ?? "") + outline);
  });
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = create("svg");
  svg.setAttribute("viewBox", `0 0 ${lengthOf(track)} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("shape-rendering", "crispEdges");
  for (const [fill, outline] of outlines) {
    const path = svg.appendChild(create("path"));
    path.setAttribute("d", outline);
    path.style.fill = fill;
  }
  return svg;
}

function segmentLabels(track) {
  return track.actions.flatMap((action, index) => {
    const left = startOf(track, index) / lengthOf(track);
    const width = track.ends[index] / lengthOf(track) - left;
    if (action === 0 || width < NARROWEST_LABEL) return [];
    const style = { left: `${100 * left}%`, width: `${100 * width}%`, color: inks[action] };
    return [element("span", "", [actions[action]], style)];
  });
}

function describe(track, index) {
  const lines = [
    actions[track.actions[index]],
    `${fps ? "" : "frames "}${moment(startOf(track, index))} to ${moment(track.ends[index])}`,
  ];
  const confidence = track.confidences?.[index];
  if (confidence != null) lines.push(`confidence ${percent(confidence)}%`);
  return lines.join("\n");
}

function showTip(text, x, y) {
  Object.assign(tip, { textContent: text, hidden: false });
  tip.style.left = `${Math.min(x + 12, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${y - tip.offsetHeight - 10}px`;
}

// A row answers to the pointer, and to the arrow keys and Enter.
function trackRow(title, track, children, onChoose) {
  const row = element("div", `track ${title}`, children);
  row.dataset.title = title;
  row.tabIndex = 0;
  let index = 0;
  const point = (event) => {
    const { left, width } = row.getBoundingClientRect();
    const frame = Math.min(((event.clientX - left) / width) * lengthOf(track), lengthOf(track) - 1);
    index = track.ends.findIndex((end) => frame < end);
    showTip(describe(track, index), event.clientX, event.clientY);
  };
  row.onpointermove = point;
  row.onpointerleave = row.onblur = () => (tip.hidden = true);
  row.onclick = (event) => {
    point(event);
    onChoose(startOf(track, index));
  };
  row.onkeydown = ({ key }) => {
    if (key === "Enter") onChoose(startOf(track, index));
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    index = Math.max(0, Math.min(index + step, track.ends.length - 1));
    const { left, top, width } = row.getBoundingClientRect();
    showTip(describe(track, index), left + (width * startOf(track, index)) / lengthOf(track), top);
  };
  return row;
}

function timeAxis(frames) {
  const span = frames / (fps ?? 1);
  const least = span / (innerWidth < 700 ? 4 : 10);
  const decade = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  const steps = [...(fps ? TIME_STEPS : []), ...[1, 2, 5, 10].map((factor) => factor * decade)];
  const step = steps.find((candidate) => candidate >= least);
  const ticks = [];
  for (let time = 0; time < 0.96 * span; time += step) {
    const text = time || fps ? moment(time * (fps ?? 1)) : "frame 0";
    ticks.push(element("span", "", [text], { left: `${(100 * time) / span}%` }));
  }
  return element("div", "axis", ticks);
}

const actionsOf = (video) => [...new Set(video.predicted.actions.concat(video.truth?.actions ?? []))];

function legend(video) {
  const chip = (id) =>
    element("span", "chip", [element("i", "", [], { background: colours[id] }), actions[id]]);
  return element("div", "legend", actionsOf(video).sort((a, b) => a - b).map(chip));
}

// There is one player, and it moves to the card that was clicked.
const screen = Object.assign(element("video", ""), { controls: true, playsInline: true });
const complaint = element("p", "");
const player = element("div", "player", [screen, complaint]);
const playhead = element("div", "playhead");

function play(video, card, frame) {
  if (player.parentNode !== card) {
    screen.src = video.url;
    screen.style.display = complaint.textContent = "";
    card.append(player);
    card.querySelector(".timeline").append(playhead);
  }
  screen.ontimeupdate = () => {
    const share = (screen.currentTime * fps) / lengthOf(video.predicted);
    playhead.style.left = `${100 * Math.min(share, 1)}%`;
  };
  screen.onerror = () => {
    screen.style.display = "none";
    complaint.textContent =
      `Cannot play ${decodeURIComponent(video.url)}: it has moved, or this browser lacks its codec.`;
  };
  screen.currentTime = frame / fps;
  screen.play().catch(() => {}); // `onerror` reports what matters
  player.scrollIntoView({ block: "nearest" });
}

function videoCard(video) {
  const { predicted, truth } = video;
  const choose = (frame) => video.url && play(video, card, frame);
  const labelled = (title, track) => {
    const svg = bars(track, (index) => colours[track.actions[index]], () => 1);
    return trackRow(title, track, [svg, ...segmentLabels(track)], choose);
  };
  const rows = [...(truth ? [labelled("truth", truth)] : []), labelled("predicted", predicted)];
  if (predicted.confidences) {
    const svg = bars(predicted, () => "", (index) => predicted.confidences[index] ?? 0);
    rows.push(trackRow("confidence", predicted, [svg], choose));
  }
  const facts = Object.entries(video.scores).map(([title, share]) => `${title} ${percent(share)}`);
  if (video.url) facts.unshift("click a segment to play");
  const card = element("article", video.url ? "card playable" : "card", [
    element("div", "heading", [element("h3", "", [video.name]), element("span", "", [facts.join(" · ")])]),
    element("div", "timeline", [...rows, timeAxis(lengthOf(predicted))]),
    legend(video),
  ]);
  return card;
}

// Cards are made as the reader scrolls, so the page opens as fast with thousands of videos.
let waiting = [];
const watcher = new IntersectionObserver(
  (entries) => entries.at(-1).isIntersecting && waiting.length && addCards(),
  { rootMargin: "600px" },
);

function addCards() {
  cards.append(...waiting.splice(0, CARDS_AT_ONCE).map(videoCard));
  watcher.unobserve(more); // observing anew reports again if the end is still in view
  watcher.observe(more);
}

function listVideos() {
  const matches = (name) => name.toLowerCase().includes(search.value.trim().toLowerCase());
  const wanted = actions.map(matches);
  waiting = videos.filter((video) => matches(video.name) || actionsOf(video).some((id) => wanted[id]));
  if (order.value === "best") waiting.reverse().sort((a, b) => !a.truth - !b.truth);
  if (order.value === "name") waiting.sort((a, b) => byName.compare(a.name, b.name));
  count.textContent = `${waiting.length} of ${videos.length}`;
  cards.replaceChildren();
  addCards();
}

const byName = new Intl.Collator(undefined, { numeric: true });
search.oninput = order.onchange = listVideos;
listVideos();
