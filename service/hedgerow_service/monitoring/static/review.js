// The review queue: one object at a time, labelled with one key.

import { cluesPart, headline } from "./answer.js";
import { byId, className, classNames, classText, count, counted, el, fill, moment, offer, setText, table } from "./dom.js";
import { bind, link, linked } from "./link.js";
import { call, Poll } from "./server.js";
import { mayWrite } from "./session.js";

const SHOWN = 10;
const CLASS_KEYS = 9;
const REST_SECONDS = 3;
const BY_CLASS = "class:";

const hasYes = ({ marks }) => marks.some(({ mark }) => mark === "VERDICT_YES");
const isOpen = () => linked("model") && linked("view") === "review";
const mayLabel = () => mayWrite() && !linked("model").includes("@");

/** `learned` is called after each label. */
export function reviewPanel(learned) {
  const poll = new Poll(() => isOpen() && fetchQueue(), show, { panel: byId("review"), restSeconds: REST_SECONDS });
  let model = null; // its class names, and whether it is multilabel
  let queue = null;
  let current = null; // it stays until it is labelled or skipped, so a key never hits an unseen object
  let ticked = new Set();
  let busy = false;
  let revision = "";
  const skipped = new Set();
  const labelled = new Map(); // by id: the object, with its `labels`

  /** The waiting objects, each with the model's present `answer`. */
  async function fetchQueue() {
    const [name, order] = [linked("model"), linked("order")];
    const by = order.startsWith(BY_CLASS) ? { byClass: order.slice(BY_CLASS.length) } : order === "age" && { order: "REVIEW_ORDER_AGE" };
    const { pending } = await call("GetReviewQueue", { model: name, limit: SHOWN + skipped.size, ...by });
    const next = pending.filter(({ object }) => !skipped.has(object.id)).slice(0, SHOWN);
    if (!next.length) return [];
    const objects = next.map(({ object: { features, integers } }) => ({ features, integers })); // an id would replace the served answer
    const { answers } = await call("Classify", { model: name, objects, explain: true, minRevision: revision });
    return next.map(({ object, best, unixMs }, i) => ({ ...object, served: best, at: Number(unixMs), answer: answers[i] }));
  }

  function show(reply) {
    queue = reply;
    if (!current && !busy) turnTo(queue[0]);
    draw();
  }

  function turnTo(object) {
    current = object ?? null;
    ticked = new Set(object?.labels ?? object?.answer.classes);
  }

  /** With few classes a key always means the same one. With many, the likeliest get the keys. */
  function choices() {
    const likeliest = () => [...new Set([...current.answer.marks.map(({ name }) => name), ...model.classes])];
    const keyed = model.classes.length > CLASS_KEYS ? likeliest().slice(0, CLASS_KEYS) : model.classes;
    return [...new Set([...keyed, ...ticked])];
  }

  function draw() {
    if (!model || !queue || busy) return;
    const none = el("p.muted", "Nothing waits for a label. Objects come here when they are classified with an id.");
    const readOnly = el("p.muted", "Labelling needs the write role and the live model.");
    fill(byId("reviewed"), current ? [...described(current), !mayLabel() && readOnly] : none);
    byId("labelling").hidden = !current || !mayLabel();
    const choice = (name, i) =>
      key(i < CLASS_KEYS ? `${i + 1}` : "", className(name), { value: name, ...(model.multilabel && { "aria-pressed": ticked.has(name) }) });
    fill(byId("labels"), current && [...choices().map(choice), model.multilabel && key("L", "Label with these")]);
    fill(byId("review-moves"),
      current && key("S", "Skip"),
      labelled.size > 0 && key("B", "Back to the last label"),
      skipped.size > 0 && key("A", `Show ${count(skipped.size)} skipped again`));
    const rows = queue.filter(({ id }) => id !== current?.id).map(waitingRow);
    fill(byId("waiting"), rows.length > 0 && table(["next", "served", "the model now"], rows));
    setText("review-progress", progress([...labelled.values()]));
  }

  function choose(name) {
    if (!model.multilabel) return label([name]);
    if (!ticked.delete(name)) ticked.add(name);
    draw();
  }

  async function label(classes) {
    const [object, name] = [current, linked("model")];
    busy = true;
    const reply = await call("Label", { model: name, labels: [{ id: object.id, classes }] }).catch((error) => ({ error }));
    busy = false;
    if (name !== linked("model")) return;
    const cause = reply.error?.message ?? reply.acknowledgement.rejections[0]?.cause;
    setText("review-error", cause ? `${object.id} was not labelled: ${cause}.` : "");
    if (cause) return;
    revision = reply.acknowledgement.revision;
    labelled.delete(object.id);
    labelled.set(object.id, { ...object, labels: classes });
    learned();
    moveOn();
  }

  function moveOn() {
    current = null;
    poll.restart();
  }

  function press({ value, dataset }) {
    if (busy) return;
    if (dataset.shortcut === "B") {
      turnTo([...labelled.values()].at(-1));
      draw();
    } else if (dataset.shortcut === "A") {
      skipped.clear();
      moveOn();
    } else if (current && dataset.shortcut === "S") {
      if (!current.labels) skipped.add(current.id);
      moveOn();
    } else if (current && mayLabel()) {
      if (dataset.shortcut === "L") label([...ticked]);
      else choose(value);
    }
  }

  byId("review").addEventListener("click", ({ target }) => target.closest("[data-shortcut]") && press(target.closest("button")));
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=radio]), textarea, select");
    if (!isOpen() || typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const buttons = [...byId("review").querySelectorAll("[data-shortcut]")];
    buttons.find(({ dataset }) => dataset.shortcut === event.key.toUpperCase())?.click();
  });
  byId("other-label").addEventListener("submit", (event) => {
    event.preventDefault();
    if (busy || !current) return;
    choose(event.target.label.value);
    event.target.reset();
    document.activeElement.blur(); // so that the keys work again
  });
  bind("order", () => {
    byId("review-order").blur();
    moveOn();
  });
  return {
    poll,
    reset() {
      [model, queue, current, revision] = [null, null, null, ""];
      skipped.clear();
      labelled.clear();
      byId("labelling").hidden = true;
      for (const id of ["reviewed", "review-moves", "waiting", "review-progress", "review-error"]) fill(byId(id));
    },
    update({ classes, multilabel }) {
      model = { classes: classes.map(({ name }) => name), multilabel };
      const byClass = model.classes.map((name) => [BY_CLASS + name, `Likeliest to be ${classText(name)} first`]);
      const orders = [["", "Least sure first"], ["age", "Oldest first"], ...byClass];
      if (!orders.some(([order]) => order === linked("order"))) link({ order: "" });
      offer(byId("review-order"), orders, linked("order"));
      fill(byId("class-names"), model.classes.map((value) => el("option", { value })));
      if (current || !queue?.length) draw();
    },
  };
}

function key(shortcut, text, attributes = {}) {
  const about = { type: "button", "data-shortcut": shortcut, "data-key": shortcut, "aria-keyshortcuts": shortcut };
  return el("button", { ...about, ...attributes }, shortcut && el("kbd", shortcut), text);
}

function described({ id, features, integers, at, answer, labels }) {
  const values = Object.entries({ ...features, ...integers }).sort(([a], [b]) => a.localeCompare(b));
  return [
    el("h3", id, el("small", `classified at ${moment(at)}`)),
    el("dl.around", values.map(([name, value]) => [el("dt", name), el("dd", String(value))])),
    labels ? el("p.headline", "You labelled it ", classNames(labels), ". Label it again to correct that.") : headline(answer.classes, answer.best, hasYes(answer)),
    cluesPart(answer.clues.slice(0, 4), answer.best),
  ];
}

function waitingRow({ id, served, answer }) {
  const [mark, word] = hasYes(answer) ? ["yes", "yes"] : ["unknown", "guess"];
  const now = answer.best && el("span", className(answer.best), " ", el("span.badge", { "data-mark": mark }, word));
  return [id, served ? className(served) : "–", now || "–"];
}

/** Each object was answered twice before its label came: when it was served, and when it was shown here. */
function progress(objects) {
  if (!objects.length) return "";
  const right = (best) => count(objects.filter((object) => object.labels.includes(best(object))).length);
  return `You have labelled ${counted(objects.length, "object")}. The model had ${right(({ served }) => served)} right`
    + ` when it served them, and ${right(({ answer }) => answer.best)} as it learned from you.`;
}
