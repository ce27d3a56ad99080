// The concepts as a searchable list of rules.

import { byId, className, count, counted, el, fill, meter, pValue, percent, setText } from "./dom.js";
import { modelPath, Poll } from "./server.js";

const TYPING_MS = 150;

export function rulesPanel(currentModel) {
  const search = byId("rule-search");
  const request = () => currentModel() && [modelPath(currentModel(), "rules"), { search: search.value }];
  const poll = new Poll(request, show, byId("concepts"));
  let timer;
  search.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => poll.restart(), TYPING_MS);
  });
  const reset = () => {
    search.value = "";
    fill(byId("rules"));
  };
  return { poll, reset };
}

function show({ rules, found, total }) {
  setText("rule-count", (found < total ? `${count(found)} of ` : "") + counted(total, "rule"));
  const none = total ? "No rule holds all those words." : "No class is yet the majority anywhere, so there are no rules.";
  const rest = found - rules.length;
  fill(byId("rules"),
    rules.map(rule),
    !found && el("li.muted", none),
    rest > 0 && el("li.muted", `${count(rest)} more have less support. Search to find them.`));
}

function rule({ class_name: name, conditions, support, share, exceptions, p_value: p }) {
  const evidence = `${counted(support, "object")} · ${counted(exceptions, "exception")} · ${pValue(p)}`;
  const text = conditions.flatMap((condition, i) => [el("em", i ? " and " : "if "), el("code", condition)]);
  return el("li",
    el("div.title", className(name), el("small", { title: `${percent(share)} of the class` }, evidence, meter(share))),
    el("p", text.length ? text : el("em", "always")));
}
