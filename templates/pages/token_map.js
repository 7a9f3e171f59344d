// Bokeh draws, pans and zooms. Labels reach the page only as canvas text or as text nodes, never as markup.
"use strict";

const MOST_MATCHES = 8;
const [LABEL_HEIGHT, LABEL_OFFSET] = [15, 7]; // pixels
const [LABEL_SIZE, LABEL_FONT] = ["12px", "sans-serif"];
const LABEL_ROOM = 24; // pixels kept free around a label while the view is crowded
const HOVER_REACH = 12; // pixels
const ZOOM_STEP = 1.25; // for a key, a button or one notch of the wheel
const NOTCH = 100; // pixels of scrolling
const PAN_STEP = 0.1; // of the view
const DARK = matchMedia("(prefers-color-scheme: dark)");
const colours = () => (DARK.matches
  ? { ink: "#e8ebf0", paper: "#14171c", chosen: "#ff9186" }
  : { ink: "#1b212b", paper: "#ffffff", chosen: "#b42318" });

const element = (id) => document.getElementById(id);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);
const data = JSON.parse(element("data").textContent);
const labels = data.labels; // of the whole vocabulary, of which the first `xs.length` are mapped
const xs = unpack(data.x, Float32Array);
const ys = unpack(data.y, Float32Array);
const neighbours = unpack(data.neighbours, Uint32Array);
const hundredths = unpack(data.hundredths, Int8Array);
const kindOf = unpack(data.kinds, Uint8Array);
const count = neighbours.length / xs.length;
const everyId = [...xs.keys()];
const neighboursOf = (id) => [...neighbours.subarray(id * count, (id + 1) * count)];
const box = { clientWidth: 1, clientHeight: 1 }; // of the plot, kept so that no loop has to ask the layout
let chosen = null;
let placed = []; // the labels that are drawn

const [xRange, yRange] = [0, 1].map(() => new Bokeh.Range1d({ start: -1, end: 1 }));
const pinch = new Bokeh.WheelZoomTool(); // the wheel itself is handled below
const plot = Bokeh.Plotting.figure({
  x_range: xRange, y_range: yRange, x_axis_type: null, y_axis_type: null, min_border: 0,
  tools: ["pan", pinch], active_scroll: pinch, toolbar_location: null, outline_line_color: null,
  sizing_mode: "stretch_both", lod_factor: 5, lod_threshold: 5000, background_fill_color: null, border_fill_color: null,
});
const dots = data.legend.map(([name, colour], kind) => {
  const ids = everyId.filter((id) => kindOf[id] === kind);
  const key = document.createElement("div");
  key.append(Object.assign(document.createElement("i"), { style: `background: ${colour}` }), name);
  if (ids.length) element("kinds").append(key);
  const source = new Bokeh.ColumnDataSource({ data: { x: ids.map((id) => xs[id]), y: ids.map((id) => ys[id]) } });
  return plot.scatter({ field: "x" }, { field: "y" }, { source, size: 2, fill_color: colour, fill_alpha: 0.6, line_color: null });
});
const links = new Bokeh.ColumnDataSource({ data: { x0: [], y0: [], x: [], y: [], colour: [] } });
plot.segment({ field: "x0" }, { field: "y0" }, { field: "x" }, { field: "y" }, { source: links, line_color: { field: "colour" }, line_alpha: 0.35 });
plot.scatter({ field: "x" }, { field: "y" }, { source: links, size: 9, fill_color: null, line_color: { field: "colour" } });
const names = new Bokeh.ColumnDataSource({ data: { x: [], y: [], text: [], colour: [], align: [], offset: [] } });
const captions = plot.text({ field: "x" }, { field: "y" }, { field: "text" }, {
  source: names, text_color: { field: "colour" }, text_font_size: LABEL_SIZE, text_font: LABEL_FONT, text_baseline: "middle",
  text_align: { field: "align" }, x_offset: { field: "offset" }, background_fill_alpha: 0.75,
});

// As in direction.py: a label runs as its first letter does, and its notation keeps its own order.
const NOTATION = /(<(?:0x)?[0-9A-F]{2}>|<\/w>|\\(?:[ntr]|x\w\w|u\w{4}|U\w{8})|##|␣)/g;
const RIGHT_TO_LEFT = /^\P{L}*(?=\p{L})[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]/u;
const isRtl = (label) => RIGHT_TO_LEFT.test(label.replace(NOTATION, ""));
const captionOf = (label) => (isRtl(label) ? `\u2067${label.replace(NOTATION, "\u2066$1\u2069")}\u2069` : label);

const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${LABEL_SIZE} ${LABEL_FONT}` });
const widths = [];
const widthOf = (id) => (widths[id] ??= LABEL_OFFSET + ruler.measureText(captionOf(labels[id])).width);

function onScreen(id) {
  const { clientWidth, clientHeight } = box;
  return [
    ((xs[id] - xRange.start) / (xRange.end - xRange.start)) * clientWidth,
    ((yRange.end - ys[id]) / (yRange.end - yRange.start)) * clientHeight,
  ];
}

function inView() {
  const [left, right, bottom, top] = [xRange.start, xRange.end, yRange.start, yRange.end];
  return everyId.filter((id) => xs[id] > left && xs[id] < right && ys[id] > bottom && ys[id] < top);
}

// Labels go to the chosen token and its neighbours, then to words, by id: low ids are the common ones.
function drawLabels() {
  const seen = inView();
  const first = chosen === null ? [] : [chosen, ...neighboursOf(chosen)];
  const words = seen.filter((id) => kindOf[id] < 2 && labels[id].length > 5);
  const room = seen.length > 2000 ? LABEL_ROOM : 0;
  placed = [];
  for (const id of new Set([...first, ...words, ...seen])) {
    const [x, y] = onScreen(id);
    const inRow = placed.filter((other) => Math.abs(y - other.y) <= LABEL_HEIGHT + room);
    const isFree = (left, width) => inRow.every((other) => left > other.left + other.width + room || left + width < other.left - room);
    if (!isFree(x, 0)) continue; // so most labels of a crowded view are never measured
    const width = widthOf(id);
    const left = [x, x - width].find((left) => isFree(left, width));
    if (left !== undefined) placed.push({ id, left, width, y, side: left === x ? 1 : -1 });
  }
  names.data = {
    x: placed.map(({ id }) => xs[id]),
    y: placed.map(({ id }) => ys[id]),
    text: placed.map(({ id }) => captionOf(labels[id])),
    colour: placed.map(({ id }) => (first.includes(id) ? colours().chosen : colours().ink)),
    align: placed.map(({ side }) => (side > 0 ? "left" : "right")),
    offset: placed.map(({ side }) => side * LABEL_OFFSET),
  };
  captions.glyph.background_fill_color = colours().paper;
  for (const dot of dots) dot.glyph.size = seen.length > 10000 ? 2 : seen.length > 1000 ? 4 : 7;
}

function frame(x, y, reach) {
  const shorter = Math.min(box.clientWidth, box.clientHeight);
  const [across, up] = [(reach * box.clientWidth) / shorter, (reach * box.clientHeight) / shorter];
  xRange.setv({ start: x - across, end: x + across });
  yRange.setv({ start: y - up, end: y + up });
  drawLabels();
}

// Zooms around the point at (`across`, `up`), given as fractions of the view.
function zoom(factor, across = 0.5, up = 0.5) {
  for (const [range, share] of [[xRange, across], [yRange, up]]) {
    const size = range.end - range.start;
    const start = range.start + share * (size - size / factor);
    range.setv({ start, end: start + size / factor });
  }
}

function pan(range, steps) {
  const by = steps * PAN_STEP * (range.end - range.start);
  range.setv({ start: range.start + by, end: range.end + by });
}

function showWhole() {
  const [[left, right], [bottom, top]] = [xs, ys].map((values) => [
    values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b)),
  ]);
  frame((left + right) / 2, (bottom + top) / 2, 0.54 * Math.max(right - left, top - bottom) || 1);
}

function labelOf(id) {
  const isolate = (text, dir) => Object.assign(document.createElement("bdi"), { dir, textContent: text });
  if (!isRtl(labels[id])) return isolate(labels[id], "ltr");
  const label = isolate("", "rtl");
  label.append(...labels[id].split(NOTATION).map((part, at) => (at % 2 ? isolate(part, "ltr") : part)));
  return label;
}

const aside = (text) => Object.assign(document.createElement("small"), { textContent: text });

function row(id, remark) {
  const button = Object.assign(document.createElement("button"), { type: "button", onclick: () => visit(id), disabled: id >= xs.length });
  button.append(labelOf(id), aside(remark));
  const item = document.createElement("li");
  item.append(button);
  return item;
}

// null chooses nothing.
function choose(id) {
  chosen = id;
  const ends = id === null ? [] : [id, ...neighboursOf(id)];
  links.data = {
    x0: ends.map(() => xs[id]), y0: ends.map(() => ys[id]), x: ends.map((end) => xs[end]), y: ends.map((end) => ys[end]),
    colour: ends.map(() => colours().chosen),
  };
  element("selection").hidden = id === null;
  element("chosen").replaceChildren(...(id === null ? [] : [labelOf(id), aside(` #${id}`)]));
  element("neighbours").replaceChildren(...ends.slice(1).map((other, at) => row(other, (hundredths[id * count + at] / 100).toFixed(2))));
  element("matches").replaceChildren();
  drawLabels();
}

// Close enough to read the neighbours that lie near it. Some always land far away.
function visit(id) {
  const distances = neighboursOf(id).map((other) => Math.hypot(xs[other] - xs[id], ys[other] - ys[id]));
  choose(id);
  frame(xs[id], ys[id], 2.5 * distances.sort((a, b) => a - b)[count >> 1] || 1);
}

const bare = (text) => text.replaceAll("␣", " ").trim().toLowerCase();
const searchable = labels.map(bare);
const allIds = [...labels.keys()];

// A token may be typed as it reads, or as a vocabulary writes it: `Ġthe`, `▁the`.
function find(query) {
  if (!query) return [];
  const typed = query.replace(/[ Ġ▁]/g, "␣").replaceAll("Ċ", "\\n");
  const wanted = bare(typed);
  const tests = [
    (id) => query === `#${id}`,
    (id) => labels[id] === `␣${typed}` && wanted && typed[0] !== "␣",
    (id) => labels[id] === typed || data.forms[id] === query,
    (id) => searchable[id] === wanted,
    (id) => wanted && searchable[id].startsWith(wanted),
    (id) => wanted && searchable[id].includes(wanted),
  ];
  const hits = [...new Set(tests.flatMap((test) => allIds.filter(test).slice(0, MOST_MATCHES)))];
  // Enter goes to the first mapped hit, so that one is listed even if many others come before it.
  const firstMapped = hits.findIndex((id) => id < xs.length);
  return hits.filter((_, at) => at < MOST_MATCHES || at === firstMapped);
}

// The token under the pointer. A label is painted over the points, so it comes first.
function under(event) {
  const { left, top } = element("plot").getBoundingClientRect();
  const fromPoint = (id) => {
    const [x, y] = onScreen(id);
    return [event.clientX - left - x, event.clientY - top - y];
  };
  const named = placed.find(({ id, width, side }) => {
    const [across, down] = fromPoint(id);
    return across * side >= LABEL_OFFSET - 1 && across * side <= width + 1 && Math.abs(down) <= LABEL_HEIGHT / 2;
  });
  if (named) return named.id;
  let [best, nearest] = [null, HOVER_REACH];
  for (const id of inView()) {
    const distance = Math.hypot(...fromPoint(id));
    if (distance < nearest) [best, nearest] = [id, distance];
  }
  return best;
}

element("search").oninput = ({ target }) => {
  const found = find(target.value);
  element("matches").replaceChildren(...found.map((id) => row(id, id < xs.length ? `#${id}` : `#${id}, not mapped`)));
  if (found.some((id) => id >= xs.length)) element("matches").append(aside(`To map more than ${xs.length.toLocaleString("en")} tokens, raise --max-tokens.`));
  if (target.value && !found.length) element("matches").append(aside("No token holds that text."));
};
element("search").onkeydown = ({ key }) => {
  const first = element("matches").querySelector("button:enabled");
  if (key !== "Enter" || !first) return;
  first.click();
  element("search").blur(); // so that the keys now move the map
};
element("whole").onclick = showWhole;
element("clear").onclick = () => choose(null);
element("closer").onclick = () => zoom(ZOOM_STEP);
element("further").onclick = () => zoom(1 / ZOOM_STEP);

const KEYS = {
  "+": () => zoom(ZOOM_STEP), "=": () => zoom(ZOOM_STEP), "-": () => zoom(1 / ZOOM_STEP), 0: showWhole,
  ArrowLeft: () => pan(xRange, -1), ArrowRight: () => pan(xRange, 1),
  ArrowDown: () => pan(yRange, -1), ArrowUp: () => pan(yRange, 1),
};
addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose(null);
  if (event.target === element("search") || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
  event.preventDefault();
  KEYS[event.key]();
}, true);

// Wheels report anything from 3 lines to 1,000 pixels a notch, so no event counts for more than one step.
element("plot").addEventListener("wheel", (event) => {
  event.preventDefault();
  event.stopPropagation();
  const notches = event.deltaMode ? Math.sign(event.deltaY) : Math.max(-1, Math.min(1, event.deltaY / NOTCH));
  const { left, bottom, width, height } = element("plot").getBoundingClientRect();
  zoom(ZOOM_STEP ** -notches, (event.clientX - left) / width, (bottom - event.clientY) / height);
}, { capture: true, passive: false });
DARK.onchange = () => choose(chosen);

let pressed = [0, 0];
element("plot").addEventListener("pointerdown", ({ clientX, clientY }) => (pressed = [clientX, clientY]), true);
element("plot").addEventListener("click", (event) => {
  const dragged = Math.hypot(event.clientX - pressed[0], event.clientY - pressed[1]) > 4;
  if (!dragged) choose(under(event));
  element("search").blur();
}, true);
element("plot").addEventListener("mousemove", (event) => {
  const [tip, id] = [element("hover"), event.buttons ? null : under(event)];
  tip.hidden = id === null;
  if (tip.hidden) return;
  tip.replaceChildren(labelOf(id), ` #${id}`);
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
}, true);
element("plot").onmouseleave = () => (element("hover").hidden = true);

let waiting;
for (const range of [xRange, yRange]) {
  range.change.connect(() => {
    clearTimeout(waiting);
    waiting = setTimeout(drawLabels, 120);
  });
}

function measure() {
  const { clientWidth, clientHeight } = element("plot");
  Object.assign(box, { clientWidth: clientWidth || 1, clientHeight: clientHeight || 1 });
}
onresize = () => {
  const reach = Math.min(xRange.end - xRange.start, yRange.end - yRange.start) / 2;
  measure();
  frame((xRange.start + xRange.end) / 2, (yRange.start + yRange.end) / 2, reach);
};
measure();
showWhole();
Bokeh.Plotting.show(plot, "#plot").then(() => (document.body.dataset.ready = "yes"));
