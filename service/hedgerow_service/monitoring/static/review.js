// The review queue: one object at a time, labelled with one key.

import { cluesPart, headline } from "./answer.js";
import { byId, className, classNames, classText, count, counted, el, fill, moment, offer, prose, setText, table } from "./dom.js";
import { bind, link, linked } from "./link.js";
import { ask, call, modelPath, Poll } from "./server.js";
import { mayLabel } from "./session.js";

const CLASS_KEYS = 9;
const READING_MS = 500; // A new object takes no key for this long, so a double press cannot label it unseen.
const BY_CLASS = "class:";

const isOpen = () => linked("model") && linked("view") === "review";
const mayHaveLanded = (error) => [0, 502, 503, 504].includes(error?.status);

/** `learned` is called after each label. */
export function reviewPanel(learned) {
  const poll = new Poll(() => isOpen() && fetchQueue(), show, { panel: byId("review") });
  let queue = null; // This is the server's latest reply.
  let current = null; // It stays until it is labelled or skipped, whatever the queue does meanwhile.
  let ticked = new Set();
  let sending = null; // This label is on its way.
  let unconfirmed = null; // This label got no reply, and can only be sent again.
  let readingTimer = null;
  const skipped = new Set();
  const labelled = new Map(); // It maps an id to the object, with its `labels`.

  function fetchQueue() {
    const order = linked("order");
    const by = order.startsWith(BY_CLASS) ? { class: order.slice(BY_CLASS.length) } : { order };
    return ask(modelPath(linked("model"), "review"), by, { body: { skipped: [...skipped] } });
  }

  function show(reply) {
    if (queue && queue.incarnation !== reply.incarnation) {
      reset(); // The model was made anew or replaced, so what was done here is of another model.
      poll.restart();
      return;
    }
    queue = reply;
    if (!current) turnTo(queue.objects[0]);
    draw();
  }

  function turnTo(object) {
    current = object ?? null;
    ticked = new Set(object?.labels ?? object?.classes);
    fill(byId("new-class"));
    clearTimeout(readingTimer);
    readingTimer = current && setTimeout(() => {
      readingTimer = null;
      draw();
    }, READING_MS);
  }

  /** With few classes a key always means the same one. With many, the likeliest get the keys. */
  function choices() {
    const keyed = queue.classes.length > CLASS_KEYS ? current.likeliest : queue.classes;
    return [...new Set([...keyed, ...ticked])];
  }

  function key(shortcut, text, attributes = {}) {
    const about = { type: "button", "data-shortcut": shortcut, "data-key": shortcut, "aria-keyshortcuts": shortcut };
    return el("button", { ...about, "aria-disabled": Boolean(readingTimer), ...attributes }, shortcut && el("kbd", shortcut), text);
  }

  function draw() {
    if (!queue) return;
    const readOnly = el("p.muted", "Labelling needs the write role and the live model.");
    fill(byId("reviewed"), current ? [...described(current), !mayLabel() && readOnly] : nothingLeft(queue.skipped));
    byId("labelling").hidden = !current || !mayLabel() || Boolean(unconfirmed);
    const choice = (name, i) =>
      key(i < CLASS_KEYS ? `${i + 1}` : "", className(name), { value: name, ...(queue.multilabel && { "aria-pressed": ticked.has(name) }) });
    fill(byId("labels"), current && [...choices().map(choice), queue.multilabel && key("L", "Label with these")]);
    fill(byId("review-moves"), unconfirmed ? key("R", "Send it again") : [
      current && key("S", "Skip"),
      labelled.size > 0 && key("B", "Back to the last label"),
      skipped.size > 0 && key("A", `Show ${count(skipped.size)} skipped again`),
    ]);
    const rows = queue.objects.filter(({ id }) => id !== current?.id).map(waitingRow);
    fill(byId("waiting"), rows.length > 0 && table(["next", "served", "the model now"], rows));
    fill(byId("class-names"), queue.classes.map((value) => el("option", { value })));
    setText("review-progress", progress([...labelled.values()]));
  }

  function choose(name) {
    if (!queue.multilabel) return label([name]);
    if (!ticked.delete(name)) ticked.add(name);
    draw();
  }

  /** Only a correction of one's own label may replace a label. */
  function label(classes) {
    const requestId = crypto.getRandomValues(new Uint32Array(4)).join("-");
    send({ model: linked("model"), labels: [{ id: current.id, classes }], requestId, onlyIfPending: !current.labels });
  }

  async function send(request) {
    const attempt = () => call("Label", request).catch((error) => ({ error }));
    sending = request;
    let reply = await attempt();
    if (mayHaveLanded(reply.error)) reply = await attempt(); // Its request id keeps it from counting twice.
    if (sending !== request) return;
    sending = null;
    unconfirmed = mayHaveLanded(reply.error) ? request : null;
    const [{ id, classes }] = request.labels;
    const rejection = reply.acknowledgement?.rejections[0];
    const taken = request.onlyIfPending && rejection?.field === "id";
    const cause = reply.error?.message ?? rejection?.cause;
    let message = cause && `${id} was not labelled: ${cause}.`;
    if (unconfirmed) message = `It is not known whether ${id} was labelled: ${cause}. Sending it again is safe.`;
    if (taken) message = `Your label was not used: someone else has labelled ${id}, or it has stopped waiting.`;
    setText("review-error", message);
    if (!cause) {
      labelled.delete(id);
      labelled.set(id, { ...current, labels: classes });
      learned();
    }
    if (cause && !taken) draw();
    else moveOn();
  }

  function moveOn() {
    turnTo(null);
    poll.restart();
  }

  const isReady = () => !sending && !readingTimer;

  function press({ value, dataset: { shortcut } }) {
    if (!isReady()) return;
    if (unconfirmed) {
      if (shortcut === "R") send(unconfirmed);
    } else if (shortcut === "B") {
      turnTo([...labelled.values()].at(-1));
      draw();
    } else if (shortcut === "A") {
      skipped.clear();
      moveOn();
    } else if (current && shortcut === "S") {
      if (!current.labels) skipped.add(current.id);
      moveOn();
    } else if (current && mayLabel()) {
      if (shortcut === "L") label([...ticked]);
      else choose(value);
    }
  }

  function chooseTyped(name) {
    if (!isReady() || !current) return;
    byId("other-label").reset();
    fill(byId("new-class"));
    byId("reviewed").focus({ preventScroll: true }); // The keys work again from there.
    choose(name);
  }

  function reset() {
    [queue, sending, unconfirmed] = [null, null, null];
    turnTo(null);
    skipped.clear();
    labelled.clear();
    byId("labelling").hidden = true;
    for (const id of ["reviewed", "labels", "review-moves", "waiting", "review-progress", "review-error"]) fill(byId(id));
  }

  byId("review").addEventListener("click", ({ target }) => target.closest("[data-shortcut]") && press(target.closest("button")));
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=radio]), textarea");
    if (!isOpen() || typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const buttons = [...byId("review").querySelectorAll("[data-shortcut]")];
    const button = buttons.find(({ dataset }) => dataset.shortcut === event.key.toUpperCase());
    if (!button) return;
    event.preventDefault(); // The queue's menu would otherwise jump to the option with that initial.
    press(button);
  });
  byId("other-label").addEventListener("input", () => fill(byId("new-class")));
  byId("other-label").addEventListener("submit", (event) => {
    event.preventDefault();
    const typed = event.target.label.value;
    const name = typed.normalize().trim().replace(/\s+/g, " ");
    const known = [typed, name].find((one) => queue.classes.includes(one))
      ?? queue.classes.find((one) => one.toLowerCase() === name.toLowerCase());
    if (known) return chooseTyped(known);
    const confirm = el("button", { type: "button" }, "Make it a new class");
    confirm.addEventListener("click", () => chooseTyped(name));
    fill(byId("new-class"), name && [el("span.warning", "The model has no class “", prose(name), "”. Correct it, or:"), confirm]);
  });
  bind("order", () => (sending || unconfirmed ? poll.restart() : moveOn()));
  return {
    poll,
    reset,
    update({ classes }) {
      const byClass = classes.map(({ name }) => [BY_CLASS + name, `Likeliest to be ${classText(name)} first`]);
      const orders = [["", "Least sure first"], ["age", "Oldest first"], ...byClass];
      if (!orders.some(([order]) => order === linked("order"))) link({ order: "" });
      offer(byId("review-order"), orders, linked("order"));
    },
  };
}

function nothingLeft(skipped) {
  return el("p.muted", skipped
    ? `Only the ${counted(skipped, "object")} that you skipped ${skipped === 1 ? "waits" : "wait"} for a label.`
    : "Nothing waits for a label. Objects come here when they are classified with an id.");
}

function described({ id, values, at, best, headline: line, clues, labels }) {
  return [
    el("h3", id, el("small", `classified at ${moment(at)}`)),
    el("dl.around", { tabindex: 0, "data-key": "values", "aria-label": "Values" },
      values.map(([name, value]) => [el("dt", { title: name }, name), el("dd", prose(value))])),
    labels ? el("p.headline", "You labelled it ", classNames(labels), ". Label it again to correct that.") : headline(line),
    cluesPart(clues, best),
  ];
}

function waitingRow({ id, served, headline: { classes, sure } }) {
  const badge = el("span.badge", { "data-mark": sure ? "yes" : "unknown" }, sure ? "yes" : "guess");
  return [id, served ? className(served) : "–", classes.length ? el("span", classNames(classes), " ", badge) : "–"];
}

/** Each object was answered twice before its label came: when it was served, and when it was shown here. */
function progress(objects) {
  if (!objects.length) return "";
  const right = (when) => count(objects.filter((object) => object.labels.includes(object[when])).length);
  return `You have labelled ${counted(objects.length, "object")}. The model had ${right("served")} right`
    + ` when it served them, and ${right("best")} as it learned from you.`;
}
