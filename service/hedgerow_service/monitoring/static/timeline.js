// What changed a model, newest first: its own rebuilds, and people's updates and versions.

import { markActions } from "./charts.js";
import { byId, className, count, counted, el, fill, joined, moment } from "./dom.js";
import { linked, modelLink } from "./link.js";
import { ruleLine } from "./rules.js";
import { call, Poll } from "./server.js";

const REST_SECONDS = 3;

export function timelinePanel() {
  const list = byId("changes");
  const request = () => linked("model") && call("ListVersions", { model: linked("model").split("@")[0] });
  const poll = new Poll(request, showVersions, { restSeconds: REST_SECONDS });
  let overview = null;
  let actions = [];
  let drawn = null; // what the list holds

  function showVersions(reply) {
    const [model, version] = linked("model").split("@");
    const savedAt = Number(reply.versions.find(({ name }) => name === version)?.unixMs ?? Infinity);
    actions = reply.actions
      .map((action) => ({ ...action, at: Number(action.at.unixMs), learned: Number(action.learned) }))
      .filter(({ at }) => at <= savedAt);
    const links = reply.versions.map(({ name, unixMs, learned, by }) => {
      const title = `saved by ${by} at ${moment(Number(unixMs))}, after ${counted(Number(learned), "object")}`;
      return name === version ? el("b", { title }, name) : modelLink(`${model}@${name}`, { title }, name);
    });
    if (version) links.push(modelLink(model, {}, "the live model"));
    fill(byId("versions"), links.length > 0 && ["Saved versions: ", ...joined(links, " · ")]);
    markActions(actions);
    draw();
  }

  function draw(asked = false) {
    if (!overview) return;
    const { filter, changes, causes } = overview;
    const events = filter === "actions" ? [] : changes;
    const shown = [...(filter === "drift" ? [] : actions.toReversed()), ...events];
    const holds = JSON.stringify(shown);
    const beingRead = list.scrollTop > 0 || list.matches(":hover, :focus-within");
    const held = !asked && beingRead && drawn?.filter === filter;
    byId("newer").hidden = !held || holds === drawn.holds;
    if (held) return;
    drawn = { filter, holds };
    shown.sort((a, b) => b.at - a.at);
    const items = shown.map((one) => (one.kind ? action(one) : change(one, causes)));
    fill(list, items.length ? items : el("li.muted", "None among the events that are kept."));
    list.scrollTop = 0;
  }

  for (const type of ["pointerleave", "scrollend", "blur"]) list.addEventListener(type, () => draw());
  byId("newer").addEventListener("click", () => draw(true));
  return {
    poll,
    reset() {
      [overview, actions, drawn] = [null, [], null];
      fill(byId("versions"));
      markActions([]);
    },
    update({ changes, causes }) {
      overview = { changes, causes, filter: linked("changes") };
      draw();
    },
  };
}

const title = (learned, at, ...what) =>
  el("div.title", el("span", what), el("small", `object ${count(learned)} · ${moment(at)}`));

function action({ kind, text, by, learned, at }) {
  const badge = el("span.badge", { "data-cause": "action" }, kind);
  return el("li", title(learned, at, badge, " ", text), by && el("small", `by ${by}`));
}

function change(event, causes) {
  const { cause, class_name: name } = event;
  const details = [
    causes[cause],
    !event.changed && "rules unchanged",
    `depth ${event.depth}`,
    `${counted(event.rows_touched, "row")} touched`,
    event.rows_dropped && `${count(event.rows_dropped)} set aside`,
    `leaves ${event.leaves_before} → ${event.leaves_after}`,
  ];
  return el("li",
    title(event.learned, event.at, el("span.badge", { "data-cause": cause }, cause), " ", className(name)),
    el("dl.around", ["before", "after"].map((when) => [el("dt", when), ruleLine(event[when], name)])),
    el("small", details.filter(Boolean).join(" · ")));
}
