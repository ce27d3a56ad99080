// The three charts of a model's history, drawn by uPlot.

import { byId, count, counted, el, fill, moment, percent } from "./dom.js";

const LABEL_GAP = 6;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 5 });
const dark = matchMedia("(prefers-color-scheme: dark)");

const SPECS = [
  {
    id: "rebuild-chart",
    height: 190,
    labelled: true,
    top: (highest) => Math.min(1, Math.max(0.02, 1.15 * highest)),
    series: [{ key: "rebuild_rate", label: "rebuilt", colour: "rebuilt", tint: "30" }],
  },
  {
    id: "outcome-chart",
    height: 170,
    stacked: true,
    series: ["covered", "widened", "exception", "rebuilt"].map((key) => ({ key, label: key, colour: key, tint: "" })),
  },
  {
    id: "quality-chart",
    height: 170,
    series: [
      { key: "accuracy", label: "accuracy", colour: "widened" },
      { key: "yes_precision", label: "yes right", colour: "accent" },
      { key: "unknown_share", label: "unknown", colour: "exception" },
      { key: "conformal_coverage", label: "coverage", colour: "coverage" },
      { key: "promised", label: "promised", colour: "muted", dash: [4, 4] },
    ],
  },
];

/** Each point sits mid-period. A run reaches to its edges, and an idle stretch is a gap. */
function samples(points) {
  return points.flatMap((point, i) => {
    const opens = points[i - 1]?.end !== point.start;
    const closes = points[i + 1]?.start !== point.end;
    return [
      opens && { x: point.start, point },
      { x: (point.start + point.end) / 2, point },
      closes && { x: point.end, point },
      closes && i + 1 < points.length && { x: point.end + 1, point: null },
    ].filter(Boolean);
  });
}

class Chart {
  #spec;
  #box;
  #plot = null;
  #marks = el("div.drifts");
  #history = null;
  #samples = [];

  constructor(spec) {
    this.#spec = spec;
    this.#box = byId(spec.id);
    new ResizeObserver(() => this.#plot?.setSize(this.#size())).observe(this.#box);
    dark.addEventListener("change", () => this.#plot?.redraw());
  }

  show(history, promised) {
    if (history.by_time !== this.#history?.by_time) {
      this.#plot?.destroy();
      this.#plot = null;
    }
    this.#history = history;
    this.#samples = samples(history.points.map((point) => ({ ...point, promised })));
    const { series, stacked } = this.#spec;
    // A stack is painted from its top down, each band over the one before.
    const height = (point, i) =>
      stacked ? series.slice(i).reduce((sum, { key }) => sum + point[key], 0) : point[series[i].key];
    const data = [
      this.#samples.map(({ x }) => x),
      ...series.map((_, i) => this.#samples.map(({ point }) => point && height(point, i))),
    ];
    if (this.#plot) this.#plot.setData(data);
    else this.#plot = new uPlot(this.#options(), data, this.#box);
    this.#plot.over.append(this.#marks);
  }

  #size() {
    return { width: Math.max(200, this.#box.clientWidth), height: this.#spec.height };
  }

  #options() {
    const { series, stacked, labelled, top = () => 1 } = this.#spec;
    const byTime = this.#history.by_time;
    const pointAt = (i) => this.#samples[i ?? this.#samples.length - 1]?.point;
    const axis = {
      stroke: () => colour("muted"),
      font: `11px ${colour("font")}`,
      ticks: { show: false },
      grid: { stroke: () => colour("line"), width: 1 },
    };
    const objects = { values: (_, ticks) => ticks.map((n) => (Number.isInteger(n) ? compact.format(n) : "")) };
    return {
      ...this.#size(),
      ms: 1,
      padding: [labelled ? 24 : 8, 16, 0, 0],
      cursor: { sync: { key: "history" }, y: false, drag: { x: false }, points: { show: false } },
      scales: { x: { time: byTime }, y: { range: (_, low, high) => [0, top(high ?? 0)] } },
      axes: [
        { ...axis, size: byTime ? 40 : 26, space: 70, grid: { show: false }, ...(!byTime && objects) },
        { ...axis, size: 44, values: (_, ticks) => ticks.map((share) => `${+(100 * share).toFixed(1)}%`) },
      ],
      series: [
        { label: byTime ? "time" : "objects", value: (u, x, s, i) => span(pointAt(i), byTime) },
        ...series.map(({ key, label, colour: name, tint, dash }) => ({
          label,
          dash,
          width: stacked ? 0.5 : 1.6,
          points: { show: false },
          stroke: () => colour(name),
          fill: tint === undefined ? undefined : () => colour(name) + tint,
          value: (u, y, s, i) => percent(pointAt(i)?.[key]),
        })),
      ],
      hooks: { draw: [(plot) => this.#markDrifts(plot)] },
    };
  }

  #markDrifts(plot) {
    const { drifts, by_time: byTime } = this.#history;
    const marks = drifts.map(({ at, alarms, classes }) => {
      const names = classes.join(", ");
      const when = byTime ? moment(at) : `object ${count(at)}`;
      const title = `${counted(alarms, "drift alarm")} at ${when}${names && `: ${names}`}`;
      const label = this.#spec.labelled && el("bdi", names ? `drift: ${names}` : "drift");
      const mark = el("div.drift-mark", { title, role: "img", "aria-label": title }, label);
      mark.style.left = `${plot.valToPos(at, "x")}px`;
      return mark;
    });
    fill(this.#marks, marks);
    this.#marks.classList.toggle("crowded", marks.length > 20);
    arrangeLabels(this.#marks);
  }
}

/** Keep labels inside the plot, and hide each that would cover an earlier one. */
function arrangeLabels(marks) {
  const right = marks.getBoundingClientRect().right;
  let taken = -Infinity;
  for (const label of marks.querySelectorAll("bdi")) {
    label.classList.toggle("flipped", label.parentNode.getBoundingClientRect().left + label.offsetWidth > right);
    const box = label.getBoundingClientRect();
    label.hidden = box.left < taken + LABEL_GAP;
    if (!label.hidden) taken = box.right;
  }
}

function span(point, byTime) {
  if (!point) return "–";
  return byTime ? moment(point.start) : `${count(point.start + 1)}–${count(point.end)}`;
}

const charts = SPECS.map((spec) => new Chart(spec));

export function showCharts(history, promised) {
  for (const chart of charts) chart.show(history, promised);
}
