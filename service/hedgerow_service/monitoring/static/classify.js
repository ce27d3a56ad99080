// The form that classifies one object, and its answer.

import { byId, className, counted, el, fill, meter, pValue, spaced, table } from "./dom.js";
import { ask, modelPath, Poll } from "./server.js";

const rounded = (number) => Number(number.toPrecision(6));

export function classifyPanel(currentModel) {
  const fields = new Map();
  let asked = 0;
  const poll = new Poll(() => currentModel() && [modelPath(currentModel(), "form")], show, byId("classify"));

  // Fields are added and updated in place, so that learning never disturbs typing.
  function show({ features, alpha, strategy, strategies }) {
    if (!byId("strategy").length) {
      fill(byId("strategy"), strategies.map((value) => el("option", { value }, spaced(value))));
      byId("strategy").value = strategy;
      byId("alpha").value = alpha;
    }
    const known = new Set(features.map(({ name }) => name));
    for (const [name, { label }] of fields) {
      if (known.has(name)) continue;
      label.remove();
      fields.delete(name);
    }
    for (const { name, kind, categories, low, high } of features) {
      if (!fields.has(name)) fields.set(name, addField(name));
      const field = Object.assign(fields.get(name), { kind });
      field.input.placeholder = low == null ? categories.slice(0, 3).join(", ") : `${rounded(low)} to ${rounded(high)}`;
      fill(field.suggestions, categories.map((value) => el("option", { value })));
    }
  }

  byId("question").addEventListener("submit", async (event) => {
    event.preventDefault();
    const turn = ++asked;
    const filled = [...fields].filter(([, { input }]) => input.value.trim());
    const question = {
      features: Object.fromEntries(filled.map(([name, field]) => [name, valueOf(field)])),
      alpha: byId("alpha").valueAsNumber,
      strategy: byId("strategy").value,
    };
    const shown = await ask(modelPath(currentModel(), "answer"), {}, question)
      .then(answer, ({ message }) => el("p.error", `Not classified: ${message}.`));
    if (turn === asked) fill(byId("answer"), shown);
  });

  const reset = () => {
    asked += 1;
    fields.clear();
    for (const id of ["fields", "strategy", "answer"]) fill(byId(id));
  };
  return { poll, reset };
}

let fieldsMade = 0;

function addField(name) {
  const suggestions = el("datalist", { id: `categories-${fieldsMade++}` });
  const input = el("input", { list: suggestions.id, autocomplete: "off" });
  const label = el("label", el("bdi", name), input, suggestions);
  byId("fields").append(label);
  return { label, input, suggestions };
}

/** Text that is no number goes as it is, and the model says what is wrong with it. */
function valueOf({ kind, input: { value } }) {
  return kind === "numeric" && Number.isFinite(Number(value)) ? Number(value) : value;
}

function answer({ classes, best, marks, flags, omitted }) {
  const set = classes.length ? classes.flatMap((name, i) => [i > 0 && ", ", className(name)]) : "no class";
  const rows = marks.map(({ name, mark, reason, score, p_value: p, why }) => [
    className(name),
    el("span", el("span.badge", { "data-mark": mark }, mark), " ", el("small", spaced(reason))),
    el("span", score.toFixed(2), meter(score)),
    pValue(p),
    el("code", why),
  ]);
  return [
    el("p.headline", "Answer: ", set, best && el("small", " best guess: ", el("bdi", best))),
    ...flags.map(({ message }) => el("p.warning", message)),
    el("div.scroll", { tabindex: 0, role: "group", "aria-label": "Marks" }, table(["class", "mark", "score", "evidence", "why"], rows)),
    omitted > 0 && el("p.muted", `${counted(omitted, "class", "classes")} with lower scores left out.`),
  ];
}
