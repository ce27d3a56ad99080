// The concepts as a list of rules, to filter, search and page through.

import { byId, className, classNames, classText, count, counted, el, fill, meter, offer, pValue, percent, setText } from "./dom.js";
import { bind, link, linked } from "./link.js";
import { ask, modelPath, Poll } from "./server.js";

const TYPING_MS = 150;
const RULELESS_NAMED = 12;

export function rulesPanel() {
  const poll = new Poll(request, show, { panel: byId("concepts") });
  const restart = () => poll.restart().then(() => byId("rules").scrollTo(0, 0));
  let timer;
  bind("class", restart, ["page"]);
  bind("search", () => {
    clearTimeout(timer);
    timer = setTimeout(restart, TYPING_MS);
  }, ["page"]);
  byId("rule-pages").addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    link({ page: target.value });
    restart();
  });
  return {
    poll,
    reset: () => fill(byId("rules")),
    update({ classes }) {
      if (linked("class") && !classes.some(({ name }) => name === linked("class"))) {
        link({ class: "", page: "" });
        restart();
      }
      offer(byId("rule-class"), [["", "All classes"], ...classes.map(({ name }) => [name, classText(name)])], linked("class"));
    },
  };
}

function request(seen) {
  const query = Object.fromEntries(["class", "search", "page"].map((key) => [key, linked(key)]));
  return linked("model") && ask(modelPath(linked("model"), "rules"), { ...query, seen });
}

function show({ rules, found, total, page, pages, without_rules: ruleless, words }) {
  setText("rule-count", (found < total ? `${count(found)} of ` : "") + counted(total, "rule"));
  const untold = new Map(words); // A class's words go with its first rule.
  const items = rules.map((one) => {
    const its = untold.get(one.class_name);
    untold.delete(one.class_name);
    return rule(one, its);
  });
  fill(byId("rule-notes"), ruleless.length > 0 && rulelessNote(ruleless), !total && [...untold.values()].map(tellingWords));
  fill(byId("rules"), items, total > 0 && !found && el("li.muted", "No rule matches that search."));
  const turn = (text, to) =>
    Object.assign(el("button", { type: "button", value: to, "data-key": text }, text), { disabled: to < 1 || to > pages });
  fill(byId("rule-pages"), pages > 1 && [turn("Previous", page - 1), el("span", `page ${page} of ${pages}`), turn("Next", page + 1)]);
}

function rulelessNote(names) {
  const rest = names.length - RULELESS_NAMED;
  const cause = `: ${names.length > 1 ? "each" : "it"} is nowhere the majority. `;
  return ["No rule yet for ", ...classNames(names.slice(0, RULELESS_NAMED)), rest > 0 && ` and ${count(rest)} more`, cause];
}

const tellingWords = (words) => el("small", `Telling words: ${words.join(", ")}`);

function rule({ class_name: name, conditions, cut_lists: lists, support, share, exceptions, p_value: p }, words) {
  const evidence = `${counted(support, "object")}, ${percent(share)} of the class · ${counted(exceptions, "exception")} · ${pValue(p)}`;
  const text = conditions.flatMap((condition, i) => [el("em", i ? " and " : "if "), el("code", condition)]);
  const whole = ([feature, categories]) => el("details",
    el("summary", { "data-key": JSON.stringify([name, conditions, feature]) }, `all ${count(categories.length)} of ${feature}`),
    el("code", categories.join(", ")));
  return el("li",
    el("div.title", className(name), el("small", evidence, meter(share))),
    el("p", text.length ? text : el("em", "always")),
    lists.map(whole),
    words && tellingWords(words));
}

/** A leaf of a class's tree, as a `dd`. */
export function ruleLine({ text, holds, members, rows }, name) {
  const counts = el("small", `(${count(members)} of ${counted(rows, "object")})`);
  return el("dd", el("code", text), " ", el("span.conclusion", "→ ", !holds && "not ", className(name), " ", counts));
}
