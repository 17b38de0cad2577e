// The controls, and the panels that show text. Logged text is only ever set as textContent.

const startTime = ticks.find((tick) => tick.time !== null)?.time;
const elapsed = (tick) => tick.time === null ? "–" : `${(tick.time - startTime).toFixed(1)} s`;
const make = (tag, textContent, className = "") =>
  Object.assign(document.createElement(tag), { textContent, className });

function cameraPanel(index) {
  const [position, source] = data.camera.of_tick[index] ?? [];
  const url = data.camera.pictures[position], image = byId("camera");
  if (url) image.src = url;
  // The frame keeps its height, so that the page does not jump at a tick with no image.
  if (!url && image.offsetHeight) image.parentElement.style.minHeight = `${image.offsetHeight}px`;
  image.hidden = !url;
  byId("no-camera").hidden = Boolean(url);
  byId("camera-note").textContent = !url ? ""
    : source !== index ? `from tick ${ticks[source].id}`
    : data.camera.reduced ? "reduced; the log has the originals" : "";
}

function showOutput(prefix, { kind, summary, rationale, ms }, hasRival) {
  const latency = hasRival && ms !== null && `${Math.round(ms)} ms`;
  byId(`${prefix}kind`).textContent = [kind, latency].filter(Boolean).join(" · ");
  byId(`${prefix}summary`).textContent = summary ?? "No output";
  byId(`${prefix}rationale`).textContent = rationale ?? "";
}

function outputPanel(index) {
  const tick = ticks[index];
  showOutput("", tick, isReplayed);
  if (isReplayed) {
    showOutput("replay-", tick.replay, true);
    byId("replay-summary").className = hasMark(tick, "differs") ? "differs" : "";
  }
  byId("marks").replaceChildren(...tick.marks.map(([kind, text]) => make("li", text, kind)));
}

// An edit is new text, or [start, count]: a run of the pieces of the tick before.
function textPanel(details) {
  const edits = data.texts[details.dataset.text];
  const kept = (before, [start, count]) => before.slice(start, start + count);
  const apply = (before, index) => edits[index].flatMap((edit) => typeof edit === "string" ? [edit] : kept(before, edit));
  const STRIDE = 50, checkpoints = [[]];
  function piecesBefore(index) {
    const first = Math.min(Math.floor(index / STRIDE), checkpoints.length - 1);
    let pieces = checkpoints[first];
    for (let at = first * STRIDE; at < index; at++) {
      pieces = apply(pieces, at);
      if ((at + 1) % STRIDE === 0) checkpoints[(at + 1) / STRIDE] = pieces;
    }
    return pieces;
  }
  return (index) => {
    const before = piecesBefore(index), body = document.createDocumentFragment();
    for (const edit of edits[index]) {
      if (typeof edit !== "string") body.append(kept(before, edit).join(""));
      else body.append(index ? make("mark", edit) : edit);
    }
    const changed = index > 0 && body.textContent !== before.join("");
    details.querySelector("small").textContent = changed ? "changed" : body.textContent ? "" : "empty";
    details.querySelector("pre").replaceChildren(body);
  };
}

function tablePanel() {
  const scroller = byId("table"), body = scroller.querySelector("tbody");
  const rows = ticks.map((tick, index) => {
    const row = body.appendChild(document.createElement("tr"));
    const cells = ({ summary, ms }) => [make("td", summary ?? "no output"), make("td", ms?.toFixed(0) ?? "–", "number")];
    row.append(make("td", tick.id, "number"), make("td", elapsed(tick), "number"), ...cells(tick), ...isReplayed ? cells(tick.replay) : []);
    for (const kind of new Set(tick.marks.map((mark) => mark[0]))) {
      row.cells[["differs", "unreplayed"].includes(kind) ? 4 : 2].append(make("span", kind, `tag ${kind}`));
    }
    row.title = tick.rationale ?? "";
    row.onclick = () => seek(index);
    return row;
  });
  let marked;
  return (index) => {
    marked?.removeAttribute("aria-current");
    marked = set(rows[index], { "aria-current": "true" });
    const offset = marked.offsetTop - scroller.scrollTop;
    if (offset < 34 || offset + marked.offsetHeight > scroller.clientHeight) {
      scroller.scrollTop = marked.offsetTop - scroller.clientHeight / 2;
    }
  };
}

const last = ticks.length - 1;
let current = 0, timer = null;
const panels = [
  cameraPanel, outputPanel, trailChart(), overheadChart(), latencyChart(seek),
  ...[...document.querySelectorAll("[data-text]")].map(textPanel), tablePanel(),
];

function show(index) {
  current = Math.min(Math.max(index, 0), last);
  const position = `Tick ${ticks[current].id} · ${current + 1} of ${ticks.length} · ${elapsed(ticks[current])}`;
  set(byId("slider"), { "aria-valuetext": position }).value = current;
  byId("position").textContent = position;
  for (const panel of panels) panel(current);
}

function pause() {
  clearTimeout(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function seek(index) {
  pause();
  show(index);
}

// Ticks play as far apart as they were recorded, but a long gap is not waited out.
function play() {
  if (current === last) return pause();
  const [from, to] = [ticks[current].time, ticks[current + 1].time];
  const gapS = from !== null && to !== null && to > from ? to - from : 1 / (data.tick_hz ?? 2);
  byId("play").textContent = "Pause";
  timer = setTimeout(() => { show(current + 1); play(); }, Math.min(gapS, 2) * 1000 / byId("speed").value);
}

function togglePlay() {
  if (timer !== null) return pause();
  if (current === last) show(0);
  play();
}

byId("play").onclick = togglePlay;
byId("previous").onclick = () => seek(current - 1);
byId("next").onclick = () => seek(current + 1);
byId("slider").oninput = (event) => seek(Number(event.target.value));

const jumps = [...document.querySelectorAll("#jumps button")];
for (const button of jumps) {
  const marked = ticks.flatMap((tick, index) => hasMark(tick, button.dataset.kind) ? [index] : []);
  button.onclick = () => seek(marked.find((index) => index > current) ?? marked[0]);
}
markLanes(jumps.map((button) => button.dataset.kind), seek);

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select")) return;
  if (event.key === "ArrowLeft") seek(current - 1);
  else if (event.key === "ArrowRight") seek(current + 1);
  else if (event.key === " " && !event.target.matches("button, summary, [type=checkbox]")) togglePlay();
  else return;
  event.preventDefault();
});

show(0);
