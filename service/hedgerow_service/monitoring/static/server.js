// Asking the server, once or again and again.

const TOKEN = "hedgerow-token";
const TIMEOUT_MS = 60_000;
const REST_SECONDS = 1; // unless the server says otherwise

export const signIn = (token) => sessionStorage.setItem(TOKEN, token);
export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const modelPath = (name, panel) => `models/${encodeURIComponent(name)}/${panel}`;

/** The reply as JSON, or null if nothing has changed. An error has the HTTP `status`, or 0. */
export async function ask(path, query = {}, body = undefined) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const post = body && { method: "POST", body: JSON.stringify(body) };
  let response;
  try {
    const options = { headers, signal: AbortSignal.timeout(TIMEOUT_MS), ...post };
    response = await fetch(`_page/${path}?${new URLSearchParams(query)}`, options);
  } catch {
    throw Object.assign(new Error("the server cannot be reached"), { status: 0 });
  }
  if (response.ok) return response.status === 204 ? null : response.json();
  const reply = await response.json().catch(() => ({}));
  const message = reply.error ?? `the server answered ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** Keeps one part of the page up to date while it can be seen. */
export class Poll {
  static paused = false;
  static onTrouble = () => {};
  error = null;
  #request;
  #show;
  #onScreen = true;
  #seen = "";
  #timer;
  #turn = 0;

  /** `request` gives `[path, query]`, or nothing while there is nothing to ask. */
  constructor(request, show, panel = null) {
    this.#request = request;
    this.#show = show;
    if (panel) {
      const observer = new IntersectionObserver((entries) => {
        this.#onScreen = entries.at(-1).isIntersecting;
      });
      observer.observe(panel);
    }
  }

  /** Ask at once, even when paused. A reply to an earlier question is dropped. */
  restart() {
    this.#seen = "";
    this.error = null;
    return this.#run();
  }

  async #run() {
    clearTimeout(this.#timer);
    const turn = ++this.#turn;
    const request = this.#request();
    if (!request) return;
    let reply = null;
    let error = null;
    try {
      reply = await ask(request[0], { ...request[1], seen: this.#seen });
    } catch (caught) {
      error = caught;
    }
    if (turn !== this.#turn) return;
    this.#wait(1000 * (reply?.rest_seconds ?? REST_SECONDS));
    this.error = error;
    if (error || reply) this.#seen = reply?.seen ?? "";
    Poll.onTrouble();
    if (reply) this.#show(reply);
  }

  #wait(ms) {
    this.#timer = setTimeout(() => {
      if (Poll.paused || document.hidden || !(this.#onScreen || this.error)) this.#wait(250);
      else this.#run();
    }, ms);
  }
}
