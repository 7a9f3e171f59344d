// Bokeh draws, pans and zooms. Labels reach the page only as canvas text or as text nodes, never as markup.
"use strict";

const MOST_MATCHES = 8;
const [LABEL_HEIGHT, LABEL_OFFSET, LETTER_WIDTH] = [15, 7, 6.5]; // pixels
const LABEL_ROOM = 24; // pixels kept free around a label while the view is crowded
const HOVER_REACH = 12; // pixels
const KINDS = [
  ["word", "#3b7dd8", /^␣\p{Ll}[\p{L}\p{M}]*$/u],
  ["capitalized word", "#e8833a", /^␣\p{Lu}[\p{L}\p{M}]*$/u],
  ["other letters", "#3fa76a", /^␣?[\p{L}\p{M}]+$/u],
  ["number", "#a05cc7", /^␣?\p{N}+$/u],
  ["anything else", "#8a93a1", /^/],
];

const element = (id) => document.getElementById(id);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (char) => char.charCodeAt(0)).buffer);
const data = JSON.parse(element("data").textContent);
const labels = data.labels;
const xs = unpack(data.x, Float32Array);
const ys = unpack(data.y, Float32Array);
const neighbours = unpack(data.neighbours, Uint32Array);
const hundredths = unpack(data.hundredths, Int8Array);
const count = neighbours.length / labels.length;
const everyId = labels.map((_, id) => id);
const neighboursOf = (id) => [...neighbours.subarray(id * count, (id + 1) * count)];
const box = { clientWidth: 1, clientHeight: 1 }; // of the plot, kept so that no loop has to ask the layout
let chosen = null;

const [xRange, yRange] = [0, 1].map(() => new Bokeh.Range1d({ start: -1, end: 1 }));
const wheel = new Bokeh.WheelZoomTool({ speed: 1 / 300 });
const plot = Bokeh.Plotting.figure({
  x_range: xRange, y_range: yRange, x_axis_type: null, y_axis_type: null, min_border: 0,
  tools: ["pan", wheel], active_scroll: wheel, toolbar_location: null, outline_line_color: null,
  sizing_mode: "stretch_both", lod_factor: 5, lod_threshold: 5000,
});
const kindOf = labels.map((label) => KINDS.findIndex(([, , pattern]) => pattern.test(label)));
const dots = KINDS.map(([name, colour], kind) => {
  const ids = everyId.filter((id) => kindOf[id] === kind);
  const key = document.createElement("div");
  key.append(Object.assign(document.createElement("i"), { style: `background: ${colour}` }), name);
  if (ids.length) element("legend").append(key);
  const source = new Bokeh.ColumnDataSource({ data: { x: ids.map((id) => xs[id]), y: ids.map((id) => ys[id]) } });
  return plot.scatter({ field: "x" }, { field: "y" }, { source, size: 2, fill_color: colour, fill_alpha: 0.6, line_color: null });
});
const links = new Bokeh.ColumnDataSource({ data: { x0: [], y0: [], x: [], y: [] } });
plot.segment({ field: "x0" }, { field: "y0" }, { field: "x" }, { field: "y" }, { source: links, color: "#b42318", alpha: 0.35 });
plot.scatter({ field: "x" }, { field: "y" }, { source: links, size: 9, fill_color: null, line_color: "#b42318" });
const names = new Bokeh.ColumnDataSource({ data: { x: [], y: [], text: [], colour: [], align: [], offset: [] } });
plot.text({ field: "x" }, { field: "y" }, { field: "text" }, {
  source: names, text_color: { field: "colour" }, text_font_size: "12px", text_baseline: "middle",
  text_align: { field: "align" }, x_offset: { field: "offset" }, background_fill_color: "white", background_fill_alpha: 0.75,
});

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
  const placed = [];
  for (const id of new Set([...first, ...words, ...seen])) {
    const [x, y] = onScreen(id);
    const width = LABEL_OFFSET + LETTER_WIDTH * labels[id].length;
    const isFree = (left) => placed.every((other) =>
      left > other.left + other.width + room || left + width < other.left - room || Math.abs(y - other.y) > LABEL_HEIGHT + room);
    const left = [x, x - width].find(isFree);
    if (left !== undefined) placed.push({ id, left, width, y, side: left === x ? 1 : -1 });
  }
  names.data = {
    x: placed.map(({ id }) => xs[id]),
    y: placed.map(({ id }) => ys[id]),
    text: placed.map(({ id }) => labels[id]),
    colour: placed.map(({ id }) => (first.includes(id) ? "#b42318" : "#1b212b")),
    align: placed.map(({ side }) => (side > 0 ? "left" : "right")),
    offset: placed.map(({ side }) => side * LABEL_OFFSET),
  };
  for (const dot of dots) dot.glyph.size = seen.length > 10000 ? 2 : seen.length > 1000 ? 4 : 7;
}

function frame(x, y, reach) {
  const shorter = Math.min(box.clientWidth, box.clientHeight);
  const [across, up] = [(reach * box.clientWidth) / shorter, (reach * box.clientHeight) / shorter];
  xRange.setv({ start: x - across, end: x + across });
  yRange.setv({ start: y - up, end: y + up });
  drawLabels();
}

function showWhole() {
  const [[left, right], [bottom, top]] = [xs, ys].map((values) => [
    values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b)),
  ]);
  frame((left + right) / 2, (bottom + top) / 2, 0.54 * Math.max(right - left, top - bottom) || 1);
}

function labelOf(id) {
  return Object.assign(document.createElement("bdi"), { dir: "ltr", textContent: labels[id] });
}

const aside = (text) => Object.assign(document.createElement("small"), { textContent: text });

function row(id, remark) {
  const button = Object.assign(document.createElement("button"), { type: "button", onclick: () => visit(id) });
  button.append(labelOf(id), aside(remark));
  const item = document.createElement("li");
  item.append(button);
  return item;
}

function choose(id) {
  chosen = id;
  const near = neighboursOf(id);
  const ends = [id, ...near];
  links.data = {
    x0: ends.map(() => xs[id]), y0: ends.map(() => ys[id]), x: ends.map((end) => xs[end]), y: ends.map((end) => ys[end]),
  };
  element("chosen").hidden = false;
  element("chosen").replaceChildren(labelOf(id), aside(` #${id}, nearest by cosine:`));
  element("neighbours").replaceChildren(...near.map((other, at) => row(other, (hundredths[id * count + at] / 100).toFixed(2))));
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

function find(query) {
  if (!query) return [];
  const [typed, wanted] = [query.replaceAll(" ", "␣"), bare(query)];
  const tests = [
    (id) => query === `#${id}`,
    (id) => labels[id] === `␣${typed}` && wanted,
    (id) => labels[id] === typed,
    (id) => searchable[id] === wanted,
    (id) => wanted && searchable[id].startsWith(wanted),
    (id) => wanted && searchable[id].includes(wanted),
  ];
  return [...new Set(tests.flatMap((test) => everyId.filter(test).slice(0, MOST_MATCHES)))].slice(0, MOST_MATCHES);
}

function under(event) {
  const { left, top } = element("plot").getBoundingClientRect();
  let [best, nearest] = [null, HOVER_REACH];
  for (const id of inView()) {
    const [x, y] = onScreen(id);
    const distance = Math.hypot(x + left - event.clientX, y + top - event.clientY);
    if (distance < nearest) [best, nearest] = [id, distance];
  }
  return best;
}

element("search").oninput = ({ target }) => {
  const found = find(target.value);
  element("matches").replaceChildren(...found.map((id) => row(id, `#${id}`)));
  if (target.value && !found.length) element("matches").append(aside("No token holds that text."));
};
element("search").onkeydown = ({ key }) => {
  if (key === "Enter") element("matches").querySelector("button")?.click();
};
element("whole").onclick = showWhole;

let pressed = [0, 0];
element("plot").addEventListener("pointerdown", ({ clientX, clientY }) => (pressed = [clientX, clientY]), true);
element("plot").addEventListener("click", (event) => {
  const dragged = Math.hypot(event.clientX - pressed[0], event.clientY - pressed[1]) > 4;
  const id = dragged ? null : under(event);
  if (id !== null) choose(id);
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
