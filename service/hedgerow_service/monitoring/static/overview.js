// A model's state, recent figures, latest changes and classes.

import { showCharts } from "./charts.js";
import { byId, className, count, counted, el, fill, moment, percent, setText, table } from "./dom.js";

const decimal = (value) => value?.toFixed(2) ?? "–";
const TILES = [
  ["rebuild_rate", "Rebuild frequency", percent, "objects that changed a tree"],
  ["accuracy", "Accuracy", percent, "objects whose best class was right"],
  ["yes_precision", "Precision of yes", percent, "yes marks that were right"],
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
  byId("panels").hidden = !model.learned;
  if (!model.learned) {
    fill(byId("culprit"), el("pre", `hedgerow learn ${byId("name").textContent} FILE --target COLUMN`));
    return;
  }
  fill(byId("culprit"), model.culprit && rulesAround(model.culprit));
  fill(byId("tiles"), TILES.map((spec) => tile(model, ...spec)));
  showCharts(model.chart, model.promised);
  const changes = model.changes.map((event) => change(event, model.causes));
  fill(byId("changes"), changes.length ? changes : el("li.muted", "None among the events that are kept."));
  fill(byId("classes"), classes(model));
}

function tile(model, key, name, format, meaning) {
  const against = key === "conformal_coverage"
    ? `${Math.round(100 * model.promised)}% promised`
    : `${format(model.totals[key])} overall`;
  const title = `Over the last ${counted(model.recent_objects, "object")}: ${meaning}`;
  return el("div.card.tile", { title }, el("h2", name), el("b", format(model.recent[key])), el("small", against));
}

function rulesAround({ before, after, class_name: name }) {
  const line = (when, { text, holds, members, rows }) => [
    el("dt", when),
    el("dd", el("code", text), " ",
      el("span.conclusion", "→ ", !holds && "not ", className(name), " ", el("small", `${count(members)} of ${count(rows)}`))),
  ];
  return el("dl.around", line("was", before), line("now", after));
}

function change(event, causes) {
  const details = [
    !event.changed && "rules unchanged",
    `depth ${event.depth}`,
    `${counted(event.rows_touched, "row")} touched`,
    event.rows_dropped && `${count(event.rows_dropped)} set aside`,
    `leaves ${event.leaves_before} → ${event.leaves_after}`,
  ];
  const when = `object ${count(event.learned)} · ${moment(event.at)}`;
  const cause = el("span.badge", { "data-cause": event.cause, title: causes[event.cause] }, event.cause);
  return el("li",
    el("div.title", el("span", cause, " ", className(event.class_name)), el("small", when)),
    rulesAround(event),
    el("small", `${causes[event.cause]} · ${details.filter(Boolean).join(" · ")}`));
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
