// Which model is shown, and what to say when something is wrong.

import { classifyPanel } from "./classify.js";
import { byId, fill, setText } from "./dom.js";
import { bind, link, linked, setControls } from "./link.js";
import { modelsPanel } from "./models.js";
import { showOverview } from "./overview.js";
import { reviewPanel } from "./review.js";
import { rulesPanel } from "./rules.js";
import { ask, modelPath, Poll } from "./server.js";
import { sessionPoll, showLock } from "./session.js";
import { suspectsPanel } from "./suspects.js";
import { timelinePanel } from "./timeline.js";
import { treePanel } from "./tree.js";

let stale = false;
let empty = false;
let state = null; // The open model's card shows this state.

const session = sessionPoll(() => {
  addEventListener("hashchange", followLink);
  open();
});
const list = modelsPanel((models, searched) => {
  if (!searched) empty = !models.length;
  if (!linked("model") && models.length) {
    link({ model: models[0].name });
    open();
  }
  const listed = models.find(({ name, trouble }) => name === linked("model") && !trouble)?.state;
  if (state && listed && listed !== state) overview.restart(); // A costly overview is asked less often than the list.
  showTrouble();
});
const overview = new Poll(askOverview, (reply) => {
  ({ stale, state } = reply);
  showOverview(reply);
  for (const panel of panels) panel.update(reply);
  showTrouble();
});
const timeline = timelinePanel(() => overview.restart());
const suspects = suspectsPanel(() => overview.restart());
// Each has a `poll` of its own, is `reset` for another model, and gets each overview in `update`.
const panels = [timeline, rulesPanel(), treePanel(), classifyPanel(), reviewPanel(() => overview.restart())];

function askOverview(seen) {
  const query = Object.fromEntries(["axis", "span", "changes"].map((key) => [key, linked(key)]));
  return linked("model") && ask(modelPath(linked("model"), "overview"), { ...query, page: timeline.pages(), seen });
}

function showTrouble() {
  const error = Poll.all.find((poll) => poll.error)?.error;
  const locked = session.error?.status === 401;
  const gone = [400, 403, 404].includes(overview.error?.status);
  showLock(locked);
  list.update({ reachable: !session.error && !list.poll.error, openState: overview.error ? null : state });
  byId("model").hidden = !linked("model") || locked || gone;
  byId("no-models").hidden = locked || !empty;

  let message = "";
  if (gone) message = `Cannot show this model: ${overview.error.message}.`;
  else if (error) message = `Not up to date: ${error.message}. Trying again…`;
  else if (stale) message = "The server is behind its store or cannot reach it, so these figures may be stale.";
  setText("trouble", message);
  byId("trouble").hidden = locked || !message;
}

/** A link in the list keeps the focus. Any other link is gone with the page that it was on. */
function followLink() {
  open();
  if (!byId("models").contains(document.activeElement)) byId("name").focus();
}

function open() {
  const model = linked("model");
  [stale, state] = [false, null];
  document.title = model ? `${model} · Hedgerow` : "Hedgerow";
  setText("name", model);
  setText("summary", "Loading…");
  for (const id of ["size", "state", "culprit", "tiles"]) fill(byId(id));
  delete byId("status").dataset.state;
  byId("panels").hidden = true;
  for (const panel of [...panels, suspects]) panel.reset();
  setControls();
  overview.restart();
  list.poll.restart();
  showTrouble();
  showView();
}

function showView() {
  const view = ["review", "suspects"].includes(linked("view")) ? linked("view") : "";
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== view;
  for (const { poll } of panels) poll.restart();
}

Poll.onTrouble = showTrouble;
bind("view", showView);
for (const key of ["axis", "span", "changes"]) bind(key, () => overview.restart());
byId("skip").addEventListener("click", (event) => {
  event.preventDefault(); // The address holds the view, and must not change.
  byId("main").focus();
});
byId("pause").addEventListener("click", () => {
  Poll.paused = !Poll.paused;
  setText("pause", Poll.paused ? "Resume" : "Pause");
  byId("pause").classList.toggle("primary", Poll.paused);
});
session.restart();
