// Which model is shown, the list of models, and what to say when something is wrong.

import { classifyPanel } from "./classify.js";
import { byId, el, fill, setText } from "./dom.js";
import { showOverview } from "./overview.js";
import { rulesPanel } from "./rules.js";
import { hasToken, modelPath, Poll, signIn } from "./server.js";
import { treePanel } from "./tree.js";

const SEARCH_FROM = 10; // models
const linked = () => new URLSearchParams(location.hash.slice(1)).get("model");
const chosen = (name) => document.querySelector(`[name=${name}]:checked`).value;

let model = null;
let stale = false;
let empty = false;

const trees = treePanel(() => model);
const panels = [rulesPanel(() => model), trees, classifyPanel(() => model)];
const list = new Poll(() => ["models", { search: byId("model-search").value }], showModels);
const overview = new Poll(
  () => model && [modelPath(model, "overview"), { axis: chosen("axis"), span: chosen("span"), changes: chosen("changes") }],
  (reply) => {
    stale = reply.stale;
    showOverview(reply);
    trees.setClasses(reply.classes.map(({ name }) => name));
    showTrouble();
  },
);
const polls = [list, overview, ...panels.map(({ poll }) => poll)];

function showModels({ models, more }) {
  const search = byId("model-search");
  empty = !models.length && !search.value;
  search.hidden = !search.value && models.length < SEARCH_FROM;
  setText("models-note", more ? "There are more. Search to find them." : models.length ? "" : "None found.");
  if (!model && models.length) {
    history.replaceState(null, "", `#${new URLSearchParams({ model: models[0].name })}`);
    return open();
  }
  fill(byId("models"), models.map(({ name, state }) => {
    const attributes = { href: `#${new URLSearchParams({ model: name })}`, "data-key": name, "aria-current": name === model };
    return el("li", el("a", attributes, el("bdi", name), state && el("small", { "data-state": state }, state)));
  }));
  showTrouble();
}

function showTrouble() {
  const error = polls.find((poll) => poll.error)?.error;
  const locked = error?.status === 401;
  const gone = [400, 403, 404].includes(overview.error?.status);
  if (locked && byId("sign-in").hidden) {
    byId("sign-in").hidden = false;
    byId("sign-in").token.focus();
  }
  byId("sign-in").hidden = !locked;
  setText("sign-in-error", locked && hasToken() ? "The server did not accept that token." : "");
  byId("model").hidden = !model || locked || gone;
  byId("no-models").hidden = locked || !empty;

  let message = "";
  if (gone) message = `Cannot show this model: ${overview.error.message}.`;
  else if (error && !locked) message = `Not up to date: ${error.message}. Trying again…`;
  else if (stale && !locked) message = "The server is behind its store or cannot reach it, so these figures may be stale.";
  setText("trouble", message);
  byId("trouble").hidden = !message;
}

function open() {
  model = linked();
  stale = false;
  document.title = model ? `${model} · Hedgerow` : "Hedgerow";
  for (const [id, text] of Object.entries({ name: model ?? "", size: "", state: "", summary: "Loading…", culprit: "" })) {
    setText(id, text);
  }
  delete byId("status").dataset.state;
  byId("panels").hidden = true;
  for (const panel of panels) panel.reset();
  for (const poll of polls) poll.restart();
}

Poll.onTrouble = showTrouble;
addEventListener("hashchange", open);
byId("model-search").addEventListener("input", () => list.restart());
for (const radio of document.querySelectorAll(".switch input")) {
  radio.addEventListener("change", () => overview.restart());
}
byId("pause").addEventListener("click", () => {
  Poll.paused = !Poll.paused;
  setText("pause", Poll.paused ? "Resume" : "Pause");
  byId("pause").classList.toggle("primary", Poll.paused);
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(event.target.token.value.trim());
  event.target.reset();
  open();
});
open();
