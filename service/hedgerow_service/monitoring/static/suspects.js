// Labels that are probably wrong, each to be confirmed or corrected.

import { byId, className, classNames, classText, counted, el, fill, offer, prose, setText } from "./dom.js";
import { linked } from "./link.js";
import { ask, call, modelPath } from "./server.js";
import { mayLabel } from "./session.js";

const SEARCH_SECONDS = 600;
const CONFIRMED_KEPT = 900;

// A confirmed label changes nothing in the model, so only this browser knows of it.
const storageKey = () => `hedgerow-confirmed ${location.pathname} ${linked("model")}`;
const confirmed = () => JSON.parse(localStorage.getItem(storageKey()) ?? "[]");

/** The search is costly, so it runs only when asked. `learned` is called after each correction. */
export function suspectsPanel(learned) {
  let turn = 0;

  async function search() {
    reset();
    const mine = turn;
    byId("find-suspects").disabled = true;
    setText("suspects-note", "Learning the window again, five times over…");
    const options = { body: { confirmed: confirmed() }, seconds: SEARCH_SECONDS };
    const reply = await ask(modelPath(linked("model"), "suspects"), {}, options).catch((error) => ({ error }));
    if (mine !== turn) return;
    reset();
    if (reply.error) return setText("suspects-error", `No search was made: ${reply.error.message}.`);
    setText("suspects-note", [
      reply.suspects.length ? `${counted(reply.suspects.length, "suspect")}, the likeliest first.` : "No label looks wrong.",
      reply.confirmed > 0 && ` ${counted(reply.confirmed, "label")} confirmed in this browser left out.`,
      !mayLabel() && " Correcting needs the write role and the live model.",
    ]);
    fill(byId("suspect-list"), reply.suspects.map((suspect) => item(suspect, reply)));
  }

  function item({ id, label, likely, score, classes, values }, model) {
    const [moves, trouble] = [el("div.row", { tabindex: -1 }), el("p.error", { role: "alert" })];
    const button = (pressed, ...text) => Object.assign(el("button", { type: "button" }, ...text), { onclick: pressed });
    const settle = (...text) => fill(moves, el("span", { role: "status" }, ...text));

    function confirm() {
      localStorage.setItem(storageKey(), JSON.stringify([...confirmed(), [id, label, likely]].slice(-CONFIRMED_KEPT)));
      settle("Confirmed as ", classNames(classes), ".");
    }

    async function correct(to) {
      const reply = await call("Label", { model: linked("model"), labels: [{ id, classes: to }] }).catch((error) => ({ error }));
      const cause = reply.error?.message ?? reply.acknowledgement.rejections[0]?.cause;
      fill(trouble, cause && `The correction is not confirmed: ${cause}. Sending it again is safe.`);
      if (cause) return;
      settle("Corrected to ", classNames(to), ".");
      learned();
    }

    const proposed = [...classes.filter((name) => name !== label), likely].filter(Boolean);
    const other = el("select", { "aria-label": `Another class for ${id}` });
    const others = model.classes.filter((name) => name !== label && name !== likely);
    offer(other, [["", "Another class"], ...others.map((name) => [name, classText(name)])], "");
    const correction = button(() => correct(other.value ? [other.value] : proposed));
    other.oninput = () => fill(correction, "Correct to ", classNames(other.value ? [other.value] : proposed));
    other.oninput();
    fill(moves, button(confirm, "Confirm the label"), mayLabel() && [correction, !model.multilabel && others.length > 0 && other]);
    const doubt = likely ? ["probably ", label ? "" : "also ", className(likely)] : ["probably not ", className(label)];
    return el("li",
      el("h3", id, el("small", `score ${score.toFixed(2)}`)),
      el("p.headline", "Labelled ", classNames(classes), ", but ", doubt),
      el("dl.around", { tabindex: 0, "aria-label": `Values of ${id}` },
        values.map(([name, value]) => [el("dt", { title: name }, name), el("dd", prose(value))])),
      moves, trouble);
  }

  function reset() {
    turn += 1;
    byId("find-suspects").disabled = false;
    for (const id of ["suspects-note", "suspects-error", "suspect-list"]) fill(byId(id));
  }

  byId("find-suspects").addEventListener("click", search);
  return { reset };
}
