// Draws one panel at a time, finds words, and shows a dot's sentence. Users' text only ever becomes text nodes.

const MOST_SVG_POINTS = 3000;
const CHARACTERS_AROUND = 160;
const CONFIG = {
  responsive: true,
  scrollZoom: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d", "toImage"]],
};

const element = (id) => document.getElementById(id);
const { panels, rows } = JSON.parse(element("data").textContent);
const [plot, step, find, tooltip] = ["plot", "step", "find", "tooltip"].map(element);
const valueOf = (part, row) => rows[part]?.values[rows[part].codes[row]] ?? null;
const folded = (text) => text.normalize("NFC").toLowerCase();
let webGl;

// Offsets count code points, and JavaScript's strings count UTF-16 units.
const characters = new Map();
function charactersOf(context) {
  if (!characters.has(context)) characters.set(context, /[\u{10000}-\u{10ffff}]/u.test(context) ? [...context] : context);
  return characters.get(context);
}

// The text before a row's word, the word, and the text after it.
function occurrence(row, around) {
  const [context, start, end] = ["context", "start", "end"].map((part) => valueOf(part, row));
  if (context === null || start === null || end === null) return ["", valueOf("word", row) ?? "", ""];
  const all = charactersOf(context);
  const cut = (from, to) => [...all.slice(from, to)].join("");
  const [first, last] = [Math.max(+start - around, 0), +end + around];
  return [(first ? "…" : "") + cut(first, +start), cut(+start, +end), cut(+end, last) + (last < all.length ? "…" : "")];
}

// For each trace, the points whose word is the one wanted or, if there are none, contains it.
const spellings = [];
function matches(traces, wanted) {
  const spellingsOf = (row) => (spellings[row] ??= [valueOf("word", row) ?? "", occurrence(row, 0)[1]].map(folded));
  const where = (test) => traces.map((trace) => trace.customdata.flatMap((row, at) => (spellingsOf(row).some(test) ? at : [])));
  const whole = where((word) => word === wanted);
  return whole.some((points) => points.length) ? whole : where((word) => word.includes(wanted));
}

function dots(traces) {
  const count = traces.reduce((sum, trace) => sum + trace.x.length, 0);
  const usesWebGl = count > MOST_SVG_POINTS && (webGl ??= Boolean(document.createElement("canvas").getContext("webgl")));
  const wanted = folded(find.value.trim());
  const selected = wanted ? matches(traces, wanted) : null;
  element("matches").value = selected ? `${selected.flat().length.toLocaleString("en")} of ${count.toLocaleString("en")}` : "";
  return traces.map((trace, index) => ({
    ...trace,
    type: usesWebGl ? "scattergl" : "scatter",
    selectedpoints: selected?.[index] ?? null,
    selected: { marker: { size: trace.marker.size + 6, opacity: 1 } },
    unselected: { marker: { color: "#ccc", opacity: 0.3 } },
  }));
}

function draw() {
  const { title, traces, layout } = panels[step.value];
  element("panel").textContent = title;
  tooltip.hidden = true;
  // A hidden series stays hidden in every panel. A zoom lasts until the next panel, whose coordinates are its own.
  const revision = { uirevision: step.value };
  return Plotly.react(plot, rows ? dots(traces) : traces.map((trace) => ({ ...trace })), {
    ...layout,
    xaxis: { ...layout.xaxis, ...revision },
    yaxis: { ...layout.yaxis, ...revision },
    legend: { itemsizing: "constant", tracegroupgap: 0 },
    uirevision: "page",
    dragmode: "pan",
    hovermode: "closest",
    hoverlabel: { namelength: -1 },
    margin: { t: 36, r: 24, b: 24, l: 24 },
  }, CONFIG);
}

function showSentence({ points: [point], event }) {
  const [before, word, after] = occurrence(point.customdata, CHARACTERS_AROUND);
  const mark = document.createElement("mark");
  mark.textContent = word;
  element("sentence").replaceChildren(before, mark, after);
  element("series").textContent = point.data.meta;
  const [isLeft, isHigh] = [event.clientX < innerWidth / 2, event.clientY < innerHeight / 2];
  Object.assign(tooltip.style, {
    left: isLeft ? `${event.clientX + 14}px` : "",
    right: isLeft ? "" : `${innerWidth - event.clientX + 14}px`,
    top: isHigh ? `${event.clientY + 14}px` : "",
    bottom: isHigh ? "" : `${innerHeight - event.clientY + 14}px`,
  });
  tooltip.hidden = !(word || point.data.meta);
}

// Typing or sliding fast asks for one drawing a frame.
let frame;
function drawSoon() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

step.max = panels.length - 1;
step.hidden = panels.length === 1;
element("finding").hidden = !(rows?.word || rows?.context);
await draw();
for (const control of [step, find]) control.addEventListener("input", drawSoon);
if (rows) {
  plot.on("plotly_hover", showSentence);
  plot.on("plotly_unhover", () => (tooltip.hidden = true));
}
