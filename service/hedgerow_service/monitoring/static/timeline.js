// What changed a model, newest first: its own rebuilds, and people's updates and versions.

import { markActions } from "./charts.js";
import { byId, className, count, counted, el, fill, joined, moment } from "./dom.js";
import { linked, modelLink } from "./link.js";
import { ruleLine } from "./rules.js";
import { call, Poll } from "./server.js";

const REST_SECONDS = 3;

/** `refresh` asks for the overview again, which brings as many pages of changes as `pages` says. */
export function timelinePanel(refresh) {
  const list = byId("changes");
  const request = () => linked("model") && call("ListVersions", { model: linked("model").split("@")[0] });
  const poll = new Poll(request, showVersions, { restSeconds: REST_SECONDS });
  let overview = null;
  let actions = [];
  let drawn = null; // This describes what the list holds.
  let pages = 1;

  function showVersions(reply) {
    const [model, version] = linked("model").split("@");
    const savedAt = Number(reply.versions.find(({ name }) => name === version)?.unixMs ?? Infinity);
    actions = withUndone(reply.actions
      .map((action) => ({ ...action, at: Number(action.at.unixMs), learned: Number(action.learned) }))
      .filter(({ at }) => at <= savedAt));
    const links = reply.versions.map(({ name, unixMs, learned, by }) => {
      const title = `saved by ${by} at ${moment(Number(unixMs))}, after ${counted(Number(learned), "object")}`;
      return name === version ? el("b", { title }, name) : modelLink(`${model}@${name}`, { title }, name);
    });
    if (version) links.push(modelLink(model, {}, "the live model"));
    fill(byId("versions"), links.length > 0 && ["Saved versions: ", ...joined(links, " · ")]);
    markActions(actions.filter(({ undone }) => !undone));
    draw();
  }

  function draw(asked = false) {
    if (!overview) return;
    const { filter, changes, causes, page } = overview;
    const events = filter === "actions" ? [] : changes;
    const shown = [...(filter === "drift" ? [] : actions.toReversed()), ...events];
    const holds = JSON.stringify(shown);
    const beingRead = list.scrollTop > 0 || list.matches(":hover, :focus-within");
    const lengthened = drawn?.filter === filter && page > drawn.page;
    const held = !asked && !lengthened && beingRead && drawn?.filter === filter;
    byId("newer").hidden = !held || holds === drawn.holds;
    if (held) return;
    drawn = { filter, holds, page };
    shown.sort((a, b) => b.at - a.at);
    const items = shown.map((one) => (one.kind ? action(one) : change(one, causes)));
    const place = lengthened ? list.scrollTop : 0;
    fill(list, items.length ? items : el("li.muted", "None among the events that are kept."));
    list.scrollTop = place;
    fill(byId("older"), filter !== "actions" && olderNote(overview));
  }

  for (const type of ["pointerleave", "scrollend", "blur"]) list.addEventListener(type, () => draw());
  byId("newer").addEventListener("click", () => {
    draw(true);
    byId("timeline").querySelector("input:checked").focus(); // The button has just been hidden.
  });
  byId("older").addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    pages *= 2;
    refresh();
  });
  return {
    poll,
    pages: () => pages,
    reset() {
      [overview, actions, drawn, pages] = [null, [], null, 1];
      fill(byId("versions"));
      markActions([]);
    },
    update(reply) {
      overview = { ...reply, filter: linked("changes") };
      draw();
    },
  };
}

/** An action is `undone` if it lies between a rollback and the version that it restored, or before an import. */
function withUndone(actions) {
  const marked = actions.map((one) => ({ ...one, undone: true }));
  let place = marked.length - 1;
  while (place >= 0) {
    const { kind, text } = Object.assign(marked[place], { undone: false });
    if (kind === "import") break;
    place = kind === "rollback" ? lastActionIn(text.match(/^to ([^\s;]+)/)[1], actions.slice(0, place)) : place - 1;
  }
  return marked;
}

/** The place of the last action that a version holds. An automatic version is from just before the action that names it. */
function lastActionIn(version, actions) {
  const place = actions.findLastIndex(({ kind, text }) => (kind === "save" ? text === version : text.endsWith(`saved as ${version}`)));
  return actions[place]?.kind === "save" ? place : place - 1;
}

function olderNote({ changes, changes_kept: kept, changes_total: total, filter }) {
  if (changes.length >= total) return [];
  const more = el("button.link", { type: "button", "data-key": "older" }, "Show older");
  const what = filter === "drift" ? "drift alarms" : "rebuilds and alarms";
  return [`The latest ${count(changes.length)} of ${count(total)} ${what}. `, changes.length < kept ? more : "Older ones are not kept."];
}

const title = (learned, at, ...what) =>
  el("div.title", el("span", what), el("small", `object ${count(learned)} · ${moment(at)}`));

function action({ kind, text, by, learned, at, undone }) {
  const badge = el("span.badge", { "data-cause": "action" }, kind);
  const lapsed = undone && ["update", "rollback"].includes(kind) && el("small", " (since undone)");
  return el("li", title(learned, at, badge, " ", text, lapsed), by && el("small", `by ${by}`));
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
