// The bar at the foot of the page: how far the review is, saving it, and taking up an earlier one.

import { formatTable, parseTable } from "csv";
import { videos, videosByName } from "data";
import { byId, counted, element } from "dom";
import { changeAll, earlierWork, isEdited, isTouched, markSaved, onChange, unstored } from "store";

const checkedVideos = () => videos.filter((video) => video.checked);
const tell = (text) => (byId("message").textContent = text);

function showProgress() {
  const checked = checkedVideos();
  const unsaved = checked.filter((video) => !video.saved).length;
  const unchecked = videos.filter((video) => !video.checked && isEdited(video)).length;
  byId("progress").textContent = [
    `${checked.length} of ${videos.length} checked`,
    unsaved && `${unsaved} not saved yet`,
    unchecked && `${unchecked} edited but not checked, so left out of the file`,
  ].filter(Boolean).join(" · ");
  byId("save").disabled = !checked.length;
  byId("unstored").hidden = !unstored.size;
  const earlier = earlierWork().length;
  byId("earlier").hidden = !earlier;
  byId("earlier-count").textContent = counted(earlier, "video");
}

function save() {
  const checked = checkedVideos();
  const href = URL.createObjectURL(new Blob([formatTable(checked)], { type: "text/csv" }));
  element("a", "", [], { href, download: "checked.csv" }).click();
  markSaved(checked);
  tell(`checked.csv, with ${counted(checked.length, "video")}, goes to your downloads. Give it to --timed or --truth.`);
}

const covers = (track, frames) =>
  track.at(-1).end === frames &&
  track.every(({ action, start, end }, at) => action && Number.isInteger(end) && start === (track[at - 1]?.end ?? 0) && start < end);

async function open(file) {
  const tracks = parseTable(await file.text());
  if (!tracks) return tell(`${file.name} is not a file that this page saved.`);
  const fitting = [...tracks]
    .map(([name, labels]) => [videosByName.get(name), { labels, checked: true, saved: true }])
    .filter(([video, { labels }]) => video && covers(labels, video.frames));
  const taken = fitting.filter(([video]) => !isTouched(video));
  const [kept, unfit] = [fitting.length - taken.length, tracks.size - fitting.length];
  changeAll(taken);
  tell([
    `Took ${counted(taken.length, "video")} from ${file.name}.`,
    kept && `Kept this page's own work on ${kept}.`,
    unfit && `Keep that file: a save from here will lack ${unfit} that match no video here in name and length.`,
  ].filter(Boolean).join(" "));
}

byId("save").onclick = save;
byId("open").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await open(target.files[0]);
  target.value = ""; // or the same file could not be chosen again
};
byId("take-earlier").onclick = () => changeAll(earlierWork());
addEventListener("beforeunload", (event) => {
  if ([...unstored].some((video) => isTouched(video) && !video.saved)) event.preventDefault();
});
onChange(() => {
  tell("");
  showProgress();
});
showProgress();
