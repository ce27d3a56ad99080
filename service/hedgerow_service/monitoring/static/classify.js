// The form that classifies one object.

import { answerParts, towardPart } from "./answer.js";
import { byId, classText, el, fill, offer, setText, spaced } from "./dom.js";
import { linked } from "./link.js";
import { ask, call, modelPath, Poll } from "./server.js";

const STRATEGIES = {
  a: ["yes or unknown", "every class that is not marked no, so it seldom misses the true one"],
  b: ["yes only", "the classes marked yes"],
  c: ["the surest yes", "the one yes with the strongest evidence"],
  adt: ["the concept tree", "the one class that the concept tree gives"],
  conformal: ["promised coverage", "enough classes to include the true one for 1 − α of objects"],
  conformal_per_class: ["coverage for each class", "enough classes to include the true one for 1 − α of each class's objects"],
};

export function classifyPanel() {
  const fields = new Map();
  let asked = 0;
  let defaults = {}; // These are the model's α and strategy, as last seen.
  const request = (seen) => linked("model") && ask(modelPath(linked("model"), "form"), { seen });
  const poll = new Poll(request, show, { panel: byId("classify") });

  // Fields are added and updated in place, so that learning never disturbs typing.
  function show({ features, alpha, strategy, strategies }) {
    // A visitor's own α or strategy stays until the model's is changed.
    if (alpha !== defaults.alpha) byId("alpha").value = alpha;
    const own = strategy === defaults.strategy && strategies.find((name) => name === byId("strategy").value);
    offer(byId("strategy"), strategies.map((name) => [name, `${spaced(name)}: ${STRATEGIES[name][0]}`]), own || strategy);
    explainStrategy();
    defaults = { alpha, strategy };
    const used = new Map(features.filter(({ banned }) => !banned).map((feature) => [feature.name, feature]));
    for (const [name, { label, kind }] of fields) {
      if (used.get(name)?.kind === kind) continue;
      label.remove();
      fields.delete(name);
    }
    for (const [name, feature] of used) {
      if (!fields.has(name)) fields.set(name, addField(feature));
      fields.get(name).input.placeholder = hint(feature);
      fill(fields.get(name).suggestions, feature.categories.map((value) => el("option", { value })));
    }
  }

  // Values go as they were typed. The model reads them as it reads a file's.
  async function classify() {
    const turn = ++asked;
    const typed = [...fields].map(([name, { input }]) => [name, input.value]);
    const features = Object.fromEntries(typed.filter(([, value]) => value));
    const [model, alpha, toward] = [linked("model"), byId("alpha").valueAsNumber, byId("toward").value];
    let parts;
    try {
      const body = { features, alpha, strategy: byId("strategy").value };
      parts = answerParts(await ask(modelPath(model, "answer"), {}, { body }));
      if (toward) {
        const { answers } = await call("Classify", { model, objects: [{ features }], alpha, toward });
        parts.splice(1, 0, towardPart(answers[0].toward, apply));
      }
    } catch ({ message }) {
      parts = [el("p.error", `Not classified: ${message}.`)];
    }
    if (turn !== asked) return;
    byId("answer").replaceChildren(); // `fill` would keep a button that holds older edits.
    fill(byId("answer"), parts);
  }

  function apply(edits) {
    for (const { feature, to } of edits) fields.get(feature).input.value = to ?? "";
    byId("answer").focus({ preventScroll: true }); // The button that has the focus is about to go.
    classify();
  }

  byId("strategy").addEventListener("input", explainStrategy);
  byId("question").addEventListener("submit", (event) => {
    event.preventDefault();
    classify();
  });
  return {
    poll,
    reset() {
      asked += 1;
      defaults = {};
      fields.clear();
      for (const id of ["fields", "strategy", "toward", "answer"]) fill(byId(id));
    },
    update({ classes }) {
      const chosen = classes.find(({ name }) => name === byId("toward").value)?.name ?? "";
      offer(byId("toward"), [["", "–"], ...classes.map(({ name }) => [name, classText(name)])], chosen);
    },
  };
}

function explainStrategy() {
  const [, holds] = STRATEGIES[byId("strategy").value];
  setText("strategy-meaning", `The answer holds ${holds}. A smaller α asks for more evidence.`);
}

let fieldsMade = 0;

function addField({ name, kind }) {
  const suggestions = el("datalist", { id: `categories-${fieldsMade++}` });
  const input = kind === "text"
    ? el("textarea", { rows: 3, dir: "auto" })
    : el("input", { list: suggestions.id, autocomplete: "off", dir: "auto" });
  const label = el("label", el("span", name), input, suggestions);
  byId("fields").append(label);
  return { kind, label, input, suggestions };
}

function hint({ kind, categories, low, high }) {
  if (kind === "text") return "any text";
  if (kind === "vector") return "0.12, -0.5, …";
  if (kind === "time") return `${new Date(high == null ? Date.now() : 1000 * high).toISOString().slice(0, 16)}Z`;
  if (low == null) return categories.slice(0, 3).join(", ");
  return [low, high].map((number) => Number(number.toPrecision(6))).join(" to ");
}
