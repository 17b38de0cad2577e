// The charts. Each draws what never changes once, and returns a function that shows one tick.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const ticks = data.ticks;
const isReplayed = "replay" in ticks[0];
const hasMark = (tick, kind) => tick.marks.some((mark) => mark[0] === kind);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function draw(parent, tag, attributes = {}, text = "") {
  const element = set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  element.textContent = text;
  return parent.appendChild(element);
}

// The largest of 1, 2, 5, 10, 20, ... that is no more than the value.
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [5, 2, 1].find((factor) => factor * power <= value * 1.000001) * power;
}

const WIDTH = 340, HEIGHT = 260;

// A plan of the map frame, +x to the right and +y up, that can be centred anywhere.
function plan(svg, spanM) {
  set(svg, { viewBox: `0 0 ${WIDTH} ${HEIGHT}` });
  const scale = HEIGHT / spanM;
  let center = [0, 0];
  const at = ([x, y]) => [WIDTH / 2 + (x - center[0]) * scale, HEIGHT / 2 - (y - center[1]) * scale];
  const path = (points) => points.map((point, i) => (i ? "L" : "M") + at(point)).join("");
  const dots = (points) => points.map((point) => `M${at(point)}h0`).join("");
  const outline = ([x, y, , length, width, heading]) => {
    const cos = Math.cos(heading) / 2, sin = Math.sin(heading) / 2;
    return path([[1, 1], [-1, 1], [-1, -1], [1, -1]].map(([a, b]) =>
      [x + a * length * cos - b * width * sin, y + a * length * sin + b * width * cos])) + "z";
  };

  const backdrop = draw(svg, "g");
  const layer = (name) => draw(svg, "path", { class: name });
  const driven = layer("driven"), route = layer("waypoint dashed"), goals = layer("waypoint dots");
  const rivalRoute = layer("differs dashed"), rivalGoals = layer("differs dots"), rivalAnswer = layer("differs");
  const truth = layer("good"), answer = layer("answer"), robot = layer("robot");
  const barM = roundStep(spanM / 3);
  draw(svg, "path", { class: "muted", d: `M10 ${HEIGHT - 8}h${barM * scale}` });
  draw(svg, "text", { x: 10, y: HEIGHT - 14 }, `${barM} m`);

  function showOutput({ waypoints = [], box }, pose, route, goals, answer) {
    set(route, { d: path(pose ? [pose, ...waypoints] : waypoints) });
    set(goals, { d: dots(waypoints) });
    set(answer, { d: box ? outline(box) : "" });
  }

  function show(index) {
    const { pose, replay = {} } = ticks[index];
    set(driven, { d: path(ticks.slice(0, index + 1).map((tick) => tick.pose).filter(Boolean)) });
    showOutput(ticks[index], pose, route, goals, answer);
    showOutput(replay, pose, rivalRoute, rivalGoals, rivalAnswer);
    set(truth, { d: data.true_box ? outline(data.true_box) : "" });
    set(robot, {
      d: pose ? "M10 0L-7 7L-3 0L-7 -7z" : "",
      transform: pose ? `translate(${at(pose)}) rotate(${-pose[2] * 180 / Math.PI})` : "scale(1)",
    });
  }
  return { backdrop, scale, at, path, dots, show, lookAt: (point) => { center = point; } };
}

function trailChart() {
  const poses = ticks.map((tick) => tick.pose).filter(Boolean);
  const waypoints = ticks.flatMap((tick) => tick.waypoints ?? []);
  const rivals = isReplayed ? ticks.map((tick) => tick.replay) : [];
  const boxes = [...[...ticks, ...rivals].map((output) => output.box), data.true_box].filter(Boolean);
  const corners = boxes.flatMap(([x, y, , length, width]) => {
    const reach = Math.hypot(length, width) / 2;
    return [[x - reach, y - reach], [x + reach, y + reach]];
  });
  const points = [...poses, ...waypoints, ...rivals.flatMap((output) => output.waypoints ?? []), ...corners];
  const [xs, ys] = [0, 1].map((axis) => points.length ? points.map((point) => point[axis]) : [0]);
  const extent = (values) => largest(values) - smallest(values);
  const view = plan(byId("trail"), 1.25 * Math.max(extent(xs) * HEIGHT / WIDTH, extent(ys), 2));
  view.lookAt([xs, ys].map((values) => (largest(values) + smallest(values)) / 2));
  draw(view.backdrop, "path", { class: "driven faint", d: view.path(poses) });
  draw(view.backdrop, "path", { class: "waypoint dots faint", d: view.dots(waypoints) });
  const looped = ticks.filter((tick) => hasMark(tick, "loop")).map((tick) => tick.waypoints.at(-1));
  const rings = looped.map((goal) => `M${view.at(goal)}m-8 0a8 8 0 1 0 16 0a8 8 0 1 0 -16 0`);
  draw(view.backdrop, "path", { class: "loop", d: rings.join("") });
  return (index) => {
    const pose = ticks[index].pose;
    view.show(index);
    byId("pose").textContent = pose
      ? `x ${pose[0].toFixed(2)}, y ${pose[1].toFixed(2)}, ${Math.round(pose[2] * 180 / Math.PI)}°`
      : "no pose on this tick";
  };
}

function overheadChart() {
  const reach = data.overhead.reach_m;
  const view = plan(byId("overhead"), 2 * reach);
  const layers = ["terrain", "lidar"].map((name) => {
    const image = draw(view.backdrop, "image", { id: name, width: HEIGHT, height: HEIGHT, x: (WIDTH - HEIGHT) / 2 });
    const toggle = byId(`show-${name}`);
    toggle.onchange = () => set(image, { opacity: toggle.checked ? 0.8 : 0 });
    toggle.onchange();
    return [name, image];
  });
  return (index) => {
    const [position, source] = data.overhead.of_tick[index] ?? [];
    const picture = data.overhead.pictures[position];
    view.lookAt(picture ? picture.corner.map((edge) => edge + reach) : ticks[index].pose ?? [0, 0]);
    view.backdrop.toggleAttribute("hidden", !picture);
    if (picture) for (const [name, image] of layers) set(image, { href: picture[name] });
    view.show(index);
    byId("overhead-note").textContent =
      !picture ? "no clouds on this tick" : source === index ? "" : `from tick ${ticks[source].id}`;
  };
}

function latencyChart(seek) {
  const svg = byId("latency"), left = 40, top = 10, bottom = HEIGHT - 20;
  const periodMs = data.tick_hz ? 1000 / data.tick_hz : Infinity;
  const peak = Math.max(largest(ticks.map((tick) => Math.max(tick.ms ?? 0, tick.replay?.ms ?? 0))), 1);
  const step = roundStep(peak / 3), ceiling = Math.ceil(peak / step) * step;
  const y = (ms) => bottom - Math.max(ms, 0) / ceiling * (bottom - top);
  const slot = (WIDTH - left) / ticks.length;
  for (let line = 0; line * step <= ceiling; line++) {
    draw(svg, "path", { class: "rule", d: `M${left} ${y(line * step)}H${WIDTH}` });
    draw(svg, "text", { x: left - 4, y: y(line * step) + 4, "text-anchor": "end" }, +(line * step).toFixed(1));
  }
  const bars = (wanted) => ticks.map(({ ms }, i) => ms !== null && wanted(ms)
    ? `M${left + (i + 0.1) * slot} ${bottom}V${y(ms)}h${slot * 0.8}V${bottom}z` : "").join("");
  const bar = isReplayed ? "bars faint" : "bars";
  draw(svg, "path", { class: bar, style: "color: var(--accent)", d: bars((ms) => ms <= periodMs) });
  draw(svg, "path", { class: `${bar} bad`, d: bars((ms) => ms > periodMs) });
  const replayed = ticks.map(({ replay }, i) => replay?.ms == null ? "" : `M${left + i * slot} ${y(replay.ms)}h${slot}`);
  draw(svg, "path", { class: "differs", style: "stroke-width: 3; stroke-linecap: round", d: replayed.join("") });
  if (periodMs <= ceiling) draw(svg, "path", { class: "bad dashed", d: `M${left} ${y(periodMs)}H${WIDTH}` });
  draw(svg, "text", { x: left, y: HEIGHT - 4 }, `tick ${ticks[0].id}`);
  draw(svg, "text", { x: WIDTH, y: HEIGHT - 4, "text-anchor": "end" }, `tick ${ticks.at(-1).id}`);
  const late = ticks.filter((tick) => tick.ms > periodMs).length;
  byId("latency-legend").textContent =
    data.tick_hz ? `In ms. ${late} over the tick period of ${Math.round(periodMs)} ms.` : "In ms.";
  if (isReplayed) byId("latency-legend").append(" Bars are the log's, and dashes the replay's.");
  const cursor = draw(svg, "path", { id: "latency-cursor" });
  svg.onclick = (event) => seek(Math.floor((shareAcross(svg, event) * WIDTH - left) / slot));
  return (index) => {
    set(cursor, { d: `M${left + (index + 0.5) * slot} ${top - 6}V${bottom + 4}` });
    const wording = ({ ms }) => ms === null ? "not recorded" : `${ms} ms`, tick = ticks[index];
    byId("latency-now").textContent = wording(tick) + (isReplayed ? `, replay ${wording(tick.replay)}` : "");
  };
}

// One lane under the slider for each kind of mark.
function markLanes(kinds, seek) {
  const svg = byId("lanes"), last = Math.max(ticks.length - 1, 1), height = kinds.length * 6;
  set(svg, { viewBox: `0 0 ${last} ${height || 1}`, height });
  kinds.forEach((kind, lane) => {
    const strokes = ticks.map((tick, i) => hasMark(tick, kind) ? `M${i} ${lane * 6}v5` : "");
    draw(svg, "path", { class: kind, style: "stroke-width: 3", d: strokes.join("") });
  });
  svg.onclick = (event) => seek(Math.round(shareAcross(svg, event) * last));
}

function shareAcross(element, event) {
  const bounds = element.getBoundingClientRect();
  return (event.clientX - bounds.left) / bounds.width;
}
