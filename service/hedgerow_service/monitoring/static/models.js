// The list of models, with their states.

import { byId, el, fill, setText } from "./dom.js";
import { linked, modelLink } from "./link.js";
import { ask, call, Poll } from "./server.js";

const SEARCH_FROM = 10; // models
const RELOAD_MS = 10_000;

/** `listed` gets the names each time, unless they are the result of a search. */
export function modelsPanel(listed) {
  const search = byId("model-search");
  const poll = new Poll(() => ask("models", { search: search.value }), show);
  const loadedAt = new Map();
  let loading = false;
  let revealed = null;

  function show({ models, more, room }) {
    if (!search.value) listed(models.map(({ name }) => name));
    search.hidden = !search.value && models.length < SEARCH_FROM;
    setText("models-note", more ? "There are more. Search to find them." : models.length ? "" : "None found.");
    const [open] = linked("model").split("@");
    const beyond = more && !search.value && !models.some(({ name }) => name === open);
    fill(byId("models"), beyond && item(open, open), models.map(({ name, ...its }) => item(name, open, its)));
    const current = byId("models").querySelector("[aria-current=true]");
    if (current && revealed !== open) {
      current.scrollIntoView({ block: "nearest", inline: "nearest" });
      revealed = open;
    }
    if (room) loadNext(models);
  }

  // A server that has just started holds no model, and so knows no state.
  async function loadNext(models) {
    const next = models.find(({ name, state }) => !state && Date.now() - (loadedAt.get(name) ?? 0) > RELOAD_MS);
    if (!next || loading) return;
    loading = true;
    await call("GetModel", { model: next.name }).catch(() => {}); // the list will show its trouble
    loadedAt.set(next.name, Date.now());
    loading = false;
    poll.restart();
  }

  search.addEventListener("input", () => poll.restart());
  return poll;
}

function item(name, open, its = null) {
  const tone = its?.trouble ? { "data-trouble": "", title: its.trouble } : { "data-state": its?.state };
  return el("li", modelLink(name, { "aria-current": name === open }, el("span", name), its && el("small", tone, its.state ?? "not loaded")));
}
