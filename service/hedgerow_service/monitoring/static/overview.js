// A model's state, recent figures, charts and classes.

import { showCharts } from "./charts.js";
import { byId, className, count, counted, el, fill, joined, percent, prose, setText, table } from "./dom.js";
import { linked } from "./link.js";
import { ruleLine } from "./rules.js";
import { learnCommand } from "./session.js";

const decimal = (value) => value?.toFixed(2) ?? "–";
const TILES = [
  ["rebuild_rate", "Rebuild frequency", percent, "objects that changed a tree"],
  ["accuracy", "Accuracy", percent, "objects whose best class was right"],
  ["yes_rate", "With a yes", percent, "objects that were given a yes"],
  ["yes_precision", "Precision of yes", percent, "yes marks that were right"],
  ["missed_rate", "Missed", percent, "true classes that were marked no"],
  ["unknown_share", "Unknown marks", percent, "marks that were unknown"],
  ["mean_set_size", "Set size", decimal, "classes in the mean answer"],
  ["conformal_coverage", "Coverage", percent, "conformal sets that held the true class"],
];

export function showOverview(model) {
  const sizes = [
    `${counted(model.learned, "object")} learned`,
    `${count(model.window_rows)} in the window`,
    counted(model.classes.length, "class", "classes"),
    counted(model.features, "feature"),
  ];
  setText("size", sizes.join(" · "));
  setText("state", model.state);
  setText("summary", model.summary);
  byId("status").dataset.state = model.state;
  byId("panels").hidden = false;
  byId("panels").classList.toggle("empty", !model.learned);
  if (!model.learned) {
    fill(byId("culprit"), el("pre", learnCommand(linked("model"))));
    fill(byId("tiles"));
    return;
  }
  fill(byId("culprit"), model.culprit && culprit(model.culprit));
  fill(byId("tiles"), TILES.map((spec) => tile(model, ...spec)));
  showCharts(model.chart, model.promised);
  fill(byId("class-quality"), classQuality(model.classes));
  fill(byId("automation"), automation(model.automation));
  fill(byId("confusions"), confusions(model.confusions));
  byId("override-card").hidden = !model.overrides.length;
  fill(byId("overrides"), overrides(model.overrides));
  fill(byId("classes"), classes(model));
  const causes = Object.entries({ ...model.causes, "no change": "a search for a better test found none" });
  fill(byId("cause-meanings"), causes.map(([cause, meaning]) => [el("dt", cause), el("dd", meaning)]));
}

function promises({ promised, promised_alpha: alpha }) {
  const exact = (share) => `${Number((100 * share).toPrecision(10))}%`;
  const marks = { yes_precision: `${exact(1 - alpha)} promised`, missed_rate: `at most ${exact(alpha)} promised` };
  return { conformal_coverage: `${exact(promised)} promised`, ...(alpha && marks) };
}

function tile(model, key, name, format, meaning) {
  const against = promises(model)[key] ?? `${format(model.totals[key])} overall`;
  const title = `Over the last ${counted(model.recent_objects, "object")}: ${meaning}`;
  const explained = el("details", el("summary", { "data-key": key }, name), el("small", title));
  return el("div.card.tile", { title }, explained, el("b", format(model.recent[key])), el("small", against));
}

/** The rule before the change, and the class's rules as they are at present. */
function culprit({ before, present, rules, class_name: name }) {
  const now = present.map(({ conditions, support, exceptions }) =>
    ruleLine({ text: conditions.join(" and ") || "always", holds: true, members: support, rows: support + exceptions }, name));
  const rest = rules - present.length;
  return el("dl.around",
    el("dt", "was"), ruleLine(before, name),
    el("dt", "now"), now,
    !rules && el("dd", "no rule: ", className(name), " is nowhere the majority"),
    rest > 0 && el("dd", el("small", `and ${counted(rest, "smaller rule")}`)));
}

/** Degraded classes come first, or a long list would hide them. */
function classQuality(all) {
  const ordered = [...all.filter((one) => one.degraded), ...all.filter((one) => !one.degraded)];
  return table(["class", "latest", "precision", "recall", "long-run AP"], ordered.map(({ name, quality, degraded }) => [
    el("span", className(name), degraded && [" ", el("span.badge", { "data-state": "degraded", title: degraded }, "degraded")]),
    count(quality.members),
    percent(quality.precision),
    percent(quality.recall),
    decimal(quality.average_precision),
  ]));
}

function automation(levels) {
  const rows = levels.map((level) => [`${level.alpha}`, percent(level.yes_rate), percent(level.yes_precision)]);
  return table(["α", "would get a yes", "which was right"], rows);
}

function confusions(pairs) {
  if (!pairs.length) return el("p.muted", "No class was taken for another.");
  return table(["class", "was taken for", "objects", "of the class", "such as"], pairs.map(({ label, answered, rows, share, ids }) =>
    [className(label), className(answered), count(rows), percent(share), el("span", joined(ids.map(prose)))]));
}

function overrides(all) {
  return table(["override", "class", "hits", "right", "condition"], all.map(({ name, class_name: answered, hits, right, condition }) =>
    [prose(name), className(answered), count(hits), count(right), el("code", condition)]));
}

function classes(model) {
  const causes = Object.keys(model.causes);
  const headings = ["class", "learned", "rules", "exceptions", "leaves", "depth", ...causes, "no change"];
  return table(headings, model.classes.map((one) => {
    const rebuilds = causes.map((cause) => one.rebuilds[cause] ?? 0);
    const figures = [one.learned, one.rules, one.exceptions, one.leaves, one.depth, ...rebuilds, one.idle_attempts];
    return [className(one.name), ...figures.map(count)];
  }));
}
