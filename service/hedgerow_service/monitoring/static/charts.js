// The three charts of a model's history, drawn by uPlot.

import { byId, classText, count, counted, el, fill, moment, percent } from "./dom.js";

const LABEL_GAP = 6;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 5 });
const times = new Intl.DateTimeFormat(undefined, { dateStyle: "short", timeStyle: "short" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const DAY_MS = 86_400_000;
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

/** Each point sits mid-period. A run reaches to its edges, an idle stretch is a gap, and a lone point a dot. */
function samples(points) {
  return points.flatMap((point, i) => {
    const opens = points[i - 1]?.end !== point.start;
    const closes = points[i + 1]?.start !== point.end;
    return [
      opens && { x: point.start, point },
      { x: (point.start + point.end) / 2, point, lone: opens && closes },
      closes && { x: point.end, point },
      closes && i + 1 < points.length && { x: point.end + 1, point: null },
    ].filter(Boolean);
  });
}

const objectLabels = (_, ticks) => ticks.map((n) => (Number.isInteger(n) ? compact.format(n) : ""));

/** The time and the day get a short line each, because a longer label would not fit at the chart's edges. */
function timeLabels(plot, ticks, axis, space, stepMs) {
  const clock = new Intl.DateTimeFormat(undefined, { timeStyle: stepMs < 60_000 ? "medium" : "short", hourCycle: "h23" });
  const year = (at) => `${new Date(at).getFullYear()}`;
  const [fine, coarse] = stepMs < DAY_MS ? [clock.format, day.format] : [day.format, year];
  const shown = ticks.filter((at) => at % 1000 === 0);
  return ticks.map((at) => {
    const place = shown.indexOf(at);
    if (place < 0) return "";
    return place > 0 && coarse(at) === coarse(shown[place - 1]) ? fine(at) : `${fine(at)}\n${coarse(at)}`;
  });
}

class Chart {
  #spec;
  #box;
  #plot = null;
  #marks = el("div.marks");
  #history = null;
  #actions = [];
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

  showActions(actions) {
    this.#actions = actions;
    if (this.#plot) this.#mark(this.#plot);
  }

  #size() {
    return { width: Math.max(200, this.#box.clientWidth), height: this.#spec.height };
  }

  #options() {
    const { series, stacked, labelled, top = () => 1 } = this.#spec;
    const byTime = this.#history.by_time;
    const pointAt = (i) => this.#samples[i ?? this.#samples.length - 1]?.point;
    const lone = () => this.#samples.flatMap((sample, i) => (sample.lone ? [i] : []));
    const axis = {
      stroke: () => colour("muted"),
      font: `11px ${colour("font")}`,
      ticks: { show: false },
      grid: { stroke: () => colour("line"), width: 1 },
    };
    return {
      ...this.#size(),
      ms: 1,
      padding: [labelled ? 24 : 8, byTime ? 28 : 16, 0, 0],
      cursor: { sync: { key: "history" }, y: false, drag: { x: false }, points: { show: false } },
      scales: { x: { time: byTime }, y: { range: (_, low, high) => [0, top(high ?? 0)] } },
      axes: [
        { ...axis, size: byTime ? 40 : 26, space: 70, grid: { show: false }, values: byTime ? timeLabels : objectLabels },
        { ...axis, size: 44, values: (_, ticks) => ticks.map((share) => `${+(100 * share).toFixed(1)}%`) },
      ],
      series: [
        { label: byTime ? "time" : "objects", value: (u, x, s, i) => span(pointAt(i), byTime) },
        ...series.map(({ key, label, colour: name, tint, dash }) => ({
          label,
          dash,
          width: stacked ? 0.5 : 1.6,
          points: { show: false, size: 7, fill: () => colour(name), filter: stacked || dash ? null : lone },
          stroke: () => colour(name),
          fill: tint === undefined ? undefined : () => colour(name) + tint,
          value: (u, y, s, i) => percent(pointAt(i)?.[key]),
        })),
      ],
      hooks: { draw: [(plot) => this.#mark(plot)] },
    };
  }

  #mark(plot) {
    const { drifts, by_time: byTime } = this.#history;
    const { min, max } = plot.scales.x;
    const when = (at) => (byTime ? moment(at) : `object ${count(at)}`);
    const mark = (kind, title, flag, at, until = at) => {
      const line = el(`div.mark.${kind}`, { title, role: "img", "aria-label": title }, this.#spec.labelled && el("span.flag", flag));
      const [left, right] = [at, until].map((x) => plot.valToPos(Math.min(x, max), "x"));
      Object.assign(line.style, { left: `${left}px`, width: `${right - left}px` });
      return line;
    };
    const drift = ({ at, until, alarms, classes }) => {
      const names = classes.map(classText).join(", ");
      const place = until ? `between ${when(at)} and ${when(until)}` : `at ${when(at)}: ${names}`;
      const kind = until ? "drift-mark.band" : "drift-mark";
      return mark(kind, `${counted(alarms, "drift alarm")} ${place}`, names ? `drift: ${names}` : "drift", at, until);
    };
    // What was done since the last object was learned is marked at the chart's end. Actions at one place share a mark.
    const placed = this.#actions
      .map((action) => ({ ...action, x: byTime ? action.at : action.learned }))
      .filter(({ x }) => x >= min && (byTime || x <= max));
    const actions = [...Map.groupBy(placed, ({ x }) => Math.min(x, max))].map(([at, group]) => {
      const title = group.map(({ kind, text, x }) => `${kind} at ${when(x)}: ${text}`).join("\n");
      return mark("action-mark", title, [...new Set(group.map(({ kind }) => kind))].join(", "), at);
    });
    actions.at(-1)?.classList.add("latest");
    const marks = [...drifts.map(drift), ...actions].sort((a, b) => parseFloat(a.style.left) - parseFloat(b.style.left));
    fill(this.#marks, marks);
    this.#marks.classList.toggle("crowded", marks.length > 20);
    arrangeLabels(this.#marks);
  }
}

/** Keep labels inside the plot, and hide each that would cover an earlier one or the latest action's. */
function arrangeLabels(marks) {
  const right = marks.getBoundingClientRect().right;
  const taken = [];
  for (const label of new Set([...marks.querySelectorAll(".latest .flag"), ...marks.querySelectorAll(".flag")])) {
    label.classList.toggle("flipped", label.parentNode.getBoundingClientRect().left + label.offsetWidth > right);
    const box = label.getBoundingClientRect();
    label.hidden = taken.some((other) => box.left < other.right + LABEL_GAP && other.left < box.right + LABEL_GAP);
    if (!label.hidden) taken.push(box);
  }
}

function span(point, byTime) {
  if (!point) return "–";
  return byTime ? `${times.formatRange(point.start, point.end)}, ${counted(point.objects, "object")}` : `${count(point.start + 1)}–${count(point.end)}`;
}

const charts = SPECS.map((spec) => new Chart(spec));

export function showCharts(history, promised) {
  byId("one-go").hidden = !history.by_time || history.points.length > 1;
  for (const chart of charts) chart.show(history, promised);
}

export function markActions(actions) {
  for (const chart of charts) chart.showActions(actions);
}
