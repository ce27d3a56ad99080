// A tree, drawn from left to right. Small branches are folded, and open at a click.

import { byId, count, counted, el, fill, meter } from "./dom.js";
import { modelPath, Poll } from "./server.js";

export function treePanel(currentModel) {
  const choice = byId("tree-choice");
  let path = [];
  const request = () =>
    currentModel() && [modelPath(currentModel(), "tree"), { class: choice.value, path: path.join(".") }];
  const poll = new Poll(request, show, byId("trees"));

  function show({ trail, root }) {
    path = path.slice(0, trail.length);
    const steps = ["root", ...trail].map((text, depth) => link(path.slice(0, depth), text));
    fill(byId("trail"), trail.length > 0 && steps);
    fill(byId("tree"), el("ul.tree", branch(root, path)));
  }

  function go(to) {
    path = to;
    poll.restart();
  }

  function setClasses(names) {
    const values = ["", ...names];
    if (JSON.stringify(values) === JSON.stringify([...choice.options].map(({ value }) => value))) return;
    const chosen = choice.value;
    fill(choice, values.map((value) => el("option", { value }, value ? `Class: ${value}` : "Concept tree: all classes")));
    if (values.includes(chosen)) choice.value = chosen;
    else go([]);
  }

  choice.addEventListener("change", () => go([]));
  byId("trees").addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    byId("tree").focus({ preventScroll: true });
    go(JSON.parse(target.dataset.key));
  });
  const reset = () => {
    path = [];
    for (const id of ["tree-choice", "trail", "tree"]) fill(byId(id));
  };
  return { poll, reset, setClasses };
}

const link = (path, text) => el("button.link", { type: "button", "data-key": JSON.stringify(path) }, text);

function branch({ branch: condition, label, rows, members, children, hidden_leaves: hidden }, path) {
  const isLeaf = !children.length && !hidden;
  const holds = members == null || 2 * members > rows;
  const box = el(isLeaf ? `div.node.${holds ? "holds" : "fails"}` : "div.node",
    el("code", condition || "all objects"),
    isLeaf && el("bdi.verdict", label),
    members == null
      ? el("small", counted(rows, "object"))
      : el("small", `${count(members)} of ${count(rows)}`, meter(rows && members / rows)),
    hidden > 0 && link(path, `${counted(hidden, "leaf", "leaves")} ›`));
  return el("li", box, children.length > 0 && el("ul", children.map((child, i) => branch(child, [...path, i]))));
}
