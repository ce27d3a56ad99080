// Building elements and writing figures. Users' text enters the page only as text nodes.

export const byId = (id) => document.getElementById(id);

/** `el("td.figure", {title: "…"}, "12")`. The attributes are optional; empty children are skipped. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(rest.shift())) node.setAttribute(name, value);
  }
  node.append(...rest.flat().filter(Boolean));
  return node;
}

/** Replace an element's children, keeping the keyboard's place and any text being selected. */
export function fill(parent, ...children) {
  const next = children.flat().filter(Boolean);
  const current = [...parent.childNodes];
  if (next.length === current.length && next.every((node, i) => node.isEqualNode(current[i]))) return;
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...next);
  if (key) {
    const same = [...parent.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);
    (same ?? parent).focus({ preventScroll: true });
  }
}

export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** `bdi` keeps right-to-left text from reordering what is around it. */
export const className = (name) => el("bdi.class-name", name);

export function meter(share) {
  const filled = el("i");
  filled.style.width = `${100 * share}%`;
  return el("span.meter", filled);
}

export function table(headings, rows) {
  const head = el("tr", headings.map((text) => el("th", { scope: "col" }, text)));
  const body = rows.map(([first, ...cells]) =>
    el("tr", el("th", { scope: "row" }, first), cells.map((cell) => el("td", cell))));
  return el("table", el("thead", head), el("tbody", body));
}

export const count = (n) => n.toLocaleString("en-US");
export const counted = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const spaced = (name) => name.replaceAll("_", " ");
export const pValue = (p) => (p < 0.0001 ? "p < 0.0001" : `p = ${Number(p.toPrecision(2))}`);

export function moment(unixMs) {
  const date = new Date(unixMs);
  const today = date.toDateString() === new Date().toDateString();
  return today ? date.toLocaleTimeString() : date.toLocaleString();
}
