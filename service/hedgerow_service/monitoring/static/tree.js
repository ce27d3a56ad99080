// A tree, drawn from left to right. Small branches are folded, and open at a click.

import { byId, className, count, counted, el, fill, meter, offer } from "./dom.js";
import { bind, link, linked } from "./link.js";
import { ask, modelPath, Poll } from "./server.js";

export function treePanel() {
  const request = (seen) =>
    linked("model") && ask(modelPath(linked("model"), "tree"), { class: linked("tree"), path: linked("path"), seen });
  const poll = new Poll(request, show, { panel: byId("trees") });

  function go(changes) {
    link(changes);
    poll.restart().then(() => byId("tree").scrollTo(0, 0));
  }

  bind("tree", () => go({ path: "" }));
  byId("trees").addEventListener("click", ({ target }) => {
    const pressed = target.closest("button");
    if (!pressed) return;
    byId("tree").focus({ preventScroll: true });
    go({ path: pressed.value });
  });
  return {
    poll,
    reset() {
      for (const id of ["trail", "tree"]) fill(byId(id));
    },
    update({ classes }) {
      if (linked("tree") && !classes.some(({ name }) => name === linked("tree"))) go({ tree: "", path: "" });
      const choices = classes.map(({ name }) => [name, `Class: ${name}`]);
      offer(byId("tree-choice"), [["", "Concept tree: all classes"], ...choices], linked("tree"));
    },
  };
}

function show({ trail, root }) {
  const path = linked("path").split(".").slice(0, trail.length);
  const steps = ["root", ...trail].map((text, depth) => button(path.slice(0, depth), text));
  fill(byId("trail"), trail.length > 0 && steps);
  fill(byId("tree"), el("ul.tree", branch(root, path)));
}

const button = (path, text) =>
  el("button.link", { type: "button", value: path.join("."), "data-key": JSON.stringify(path) }, text);

function branch({ branch: condition, label, rows, members, children, hidden_leaves: hidden }, path) {
  const isLeaf = !children.length && !hidden;
  const holds = !linked("tree") || 2 * members > rows;
  const box = el(isLeaf ? `div.node.${holds ? "holds" : "fails"}` : "div.node",
    el("code", condition || "all objects"),
    isLeaf && el("span.verdict", !holds && "not ", className(linked("tree") || label)),
    members != null
      ? el("small", `${count(members)} of ${count(rows)}`, meter(rows && members / rows))
      : el("small", counted(rows, "object")),
    hidden > 0 && button(path, `${counted(hidden, "leaf", "leaves")} ›`));
  return el("li", box, children.length > 0 && el("ul", children.map((child, i) => branch(child, [...path, i]))));
}
