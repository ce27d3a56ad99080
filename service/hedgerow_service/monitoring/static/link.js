// The view's state, which lives in the address so that a link or a reload shows the same thing.

import { el } from "./dom.js";

const SHARED = ["view", "axis", "span", "changes"]; // These hold from one model to the next.
const state = () => new URLSearchParams(location.hash.slice(1));
const address = (pairs) => `#${new URLSearchParams(pairs.filter(([, value]) => value))}`;
const controls = (key) => document.querySelectorAll(`[name=${key}]`);
const bound = [];

/** Empty for the default. */
export const linked = (key) => state().get(key) ?? "";

export function link(changes) {
  history.replaceState(null, "", address(Object.entries({ ...Object.fromEntries(state()), ...changes })));
  for (const anchor of document.querySelectorAll("a[data-model]")) anchor.setAttribute("href", modelAddress(anchor.dataset.model));
}

export const modelAddress = (model) => address([["model", model], ...SHARED.map((key) => [key, linked(key)])]);

export function modelLink(model, attributes, ...children) {
  return el("a", { href: modelAddress(model), "data-model": model, "data-key": model, ...attributes }, ...children);
}

/** Keep the controls named `key` in the address. A change also clears the keys in `dependent`. */
export function bind(key, changed, dependent = []) {
  bound.push(key);
  for (const control of controls(key)) {
    control.addEventListener("input", () => {
      link({ [key]: control.value, ...Object.fromEntries(dependent.map((other) => [other, ""])) });
      changed();
    });
  }
}

export function setControls() {
  for (const key of bound) {
    for (const control of controls(key)) {
      if (control.type === "radio") control.checked = control.value === linked(key);
      else control.value = linked(key);
    }
  }
}
