// An answer for people: how sure it is, its marks, its clues and precedents, and what would change it.

import { className, classNames, counted, el, meter, pValue, table } from "./dom.js";

export function answerParts({ headline: line, best, marks, flags, omitted, clues, precedents }) {
  const rows = marks.map(({ name, mark, reason, score, p_value: p, why, rule_verdict: alone }) => [
    className(name),
    el("span", el("span.badge", { "data-mark": mark }, mark), " ", el("small", reason)),
    el("span", score.toFixed(2), meter(score)),
    pValue(p),
    el("span", el("code", why), alone && el("small.rule-verdict", `The rule alone: ${alone}`)),
  ]);
  return [
    headline(line),
    ...flags.map(({ message }) => el("p.warning", message)),
    el("div.scroll.marks-table", { tabindex: 0, role: "group", "aria-label": "Marks" }, table(["class", "mark", "score", "evidence", "why"], rows)),
    omitted > 0 && el("p.muted", `${counted(omitted, "class", "classes")} with lower scores left out.`),
    el("div.halves", cluesPart(clues, best), precedentsPart(precedents)),
  ];
}

/** The server words it, as it does for the terminal. */
export const headline = ({ parts }) => el("p.headline", parts.map(([text, tone]) => el(`span.${tone}`, text)));

export function cluesPart(clues, best) {
  const heaviest = Math.max(...clues.map(({ weight }) => Math.abs(weight)));
  const rows = clues.map(({ text, weight }) => [
    el("code", text),
    el(weight > 0 ? "span" : "span.against", meter(Math.abs(weight) / heaviest), weight > 0 ? " for" : " against"),
  ]);
  return rows.length > 0 && el("div.clues", el("h3", "What weighed for and against ", className(best)), table(["clue", "weight"], rows));
}

function precedentsPart(precedents) {
  const rows = precedents.map(({ id, classes, distance }) =>
    [id || el("small", "no id"), el("span", classNames(classes)), distance.toFixed(2)]);
  return rows.length > 0 && el("div.precedents", el("h3", "The nearest labelled objects"), table(["id", "label", "distance"], rows));
}

/** `apply` is given the edits if the reader wants to try them. */
export function towardPart({ className: name, possible, edits, why }, apply) {
  const button = el("button", { type: "button" }, "Try this change");
  button.addEventListener("click", () => apply(edits));
  return el("div.toward",
    el("h3", "What would earn a yes for ", className(name)),
    el("ul", edits.map(({ text }) => el("li", el("code", text)))),
    el(edits.length ? "p.muted" : "p", possible && !edits.length && "It has that yes: ", why),
    edits.length > 0 && button);
}
