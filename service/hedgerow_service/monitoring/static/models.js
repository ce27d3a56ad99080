// The list of models, with their states.

import { byId, el, fill, setText } from "./dom.js";
import { linked, modelLink } from "./link.js";
import { ask, call, Poll } from "./server.js";

const SEARCH_FROM_MODELS = 10;
const RELOAD_MS = 10_000;

/** `listed` gets the models of each reply, and whether they are the result of a search. */
export function modelsPanel(listed) {
  const search = byId("model-search");
  const poll = new Poll(() => ask("models", { search: search.value }), show);
  const loadedAt = new Map();
  let loading = false;
  let revealed = null;
  let latest = null;
  let known = { reachable: true, openState: null };

  function show(reply) {
    latest = reply;
    listed(reply.models, Boolean(search.value));
    draw();
    if (reply.room) loadNext(reply.models);
  }

  function draw() {
    if (!latest) return;
    const { models, more } = latest;
    search.hidden = !search.value && models.length < SEARCH_FROM_MODELS;
    setText("models-note", more ? "There are more. Search to find them." : models.length ? "" : "None found.");
    const [open] = linked("model").split("@");
    const beyond = more && !search.value && !models.some(({ name }) => name === open);
    fill(byId("models"), beyond && item(open, open), models.map((model) => item(model.name, open, badge(model))));
    const current = byId("models").querySelector("[aria-current=true]");
    if (current && revealed !== open) {
      current.scrollIntoView({ block: "nearest", inline: "nearest" });
      revealed = open;
    }
  }

  /** The open model's state is its card's, so that the two never disagree. */
  function badge({ name, state, trouble }) {
    if (!known.reachable) return el("small", "unknown");
    if (trouble) return el("small", { "data-trouble": "", title: trouble }, state);
    const shown = (name === linked("model") && known.openState) || state || "not loaded";
    return el("small", { "data-state": shown }, shown);
  }

  // A server that has just started holds no model, and so knows no state.
  async function loadNext(models) {
    const next = models.find(({ name, state }) => !state && Date.now() - (loadedAt.get(name) ?? 0) > RELOAD_MS);
    if (!next || loading) return;
    loading = true;
    await call("GetModel", { model: next.name }).catch(() => {}); // The list will show its trouble.
    loadedAt.set(next.name, Date.now());
    loading = false;
    poll.restart();
  }

  search.addEventListener("input", () => poll.restart());
  return {
    poll,
    update(now) {
      known = now;
      draw();
    },
  };
}

const item = (name, open, badge) => el("li", modelLink(name, { "aria-current": name === open }, el("span", name), badge));
