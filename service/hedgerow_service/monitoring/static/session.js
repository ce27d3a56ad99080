// Who is signed in, and whether the server still answers.

import { byId, setText } from "./dom.js";
import { linked, modelAddress } from "./link.js";
import { ask, hasToken, Poll, signIn, signOut } from "./server.js";

const SILENCE_SECONDS = 4;
const EVERY_ADDRESS = /^(0\.0\.0\.0|\[::\])(?=:)/;

let session = null;

export const mayLabel = () => ["write", "admin"].includes(session?.role) && !linked("model").includes("@");

/** The command that teaches a model on this server. */
export function learnCommand(model) {
  const address = session.grpc_address.replace(EVERY_ADDRESS, location.hostname);
  const flags = [`--server ${address}`, session.tls && "--tls", !session.open && "--token-file FILE"];
  return [`hedgerow learn ${model} FILE --target COLUMN`, ...flags.filter(Boolean)].join(" ");
}

/** It goes on while the page is paused. `begin` is called after the first reply for each token. */
export function sessionPoll(begin) {
  const poll = new Poll(() => ask("session", {}, { seconds: SILENCE_SECONDS }), show, { pausable: false });

  function show(reply) {
    const first = !session;
    session = reply;
    byId("account").hidden = session.open;
    setText("role", session.role === "admin" ? "administer" : session.role);
    setText("first-command", learnCommand("MODEL"));
    if (first) begin();
  }

  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    signIn(event.target.token.value.trim());
    event.target.reset();
    session = null;
    poll.restart();
  });
  byId("sign-out").addEventListener("click", () => {
    signOut();
    // Neither the address nor the reloaded page keeps anything that the token could read.
    history.replaceState(null, "", modelAddress(""));
    location.reload();
  });
  return poll;
}

export function showLock(locked) {
  const form = byId("sign-in");
  const opening = locked && form.hidden;
  form.hidden = !locked;
  if (opening) form.token.focus();
  if (locked) byId("account").hidden = true;
  setText("sign-in-error", locked && hasToken() ? "The server did not accept that token." : "");
}
