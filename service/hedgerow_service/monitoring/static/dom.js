// Building elements and writing figures. Users' text enters the page only as text nodes.

const RIGHT_TO_LEFT = "[\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc\\u{10800}-\\u{10fff}\\u{1e800}-\\u{1efff}]";
const RIGHT_TO_LEFT_PHRASE = new RegExp(`(${RIGHT_TO_LEFT}(?:[ _\\-\\d.,:;!?/&–—\\u200c\\u200d]*${RIGHT_TO_LEFT})*)`, "u");
const DIRECTION_MARKS = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const OVERRIDES = /[\u202d\u202e\u2066-\u2069]/g; // These could spell a text backwards, or end its isolation.

export const byId = (id) => document.getElementById(id);

/** `el("td.figure", {title: "…"}, "12")`. The attributes are optional; empty children are skipped. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(rest.shift())) node.setAttribute(name, value);
  }
  node.append(...nodes(rest));
  return node;
}

const nodes = (children) =>
  children.flat(2).filter(Boolean).flatMap((child) => (typeof child === "string" ? isolated(child) : child));

const spellOut = (text, marks) => text.replace(marks, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** One text of a user's, in its own direction from end to end. */
export const prose = (text) => Object.assign(document.createElement("bdi"), { textContent: spellOut(text, OVERRIDES) });

/** Text in which no name can reorder what is around it, as right-to-left names otherwise do. */
function isolated(text) {
  return spellOut(text, DIRECTION_MARKS).split(RIGHT_TO_LEFT_PHRASE).flatMap((part, i) => {
    if (i % 2) return prose(part);
    return part ? new Text(part) : [];
  });
}

/** Replace an element's children, keeping the keyboard's place, open details and text being selected. */
export function fill(parent, ...children) {
  const next = nodes(children);
  const unfolded = [...parent.querySelectorAll("details[open] > [data-key]")].map(({ dataset }) => dataset.key);
  for (const summary of next.flatMap((node) => [...(node.querySelectorAll?.("summary") ?? [])])) {
    if (unfolded.includes(summary.dataset.key)) summary.parentNode.open = true;
  }
  const current = [...parent.childNodes];
  if (next.length === current.length && next.every((node, i) => node.isEqualNode(current[i]))) return;
  const focused = document.activeElement;
  const hadFocus = focused !== parent && parent.contains(focused);
  parent.replaceChildren(...next);
  if (!hadFocus) return;
  const same = [...parent.querySelectorAll("[data-key]:not(:disabled)")].find((node) => node.dataset.key === focused.dataset.key);
  if (!same && parent.tabIndex < 0) parent.tabIndex = -1; // Without the attribute it could not take the focus.
  (same ?? parent).focus({ preventScroll: true });
}

export const setText = (id, text) => fill(byId(id), text);

/** Offer `[value, text]` pairs in a `select`, and choose one. */
export function offer(select, choices, chosen) {
  fill(select, choices.map(([value, text]) => Object.assign(el("option", { value }), { text })));
  select.value = chosen;
}

/** A class named "3" would read as a count. */
export const classText = (name) => (/^[-+]?[\d.,]+$/.test(name) ? `class ${name}` : name);
export const className = (name) => el("span.class-name", prose(classText(name)));
export const joined = (parts, between = ", ") => parts.flatMap((part, i) => (i ? [between, part] : [part]));
export const classNames = (names) => (names.length ? joined(names.map(className)) : ["no class"]);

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
