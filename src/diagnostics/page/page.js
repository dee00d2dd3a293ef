// Draws the state that page.rs gives. Names are only ever set as text. Times are in microseconds.
"use strict";

const COLOURS = ["#3b86c4", "#e08a2e", "#3a9e68", "#b45fb0", "#d1584f", "#2fa5ad", "#8a73d1", "#a3963a", "#d9709b", "#7d8a99"];
const TRAFFIC = [["Read", COLOURS[0]], ["Written", COLOURS[2]], ["Spilled", COLOURS[4]]];
const POLL_MS = 500;
// The margins of a chart, in pixels.
const LEFT = 88, RIGHT = 22, TOP = 8, BOTTOM = 22;

const byId = (id) => document.getElementById(id);
const isLive = document.body.dataset.kind === "dashboard";
let state = JSON.parse(byId("state").textContent);
let zoom = null, drag = null, chosenPlan = null, shownGraph = null, isConnected = true;

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const colourOf = (stage) => COLOURS[stage % COLOURS.length];
const theme = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);
const count = (number) => number.toLocaleString("en-US");
const digits = (number, precision = 3) => String(Number(number.toPrecision(precision)));
const percent = (share) => (100 * share).toFixed(share < 0.1 ? 1 : 0) + "%";

function bytes(number) {
  const power = Math.floor(Math.log2(Math.max(number * 1.024, 1)) / 10);
  return digits(number / 1024 ** power) + " " + ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power];
}

const unitOf = (micros) => [[7.2e9, 3.6e9, "h"], [3e8, 6e7, "min"], [1e6, 1e6, "s"], [1e3, 1e3, "ms"], [-Infinity, 1, "µs"]].find(([from]) => micros >= from).slice(1);

function duration(micros) {
  const [size, name] = unitOf(micros);
  return digits(micros / size) + " " + name;
}

function element(tag, children = [], style = {}) {
  const made = document.createElement(tag);
  made.append(...children);
  Object.assign(made.style, style);
  return made;
}

const swatch = (background) => element("i", [], { background });

// A lane's spans, with the task that it is running now.
function spansOf(lane) {
  const spans = [];
  for (let at = 0; at < lane.spans.length; at += 5) spans.push(lane.spans.slice(at, at + 5));
  if (lane.running !== null) spans.push([lane.since, state.now, lane.running, 0, state.now - lane.since]);
  return spans;
}

const busyOf = (stage) => state.stages[stage].busy + sum(state.lanes.map((lane) => (lane.running === stage ? state.now - lane.since : 0)));
const shownTime = () => zoom ?? [0, Math.max(state.now, 1)];

// Clears a canvas and draws its time axis. It gives the pen, the area's size and the place of a time.
function chart(id, height) {
  const canvas = byId(id), [from, to] = shownTime();
  canvas.style.height = TOP + height + BOTTOM + "px";
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const pen = canvas.getContext("2d"), width = canvas.clientWidth - LEFT - RIGHT;
  const x = (time) => ((time - from) / (to - from)) * width;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(LEFT, TOP);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  const [size, name] = unitOf(to), rough = (to - from) / size / Math.max(width / 90, 2);
  const step = size * [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(rough))).find((it) => it >= rough);
  for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
    pen.fillStyle = theme("rule");
    pen.fillRect(Math.round(x(tick * step)), 0, 1, height + 3);
    pen.fillStyle = theme("faint");
    pen.fillText(digits((tick * step) / size, 9) + " " + name, x(tick * step), height + 14);
  }
  pen.textAlign = "right";
  return { pen, width, height, x };
}

function clip({ pen, width, height }) {
  pen.beginPath();
  pen.rect(0, -TOP, width, height + TOP);
  pen.clip();
}

const laneHeight = () => Math.max(5, Math.min(36, Math.floor(420 / Math.max(state.lanes.length, 1))));

function drawStream() {
  const row = laneHeight(), area = chart("stream", row * Math.max(state.lanes.length, 1)), { pen, x } = area;
  state.lanes.forEach((lane, at) => at % Math.ceil(13 / row) || pen.fillText(lane.name, -8, (at + 0.5) * row, LEFT - 10));
  clip(area);
  const gap = row > 12 ? 2 : 0.5;
  state.lanes.forEach((lane, at) => {
    for (const [start, end, stage, , busy] of spansOf(lane)) {
      // A run of old tasks is as pale as it was idle.
      pen.globalAlpha = end > start ? Math.max(0.15, busy / (end - start)) : 1;
      pen.fillStyle = colourOf(stage);
      const length = x(end) - x(start), left = Math.round(x(start));
      pen.fillRect(left, at * row + gap, Math.max(1, Math.round(x(end)) - left - (length > 4 ? 1 : 0)), row - 2 * gap);
    }
  });
  if (drag) {
    Object.assign(pen, { globalAlpha: 0.2, fillStyle: theme("ink") });
    pen.fillRect(x(drag[0]), 0, x(drag[1]) - x(drag[0]), area.height);
  }
}

// Draws each of `series`, a colour and one value a slot, on a scale up to `top`.
function drawSeries(id, series, top, label) {
  const area = chart(id, 120), { pen, width, height, x } = area;
  for (const share of [0, 0.5, 1]) {
    pen.fillStyle = theme("rule");
    pen.fillRect(0, height * (1 - share), width, 1);
    pen.fillStyle = theme("faint");
    pen.fillText(label(top * share), -8, height * (1 - share));
  }
  clip(area);
  for (const [colour, values] of series.filter(([, values]) => values.some((value) => value > 0))) {
    pen.beginPath();
    pen.moveTo(x(0), height);
    values.forEach((value, slot) => [slot, slot + 1].forEach((edge) => pen.lineTo(x(edge * state.slot), height * (1 - value / top))));
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour + "33", lineWidth: 1.3 });
    pen.stroke();
    pen.lineTo(x(values.length * state.slot), height);
    pen.fill();
  }
  return area;
}

function drawCharts() {
  drawStream();
  // A limit far above what is used would flatten the curve.
  const peak = Math.max(1024, ...state.memory), isNear = peak * 16 >= state.limit;
  const top = isNear ? Math.max(peak, state.limit) : 2 ** Math.ceil(Math.log2(peak * 1.2));
  const { pen, width, height } = drawSeries("memory", [[COLOURS[6], state.memory]], top, bytes);
  pen.fillStyle = theme("bad");
  for (let at = 0; isNear && at < width; at += 9) pen.fillRect(at, height * (1 - state.limit / top), 5, 1);
  byId("limit").textContent = `reserved; the limit is ${bytes(state.limit)}, ${isNear ? "at the dashed line" : "far above"}`;

  const lengthOf = (slot) => Math.min(state.slot, Math.max(state.now - slot * state.slot, state.slot / 4));
  const rates = state.moved.map((slots, kind) => [TRAFFIC[kind][1], slots.map((moved, slot) => (moved * 1e6) / lengthOf(slot))]);
  const most = Math.max(1024, ...rates.flatMap(([, values]) => values));
  drawSeries("rates", rates, 2 ** Math.ceil(Math.log2(most)), (rate) => bytes(rate) + "/s");
}

function drawTotals() {
  const total = (part) => sum(state.stages.map(part)), busy = total((_, stage) => busyOf(stage));
  const totals = [
    ["Time", duration(state.now), `on ${state.threads} thread${state.threads === 1 ? "" : "s"}`],
    ["Tasks", count(total((it) => it.done)), "of " + count(total((it) => it.tasks))],
    ["Threads busy", percent(busy / (state.now * state.threads || 1)), duration(busy) + " in tasks"],
    ["Peak reserved", bytes(Math.max(0, ...state.memory)), "of " + bytes(state.limit)],
    ...TRAFFIC.map(([name], kind) => {
      const moved = total((it) => it.moved[kind]);
      return [name, bytes(moved), bytes((moved * 1e6) / (state.now || 1)) + "/s"];
    }),
  ];
  byId("totals").replaceChildren(...totals.map(([name, value, note]) => element("div", [element("small", [name]), element("b", [value]), element("small", [note])])));
  const status = state.failure && !state.running ? "failed" : !isConnected ? "disconnected" : state.running ? "running" : isLive ? "idle" : "finished";
  Object.assign(byId("status"), { textContent: status, className: status });
  Object.assign(byId("failure"), { textContent: state.failure, hidden: !state.failure });
}

function drawStages() {
  const busy = state.stages.map((_, stage) => busyOf(stage));
  const whole = Math.max(sum(busy), state.now * state.threads, 1), idle = whole - sum(busy);
  const part = (name, time, style) => element("div", time / whole > 0.08 ? [`${name} ${percent(time / whole)}`] : [], { width: (100 * time) / whole + "%", ...style });
  byId("shares").replaceChildren(...state.stages.map((it, stage) => part(it.name, busy[stage], { background: colourOf(stage) })), part("idle", idle, { color: theme("faint") }));
  byId("stages").replaceChildren(...state.stages.map((it, stage) => {
    const bar = element("div", [element("div", [], { width: (100 * it.done) / (it.tasks || 1) + "%", background: colourOf(stage) })]);
    bar.className = "bar";
    const notes = [it.subject, it.line].filter(Boolean).map((note) => element("small", [note]));
    const numbers = [`${count(it.done)} / ${count(it.tasks)}`, duration(busy[stage]), percent(busy[stage] / whole), it.done ? duration(it.busy / it.done) : "–", ...it.moved.map((moved) => (moved ? bytes(moved) : "–"))];
    const cells = [[swatch(colourOf(stage)), it.name, ...notes], [bar], ...numbers.map((text) => [text])];
    return element("tr", cells.map((cell) => element("td", cell)));
  }));
}

function drawPlan() {
  const { plans } = state, longest = [...plans].sort((a, b) => b.lasted - a.lasted)[0];
  const shown = plans.find((it) => it.began === chosenPlan) ?? (state.running ? plans.at(-1) : longest);
  byId("plans").replaceChildren(...(plans.length > 1 ? plans : []).map((plan) => {
    const onclick = () => ((chosenPlan = plan.began), drawPlan());
    return Object.assign(element("button", [`${duration(plan.lasted)} from ${duration(plan.began)}`]), { onclick, className: plan === shown ? "chosen" : "" });
  }));
  if (shown && shown.svg !== shownGraph) {
    shownGraph = shown.svg;
    byId("graph").replaceChildren(new DOMParser().parseFromString(shown.svg, "image/svg+xml").documentElement);
  }
}

function draw() {
  drawTotals();
  drawCharts();
  drawStages();
  drawPlan();
}

function timeAt(event) {
  const [from, to] = shownTime(), share = (event.offsetX - LEFT) / (event.target.clientWidth - LEFT - RIGHT);
  return from + Math.min(1, Math.max(0, share)) * (to - from);
}

function showTip(event) {
  const time = timeAt(event), lane = state.lanes[Math.floor((event.offsetY - TOP) / laneHeight())];
  const span = !drag && lane && spansOf(lane).find(([start, end]) => start <= time && time <= end), tip = byId("tip");
  tip.hidden = !span;
  if (!span) return;
  const [start, , stage, tasks, busy] = span, { name, subject, line } = state.stages[stage];
  const timing = `${tasks > 1 ? count(tasks) + " tasks, " : ""}${duration(busy)} from ${duration(start)}`;
  tip.textContent = [name, subject, line, timing].filter(Boolean).join("\n");
  Object.assign(tip.style, { left: Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20) + "px", top: event.clientY + 14 + "px" });
}

Object.assign(byId("stream"), {
  onpointerdown(event) {
    event.target.setPointerCapture(event.pointerId);
    drag = [timeAt(event), timeAt(event)];
  },
  onpointermove(event) {
    showTip(event);
    if (!drag) return;
    drag[1] = timeAt(event);
    drawStream();
  },
  onpointerup() {
    if (!drag) return;
    const [from, to] = shownTime(), [low, high] = drag.sort((a, b) => a - b);
    zoom = high - low > Math.max((to - from) / 200, 1) ? [low, high] : null;
    drag = null;
    drawCharts();
  },
  onpointerleave: () => (byId("tip").hidden = true),
});

// The last state stays on show once the program has ended.
async function poll() {
  try {
    state = await (await fetch("state")).json();
    setTimeout(poll, POLL_MS);
  } catch {
    isConnected = false;
  }
  draw();
}

byId("legend").append(...TRAFFIC.flatMap(([name, colour]) => [swatch(colour), name.toLowerCase()]));
addEventListener("resize", drawCharts);
draw();
if (isLive) setTimeout(poll, POLL_MS);
