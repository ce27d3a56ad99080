// Asking the server, once or again and again. Addresses are relative, so a proxy may add a prefix.

const TOKEN = "hedgerow-token";
const PATIENCE_SECONDS = 60;
const REST_SECONDS = 1; // A reply may ask for a longer rest.

export const signIn = (token) => sessionStorage.setItem(TOKEN, token);
export const signOut = () => sessionStorage.removeItem(TOKEN);
export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const modelPath = (name, panel) => `models/${encodeURIComponent(name)}/${panel}`;

/** One of the page's own routes. Null if nothing has changed. */
export const ask = (path, query = {}, options = {}) => send(`_page/${path}?${new URLSearchParams(query)}`, options);

/** One of the service's RPCs. */
export const call = (method, body) => send(`hedgerow.v1.HedgerowService/${method}`, { body });

/** The reply as JSON. An error has the HTTP `status`, or 0. */
async function send(address, { body, seconds = PATIENCE_SECONDS }) {
  const headers = { "Content-Type": "application/json" };
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(TOKEN)}`;
  const post = body && { method: "POST", body: JSON.stringify(body) };
  let response;
  try {
    response = await fetch(address, { headers, signal: AbortSignal.timeout(1000 * seconds), ...post });
    if (response.ok) return response.status === 204 ? null : await response.json();
  } catch ({ name }) {
    const cause = name === "TimeoutError" ? `has not answered for ${seconds} seconds` : "cannot be reached";
    throw Object.assign(new Error(`the server ${cause}`), { status: 0 });
  }
  const reply = await response.json().catch(() => ({}));
  const message = reply.error ?? `the server answered ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status });
}

/** Keeps one part of the page up to date while it can be seen. */
export class Poll {
  static all = [];
  static paused = false;
  static onTrouble = () => {};
  error = null;
  #request;
  #show;
  #pausable;
  #restSeconds;
  #onScreen = true;
  #seen = "";
  #timer;
  #turn = 0;

  /** `request(seen)` gives a promise of the reply, or nothing while there is nothing to ask. */
  constructor(request, show, { panel, pausable = true, restSeconds = REST_SECONDS } = {}) {
    this.#request = request;
    this.#show = show;
    this.#pausable = pausable;
    this.#restSeconds = restSeconds;
    Poll.all.push(this);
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
    const request = this.#request(this.#seen);
    if (!request) return;
    const [reply, error] = await request.then((value) => [value, null], (caught) => [null, caught]);
    if (turn !== this.#turn) return;
    this.#wait(1000 * (reply?.rest_seconds ?? this.#restSeconds));
    this.error = error;
    if (error || reply) this.#seen = reply?.seen ?? "";
    Poll.onTrouble();
    if (reply) this.#show(reply);
  }

  #wait(ms) {
    this.#timer = setTimeout(() => {
      const wanted = this.error || (this.#onScreen && !(Poll.paused && this.#pausable));
      if (wanted && !document.hidden) this.#run();
      else this.#wait(250);
    }, ms);
  }
}
