// The web board. Outside text reaches the page only as text nodes, through `h`.

/**
 * The API's shapes, as far as the board reads them. Amounts are decimal strings.
 * @typedef {string | null | undefined} Maybe
 * @typedef {{mint?: Maybe, name?: Maybe, image_url?: Maybe, grader?: Maybe, grade?: Maybe, price_usdc?: Maybe,
 *   insured_value_usdc?: Maybe, price_to_insured_pct?: Maybe, bid_usdc?: Maybe, listed_at?: Maybe, url?: Maybe}} Listing
 * @typedef {{value_usdc: Maybe}} Side
 * @typedef {{id: string, type: string, created_at: string, data: Listing & {rule: string, priority: string,
 *   profit_usdc?: string, previous_price_usdc?: Maybe, sale_price_usdc?: string, reason?: string, message?: string,
 *   trade?: Trade, proposal?: {from: Maybe, get: Side, give: Side}}}} Alert
 * @typedef {{alerts: Alert[], next: number | null, gone: Record<string, string>, claims: Record<string, string>}} AlertPage
 * @typedef {{operation: string, mint: string, price_usdc: string}} Intent
 * @typedef {{id: string, state: string, detail: Maybe, intent: Intent, then: Intent | null, name: Maybe, rule: Maybe,
 *   origin: string, approved: boolean, insured_value_usdc: Maybe, created_at: string, expires_at: string,
 *   moved_usdc: Maybe}} Trade
 * @typedef {{mint: string, name: Maybe, cost_usdc: string, insured_value_usdc: Maybe, bought_at: string}} Position
 * @typedef {{positions: Position[], spent_usdc: string, received_usdc: string, profit_usdc: string, lamports: number}} Totals
 * @typedef {{trades: Trade[], next: number | null, real: Totals, paper: Totals}} Ledger
 * @typedef {{mode: string, halt: {reason: string, at: string} | null, unread_events: number | null,
 *   sources: Record<string, {state: string, since: string, last_success: Maybe, cause: Maybe}>,
 *   channels: {id: string, failure: Maybe, waiting: number}[]}} Status
 * @typedef {{at: string, price_usdc: string}} Point
 * @typedef {{bidder: string, price_usdc: string, net_usdc: Maybe, funded: boolean, escrow_usdc: string,
 *   escrow_other_bids_usdc: Maybe, expires_at: Maybe}} Bid
 * @typedef {{rule: string, matches: boolean, reason: Maybe,
 *   findings: {key: string, holds: boolean, wanted: unknown, found: unknown}[]}} Verdict
 * @typedef {{mint: string, url: string, insured_value_usdc: Maybe, bids: Bid[], prices: Point[], sales: Point[],
 *   comparables: (Point & {mint: string})[], rules: Verdict[],
 *   ask: {seller: Maybe, price_usdc: Maybe, listed_at: string, source: string} | null,
 *   card: {name?: string, set?: string, franchise?: string, grader?: string, grade?: string, image?: string,
 *     checked_at?: string, comps?: {median_usdc: Maybe, count: number}}}} CardPage
 * @typedef {{id: string, on: string, hits_24h: number, definition: Record<string, unknown>}} Rule
 * @typedef {{rule: string, alerts: number, median_life_seconds: number | null, caught: number, bought: number,
 *   paper_profit_usdc: string}} Tally
 * @typedef {{id: string, rule?: string, card?: string, seller?: string, until: string, by: string}} Silence
 *
 * @typedef {Node | string | number | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes
 * A view's `refresh` reads from the API, and its `draw` shows what the whole board shares.
 * @typedef {{title: string, nodes: Child[], refresh?: () => Promise<void>, draw?: () => void}} View
 */

const REFRESH_MS = 3000;
const REQUEST_MS = 10_000;
const BACKTEST_MS = 600_000;
/** The server sends a keep-alive every 15 seconds. */
const STREAM_SILENCE_MS = 40_000;
const ALERT_PAGE = 200;
const MOST_PAGES = 5;
const PAGE = 48;
const NONE = "–";
const FIRST_DRAFT = '[[rule]]\nid = "my-draft"\nmax_price_to_insured_pct = 85\nmin_insured_usdc = 50\nmin_grade = 9\n';

const shared = {
  /** @type {Map<string, Alert>} */ alerts: new Map(),
  /** @type {Set<string>} What the stream has brought since the last read of the alerts began. */ streamed: new Set(),
  /** @type {Record<string, string>} */ gone: {},
  /** @type {Record<string, string>} */ claims: {},
  /** @type {Status | undefined} */ status: undefined,
  /** @type {Ledger | undefined} */ ledger: undefined,
  /** @type {"connecting" | "live" | "lost"} */ stream: "connecting",
  /** Why the last read of the status failed. */ outage: "",
  /** Why the last read of the view failed. */ problem: "",
  /** The person declined to give a token, so only their own actions ask again. */ locked: false,
};

// Elements

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes | string} attributes A string is the class. @param {Child[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
function h(tag, attributes = {}, ...children) {
  const all = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  return build(document.createElement(tag), all, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} element @param {Child[]} children */
function fill(element, children) {
  element.replaceChildren();
  build(element, {}, children);
}

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {WeakMap<Element, string>} What each element was drawn from. */
const drawnFrom = new WeakMap();

/** Runs a redraw, then gives the focus back to the control that had it, or to its successor. @param {() => void} redraw */
function keepingFocus(redraw) {
  const before = document.activeElement;
  const key = before?.closest("[data-key]")?.getAttribute("data-key");
  redraw();
  if (!(before instanceof HTMLElement) || before === document.activeElement) return;
  const scope = key ? document.querySelector(`[data-key="${CSS.escape(key)}"]`) : find("main");
  const peers = /** @type {HTMLElement[]} */ ([...(scope?.querySelectorAll(before.localName) ?? [])]);
  const twin = before.isConnected ? before : peers.find((peer) => peer.textContent === before.textContent);
  (twin ?? scope?.querySelector("a") ?? find("main")).focus({ preventScroll: true });
}

/**
 * Redraws an element only if its facts have changed, so that a refresh spoils no click or selection.
 * @param {Element} element @param {unknown} facts @param {() => Child[]} draw
 */
function show(element, facts, draw) {
  const signature = JSON.stringify([facts]);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  keepingFocus(() => fill(element, draw()));
}

/**
 * Like `show`, for each item of a list.
 * @template T
 * @param {Element} list @param {T[]} items @param {(item: T) => string} keyOf @param {(item: T) => HTMLElement} draw
 */
function showEach(list, items, keyOf, draw) {
  const old = new Map([...list.children].map((child) => [child.getAttribute("data-key"), child]));
  const wanted = items.map((item) => {
    const [key, signature] = [keyOf(item), JSON.stringify(item)];
    const kept = old.get(key);
    if (kept && drawnFrom.get(kept) === signature) return kept;
    const made = build(draw(item), { "data-key": key }, []);
    made.classList.toggle("fresh", !kept && shared.streamed.has(key));
    drawnFrom.set(made, signature);
    return made;
  });
  keepingFocus(() => {
    const staying = new Set(wanted);
    for (const child of old.values()) if (!staying.has(child)) child.remove();
    wanted.forEach((child, at) => list.children[at] === child || list.insertBefore(child, list.children[at] ?? null));
  });
}

// Words and numbers

const DOLLARS = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {Maybe | number} amount */
const money = (amount) => (amount === null || amount === undefined ? NONE : DOLLARS.format(Number(amount)));
/** @param {Maybe} address */
const short = (address) => (address ? `${address.slice(0, 4)}…${address.slice(-4)}` : NONE);
/** @param {string} name */
const words = (name) => name.replace(/[._]/g, " ");
/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {unknown} value */
const plain = (value) =>
  typeof value === "string" ? value : value === null || value === undefined ? "unknown" : JSON.stringify(value);
/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));
/** @param {Maybe} url */
const httpsOnly = (url) => (url?.startsWith("https://") ? url : undefined);
/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {number} seconds */
function span(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** @param {string} at */
function relative(at) {
  const seconds = (Date.now() - Date.parse(at)) / 1000;
  return seconds > -1 ? `${span(Math.max(seconds, 0))} ago` : `in ${span(-seconds)}`;
}

// Parts

/** A time that keeps itself current. @param {Maybe} at */
const when = (at) => (at ? h("time", { datetime: at, title: new Date(at).toLocaleString() }, relative(at)) : NONE);
/** @param {Child} text @param {string} tone */
const tag = (text, tone = "") => h("span", `tag ${tone}`, text);
/** @param {Child[]} text */
const note = (...text) => h("p", "note", ...text);
/** @param {string} title @param {Child[]} children */
const panel = (title, ...children) => h("section", "panel", h("h2", {}, title), ...children);
/** @param {string} label @param {HTMLElement} control @param {string} kind */
const field = (label, control, kind = "") => h("label", `field ${kind}`, h("span", {}, label), control);
/** @param {string} label @param {Child} value @param {Child[]} remark */
const figure = (label, value, ...remark) =>
  h("div", {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, ...remark)));
/** @param {string} mint @param {Maybe} name */
const cardLink = (mint, name) => h("a", { href: `#/card/${encodeURIComponent(mint)}` }, name ?? short(mint));
/** @param {Maybe} address */
const wallet = (address) => h("code", { title: address ?? undefined }, short(address));
/** @param {Record<string, string>} options Labels by value. */
const select = (options) =>
  h("select", {}, ...Object.entries(options).map(([value, label]) => h("option", { value }, label)));
const numberInput = () =>
  h("input", { type: "number", min: 0, step: "0.01", inputmode: "decimal", placeholder: "any" });

/** @param {Maybe} url @param {string} label */
function marketLink(url, label) {
  return (
    httpsOnly(url) &&
    h("a", { class: "button", href: httpsOnly(url), target: "_blank", rel: "noopener noreferrer" }, label)
  );
}

/** On a phone each row becomes a block of labelled cells. @param {string[]} heads @param {Child[][]} rows @param {string} empty */
function table(heads, rows, empty) {
  if (!rows.length) return note(empty);
  const head = h("tr", {}, ...heads.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, at) => h("td", { "data-label": heads[at] }, cell))));
  return h("table", heads.length > 3 ? "stacks" : "", h("thead", {}, head), h("tbody", {}, ...body));
}

/** The card's front, over a drawn slab that stays if there is no picture. @param {Listing} card */
function picture({ image_url, grader, grade }) {
  const src = httpsOnly(image_url);
  const image = h("img", {
    alt: "",
    loading: "lazy",
    referrerpolicy: "no-referrer",
    onerror: () => void image.remove(),
  });
  if (src) image.src = src;
  const number = grade?.match(/\b\d+(\.\d)?\b/)?.[0];
  return h("div", { class: "slab", "aria-hidden": "true" }, h("b", {}, grader), h("i", {}, number), src && image);
}

/** @param {Maybe | number} percent The price as a share of the insured value. */
function discount(percent) {
  if (percent === null || percent === undefined) return undefined;
  const under = Math.round(100 - Number(percent));
  return under > 0 ? tag(`${under}% under`, "good") : tag(under ? `${-under}% over` : "at value");
}

/** @param {Listing} card @param {Maybe} at @param {{tags?: Child[], text?: Child, actions?: Child[], title?: string}} more */
function tile(card, at, { tags = [], text, actions = [], title } = {}) {
  const facts = [
    card.insured_value_usdc && `Insured ${money(card.insured_value_usdc)}`,
    card.bid_usdc && `Funded bid ${money(card.bid_usdc)}`,
  ];
  const body = h(
    "div",
    "body",
    h("h2", {}, card.mint ? cardLink(card.mint, card.name) : title),
    card.price_usdc && h("p", "price", h("strong", {}, money(card.price_usdc)), discount(card.price_to_insured_pct)),
    h("p", "facts", ...facts.map((fact) => fact && h("span", {}, fact))),
    text && note(text),
    h("p", "tags", ...tags),
    h("div", "foot", h("span", "note", when(at)), ...actions, marketLink(card.url, "Market ↗")),
  );
  return h("li", "tile", card.mint && picture(card), body);
}

/** @param {Listing} listing */
const listingTile = (listing) => tile(listing, listing.listed_at);

let toastTimer = 0;

/** @param {string} text @param {string} tone */
function toast(text, tone = "") {
  find("#toast").replaceChildren(h("p", tone, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => find("#toast").replaceChildren(), tone ? 10_000 : 4000);
}

/**
 * A button that ignores clicks while its work runs, and reports how it went.
 * @param {string} label @param {() => Promise<string | void>} work @param {string} kind
 */
function action(label, work, kind = "") {
  const onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    try {
      const outcome = await work();
      if (outcome) toast(outcome);
    } catch (error) {
      toast(messageOf(error), "bad");
    }
    await refresh();
    button.ariaBusy = null;
  };
  const button = h("button", { type: "button", class: kind, onclick }, label);
  return button;
}

/**
 * Resolves to what was typed, or to undefined if the person backs out.
 * @param {string} title @param {string} text @param {string} verb @param {{label: string} & Attributes} [wanted]
 * @returns {Promise<string | undefined>}
 */
function ask(title, text, verb, wanted) {
  const input = h("input", { required: true, autofocus: true, ...wanted, label: undefined });
  const cancel = h("button", { type: "button", onclick: () => void dialog.close() }, "Cancel");
  const buttons = h("div", "controls", cancel, h("button", { class: "primary", value: "yes" }, verb));
  const form = h(
    "form",
    { method: "dialog" },
    h("h2", {}, title),
    note(text),
    wanted && field(wanted.label, input),
    buttons,
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? input.value.trim() : undefined);
    });
  });
}

// The API

/** @type {Promise<boolean> | undefined} Requests that are refused together share one question. */
let tokenQuestion;

/** @param {string} why */
function askForToken(why) {
  const wanted = { label: "Token", type: "password", autocomplete: "off", pattern: "[ -~]+" };
  tokenQuestion ??= ask("A token is needed", why, "Use token", wanted).then((token) => {
    tokenQuestion = undefined;
    if (token) sessionStorage.setItem("token", token);
    if (token) shared.locked = false;
    return Boolean(token);
  });
  return tokenQuestion;
}

/** @returns {Record<string, string>} */
function credentials() {
  const token = sessionStorage.getItem("token");
  return token ? { authorization: `Bearer ${token}` } : {};
}

/** @param {string} path @param {object} [body] Makes it a POST. @param {number} patience @returns {Promise<any>} */
async function request(path, body, patience = REQUEST_MS) {
  for (;;) {
    const sent = credentials();
    const response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: body ? { ...sent, "content-type": "application/json" } : sent,
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(patience),
    }).catch(() => {
      throw new Error(
        body ? "slabscout did not answer, so this may or may not have been done" : "slabscout does not answer",
      );
    });
    if (response.ok) return response.json();
    const message = (await response.json().catch(() => undefined))?.error?.message ?? `HTTP ${response.status}`;
    if (response.status !== 401 && response.status !== 403) throw new Error(message);
    if (sent.authorization !== credentials().authorization) continue;
    const unauthorized = sent.authorization
      ? "That token was not accepted."
      : "Enter the view token or the operate token. It is kept until this tab closes.";
    if ((body || !shared.locked) && (await askForToken(response.status === 401 ? unauthorized : message))) continue;
    if (!body) shared.locked = true;
    throw new Error(message);
  }
}

/** @param {string} path @param {Record<string, string | number | null | undefined>} query Blanks are left out. */
function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return request(given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

/**
 * Wraps a read so that a slow answer cannot overwrite a later one.
 * @template T
 * @param {() => Promise<T>} read @param {(answer: T) => void} use
 */
function inOrder(read, use) {
  let [asked, used] = [0, 0];
  return async () => {
    const turn = ++asked;
    const answer = await read();
    if (turn < used) return;
    used = turn;
    use(answer);
  };
}

/** Yields each server-sent event. @param {ReadableStream<Uint8Array>} body @param {() => void} onBytes */
async function* events(body, onBytes) {
  const [reader, decoder] = [body.getReader(), new TextDecoder()];
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    onBytes();
    const blocks = (rest + decoder.decode(chunk.value, { stream: true })).split(/\r?\n\r?\n/);
    rest = blocks.pop() ?? "";
    for (const lines of blocks.map((block) => block.split(/\r?\n/))) {
      /** @param {string} name */
      const read = (name) =>
        lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length).trim());
      if (read("data:").length) yield { id: read("id:").at(-1), data: read("data:").join("\n") };
    }
  }
}

/** Follows the alerts for good. A hidden tab lets go, because a browser allows only six connections to a host. */
async function follow() {
  let cursor = "";
  for (;;) {
    while (document.hidden || shared.locked || tokenQuestion || !shared.status) {
      cursor = "";
      await sleep(100);
    }
    const stop = new AbortController();
    let watchdog = 0;
    const onBytes = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => stop.abort(), STREAM_SILENCE_MS);
    };
    document.addEventListener("visibilitychange", () => stop.abort(), { signal: stop.signal });
    try {
      onBytes();
      const headers = cursor ? { ...credentials(), "last-event-id": cursor } : credentials();
      const response = await fetch("/api/alerts/stream", { headers, signal: stop.signal });
      if (!response.ok || !response.body) throw new Error(`HTTP ${response.status}`);
      shared.stream = "live";
      drawSoon();
      for await (const { id, data } of events(response.body, onBytes)) {
        cursor = id ?? cursor;
        receive(JSON.parse(data));
      }
    } catch {
      // However it ended, the banner says so and it is tried again.
    }
    clearTimeout(watchdog);
    stop.abort();
    shared.stream = document.hidden ? "connecting" : "lost";
    drawSoon();
    await sleep(1000);
  }
}

/** @param {Alert} alert */
function receive(alert) {
  if (shared.alerts.has(alert.id)) return;
  shared.alerts.set(alert.id, alert);
  shared.streamed.add(alert.id);
  for (const id of shared.streamed) {
    if (shared.streamed.size <= ALERT_PAGE) break;
    shared.streamed.delete(id);
    shared.alerts.delete(id);
  }
  drawSoon();
}

/** @param {string} mint */
async function claim(mint) {
  // Asked once in each tab, so that a mistyped name can be put right.
  const wanted = { label: "Your name", maxlength: 60, value: localStorage.getItem("name") ?? "" };
  const by =
    sessionStorage.getItem("name") ||
    (await ask("Claim this card", "Your team sees your name on it for an hour.", "Claim", wanted));
  if (!by) return undefined;
  for (const storage of [localStorage, sessionStorage]) storage.setItem("name", by);
  const first = await request("claims", { mint, by });
  shared.claims[mint] = first.by;
  return first.by === by ? `Claimed for ${by}` : `${first.by} was first`;
}

const spanSelect = () => select({ "1h": "1 hour", "8h": "8 hours", "24h": "1 day", "7d": "1 week" });

/** @param {string} label @param {Pick<Silence, "rule" | "card" | "seller">} target @param {HTMLSelectElement} length */
function silenceButton(label, target, length) {
  return action(label, async () => {
    await request("silences", { ...target, span: length.value });
    return `Silenced for ${length.selectedOptions[0].text}. Trading goes on.`;
  });
}

// Deals and the book

/** @param {Alert} alert */
const isDeal = ({ type, data }) =>
  ["alert.listing", "alert.arbitrage", "alert.trade_match"].includes(type) && Boolean(data.price_usdc);

/** Each gives a number that is lower for the better alert. @type {Record<string, (alert: Alert) => number>} */
const ORDERS = {
  newest: (alert) => -Date.parse(alert.created_at),
  discount: ({ data }) => Number(data.price_to_insured_pct ?? Infinity),
  price: ({ data }) => Number(data.price_usdc ?? Infinity),
  bid: ({ data }) => (data.bid_usdc && data.price_usdc ? Number(data.price_usdc) - Number(data.bid_usdc) : Infinity),
};

/** @typedef {{alert: Alert, rules: string[], gone?: string, claimer?: string}} Deal */

/** One ask that several rules found is one deal. @param {Alert[]} alerts @returns {Deal[]} */
function group(alerts) {
  /** @type {Map<string, Deal>} */
  const deals = new Map();
  for (const alert of alerts.toSorted((a, b) => ORDERS.newest(b) - ORDERS.newest(a) || a.id.localeCompare(b.id))) {
    const { mint, price_usdc, rule } = alert.data;
    const gone = shared.gone[alert.id];
    const key = isDeal(alert) ? [mint, price_usdc, gone].join() : alert.id;
    const deal = deals.get(key) ?? { alert, rules: [], gone, claimer: shared.claims[mint ?? ""] };
    if (alert.data.profit_usdc && !deal.alert.data.profit_usdc) deal.alert = alert;
    if (rule && !deal.rules.includes(rule)) deal.rules.push(rule);
    deals.set(key, deal);
  }
  return [...deals.values()].reverse();
}

/** @param {Deal} deal */
function dealTile({ alert, rules, gone, claimer }) {
  const { data } = alert;
  const { mint, proposal, trade } = data;
  const kind = words(alert.type.replace("alert.", ""));
  const tags = [
    gone && tag(gone, "bad"),
    claimer && tag(`claimed by ${claimer}`, "warn"),
    data.priority === "high" && tag("high priority", "warn"),
    kind !== "listing" && !rules.includes(kind) && tag(data.reason ?? kind, "accent"),
    data.profit_usdc && tag(`${money(data.profit_usdc)} profit`, "good"),
    ...rules.map((rule) => tag(rule)),
  ];
  const text =
    data.message ??
    (trade && [termsOf(trade), trade.detail].filter(Boolean).join(" · ")) ??
    (proposal &&
      `${proposal.from ?? "Someone"} offers ${money(proposal.get.value_usdc)} for your ${money(proposal.give.value_usdc)}`) ??
    (data.sale_price_usdc
      ? `Sold for ${money(data.sale_price_usdc)}`
      : data.previous_price_usdc && `Was ${money(data.previous_price_usdc)}`);
  const actions = [mint && isDeal(alert) && !gone && !claimer && action("Claim", () => claim(mint))];
  const made = tile(data, alert.created_at, { tags, text, actions, title: kind });
  made.classList.toggle("gone", Boolean(gone));
  return made;
}

/** @returns {View} */
function dealsView() {
  const text = h("input", { type: "search", placeholder: "Name, grade or rule" });
  const order = select({ newest: "Newest", discount: "Discount", price: "Lowest price", bid: "Bid over ask" });
  const kind = select({ deals: "Deals", open: "Deals still up", all: "All alerts" });
  const most = numberInput();
  const [list, summary, more] = [h("ul", "tiles"), h("div", "note"), h("div", "controls")];
  let [pages, hasOlder, isLoaded] = [1, false, false];
  /** @type {Alert[] | undefined} What was there when the feed was paused. */
  let held;
  const onclick = () => {
    held = held ? undefined : [...shared.alerts.values()];
    pause.ariaPressed = String(Boolean(held));
    draw();
  };
  const pause = h("button", { type: "button", "aria-pressed": "false", onclick }, "Pause");

  function draw() {
    const wanted = text.value.toLowerCase().split(/\s+/);
    const alerts = (held ?? [...shared.alerts.values()]).filter((alert) => kind.value === "all" || isDeal(alert));
    const deals = group(alerts).filter(({ alert: { data }, rules, gone }) => {
      const haystack = [data.name, data.grader, data.grade, data.message, ...rules].join(" ").toLowerCase();
      const isCheap = !most.value || Number(data.price_usdc ?? Infinity) <= Number(most.value);
      return isCheap && !(gone && kind.value === "open") && wanted.every((word) => haystack.includes(word));
    });
    const rank = ORDERS[order.value];
    deals.sort((a, b) => rank(a.alert) - rank(b.alert) || 0);
    showEach(list, deals, (deal) => deal.alert.id, dealTile);
    const empty = alerts.length ? "Nothing passes these filters." : "Nothing yet. Alerts appear here as they arrive.";
    const count = deals.length ? counted(deals.length, kind.value === "all" ? "alert" : "deal") : empty;
    summary.textContent = isLoaded ? `${count}${held ? " (paused: new ones are held back)" : ""}` : "Loading…";
    const canGrow = hasOlder && pages < MOST_PAGES && !held;
    show(more, canGrow, () => [canGrow && action("Show older", async () => void pages++)]);
  }

  // Every page on show is read again, because an old deal can sell at any time.
  async function read() {
    const covered = [...shared.streamed];
    /** @type {AlertPage[]} */
    const all = [];
    do all.push(await get("alerts", { limit: ALERT_PAGE, before: all.at(-1)?.next }));
    while (all.length < pages && all.at(-1)?.next);
    return { all, covered };
  }

  const refresh = inOrder(read, ({ all, covered }) => {
    for (const id of covered) shared.streamed.delete(id);
    const since = [...shared.alerts.values()].filter((alert) => shared.streamed.has(alert.id));
    shared.alerts = new Map([...all.flatMap((page) => page.alerts), ...since].map((alert) => [alert.id, alert]));
    const stillHeld = (held ?? [])
      .filter(({ id }) => !shared.alerts.has(id))
      .map(({ id }) => ({ [id]: shared.gone[id] }));
    shared.gone = Object.assign({}, ...stillHeld, ...all.map((page) => page.gone));
    shared.claims = all[0].claims;
    [hasOlder, isLoaded] = [Boolean(all.at(-1)?.next), true];
  });
  const fields = [
    field("Search", text, "wide"),
    field("Show", kind),
    field("Sort by", order),
    field("Max price, $", most),
    pause,
  ];
  const controls = h("div", { class: "controls", oninput: draw }, ...fields);
  return {
    title: "Deals",
    nodes: [h("div", "title", h("h1", {}, "Deals"), summary), controls, list, more],
    refresh,
    draw,
  };
}

/** Previous and next, over a list that the API pages by offset. @param {number} size */
function pager(size) {
  const element = h("div", "controls");
  const self = {
    element,
    offset: 0,
    /** @param {number} total */
    draw(total) {
      /** @param {string} label @param {number} step */
      const turn = (label, step) =>
        action(label, async () => {
          self.offset = Math.max(0, self.offset + step);
          scrollTo(0, 0);
        });
      const [hasPrevious, hasNext] = [self.offset > 0, self.offset + size < total];
      show(element, [hasPrevious, hasNext], () => [
        hasPrevious && turn("Previous", -size),
        hasNext && turn("Next", size),
      ]);
    },
  };
  return self;
}

/** @returns {View} */
function bookView() {
  const [text, most, share] = [
    h("input", { type: "search", placeholder: "Words in the title" }),
    numberInput(),
    numberInput(),
  ];
  const [list, summary, pages] = [h("ul", "tiles"), h("div", "note", "Loading…"), pager(PAGE)];
  /** @returns {Promise<{listings: Listing[], total: number}>} */
  const read = () =>
    get("book", {
      text: text.value,
      max_price_usdc: most.value,
      max_price_to_insured_pct: share.value,
      limit: PAGE,
      offset: pages.offset,
    });
  const load = inOrder(read, ({ listings, total }) => {
    showEach(list, listings, (listing) => listing.mint ?? "", listingTile);
    const range = total > PAGE && listings.length ? `${pages.offset + 1}–${pages.offset + listings.length} of ` : "";
    summary.textContent = total
      ? `${range}${counted(total, "listing")}, deepest discount first`
      : "No listing passes these filters.";
    pages.draw(total);
  });
  let typing = 0;
  const oninput = () => {
    pages.offset = 0;
    clearTimeout(typing);
    typing = setTimeout(refresh, 250);
  };
  const controls = h(
    "div",
    { class: "controls", oninput },
    field("Search", text, "wide"),
    field("Max price, $", most),
    field("Max % of insured", share),
  );
  return {
    title: "Book",
    nodes: [h("div", "title", h("h1", {}, "The whole book"), summary), controls, list, pages.element],
    refresh: load,
  };
}

// One card

/** Asks as steps, sales as dots, and the insured value as a dashed line. @param {CardPage} page @param {number} width */
function chart({ prices, sales, ask, insured_value_usdc: insured }, width) {
  /** @param {Point[]} points */
  const numeric = (points) =>
    points.map((point) => ({ at: Date.parse(point.at), price: Number(point.price_usdc) })).sort((a, b) => a.at - b.at);
  const [asks, sold] = [numeric(prices), numeric(sales)];
  const all = [...asks, ...sold];
  if (!all.length) return [note("No price has been recorded for this card.")];
  const [times, values] = [
    all.map((point) => point.at),
    [...all.map((point) => point.price), ...(insured ? [Number(insured)] : [])],
  ];
  const end = Math.max(...times, Date.now());
  const start = Math.min(...times, end - 60_000);
  const margin = (Math.max(...values) - Math.min(...values)) * 0.15 || values[0] * 0.1 || 1;
  const [low, high] = [Math.max(0, Math.min(...values) - margin), Math.max(...values) + margin];
  const [height, left, right, top, bottom] = [220, 12 + 7 * money(high).length, 10, 10, 26];
  /** @param {number} at */
  const x = (at) => left + 8 + ((at - start) / (end - start)) * (width - left - right - 8);
  /** @param {number} price */
  const y = (price) => top + ((high - price) / (high - low)) * (height - top - bottom);
  /** @param {number} price @param {string} kind */
  const level = (price, kind) => svg("line", { class: kind, x1: left, x2: width - right, y1: y(price), y2: y(price) });
  /** @param {typeof all} points @param {string} kind */
  const dots = (points, kind) =>
    points.map(({ at, price }) =>
      svg(
        "circle",
        { class: kind, cx: x(at), cy: y(price), r: 4 },
        svg("title", {}, `${kind} ${money(price)}, ${new Date(at).toLocaleString()}`),
      ),
    );
  /** @param {number} at */
  const stamp = (at) =>
    new Date(at).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
  const steps = asks.map(({ at, price }, index) => (index ? `H${x(at)}V${y(price)}` : `M${x(at)} ${y(price)}`));
  const label = `${counted(asks.length, "ask")} and ${counted(sold.length, "sale")}. The latest ask was ${money(asks.at(-1)?.price)}.`;
  const drawing = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ...[0, 1, 2, 3]
      .map((step) => low + ((high - low) * step) / 3)
      .flatMap((price) => [
        level(price, "grid"),
        svg("text", { x: left - 6, y: y(price) + 4, "text-anchor": "end" }, money(price)),
      ]),
    svg("text", { x: left, y: height - 4 }, stamp(start)),
    svg("text", { x: width - right, y: height - 4, "text-anchor": "end" }, stamp(end)),
    insured && level(Number(insured), "insured"),
    asks.length > 0 && svg("path", { d: steps.join("") + (ask ? `H${x(end)}` : "") }),
    ...dots(asks, "ask"),
    ...dots(sold, "sale"),
  );
  return [
    drawing,
    h("p", "tags", tag("● ask", "accent"), tag("● sale", "good"), insured && tag("- - insured value", "warn")),
  ];
}

/** @param {Bid} bid */
function funding({ funded, price_usdc, escrow_usdc, escrow_other_bids_usdc: others }) {
  const isShared = Number(escrow_usdc) < Number(price_usdc) + Number(others ?? 0);
  const verdict = !funded
    ? tag("unfunded", "bad")
    : isShared
      ? tag("funded, can be drained", "warn")
      : tag("funded", "good");
  return h(
    "div",
    {},
    verdict,
    h("small", {}, `${money(escrow_usdc)} in escrow`, Number(others) > 0 && `, ${money(others)} in other bids`),
  );
}

/** @param {Verdict} verdict @param {HTMLSelectElement} length */
function verdictItem({ rule, matches, reason, findings }, length) {
  const lines = findings.map(({ key, holds, wanted, found }) =>
    h(
      "li",
      {},
      h("b", holds ? "yes" : "no", holds ? "✓ " : "✗ "),
      h("code", {}, key),
      ` wants ${plain(wanted)}, found ${plain(found).replace(/^(\d+\.\d\d)\d+$/, "$1…")}`,
    ),
  );
  const head = h(
    "div",
    "row",
    h("h3", {}, rule),
    matches ? tag("matches", "good") : tag("no match"),
    matches && silenceButton("Silence rule", { rule }, length),
  );
  return h("li", {}, head, reason && note(reason), h("ul", "findings", ...lines));
}

/** @param {string} mint @returns {View} */
function cardView(mint) {
  const [head, history, ladder, comparables, silencers] = [
    h("div", "hero", h("h1", {}, "Card")),
    h("div"),
    h("div"),
    h("div"),
    h("div", "controls"),
  ];
  const [verdicts, length] = [h("ul", "items verdicts"), spanSelect()];
  const market = h(
    "div",
    "columns",
    panel("Price history", history),
    panel("Bids", ladder),
    panel("Comparable sales", comparables),
  );
  market.append(
    panel(
      "Silence alerts",
      note("A silence stops alerts. It does not stop trading."),
      h("div", "controls", field("For", length), silencers),
    ),
  );
  const details = h(
    "div",
    { class: "stack", hidden: true },
    market,
    panel("Why each rule does or does not match", verdicts),
  );

  /** @param {CardPage} page */
  function hero({ card, ask, bids, url, insured_value_usdc: insured }) {
    const best = bids.find((bid) => bid.funded);
    const share = ask?.price_usdc && insured ? (100 * Number(ask.price_usdc)) / Number(insured) : undefined;
    const figures = [
      ask
        ? figure("Ask", money(ask.price_usdc), discount(share), " ", when(ask.listed_at))
        : figure("Ask", "Not listed"),
      figure("Insured value", money(insured), ...(insured && card.checked_at ? ["read ", when(card.checked_at)] : [])),
      figure("Best funded bid", money(best?.price_usdc), best?.net_usdc && `${money(best.net_usdc)} after the fee`),
      figure("Comparable median", money(card.comps?.median_usdc), counted(card.comps?.count ?? 0, "independent sale")),
    ];
    const about = [
      card.franchise,
      card.set,
      [card.grader, card.grade].join(" ").trim(),
      ask && `seller ${short(ask.seller)}, seen on ${ask.source}`,
    ];
    const buttons = h("div", "controls", ask && action("Claim", () => claim(mint)), marketLink(url, "Market ↗"));
    const title = h(
      "div",
      {},
      h("h1", {}, card.name ?? short(mint)),
      note(about.filter(Boolean).join(" · ")),
      note(h("code", {}, mint)),
      buttons,
    );
    return [picture({ ...card, image_url: card.image }), title, h("dl", "figures", ...figures)];
  }

  /** @param {CardPage} page */
  function use(page) {
    const { card, ask, bids, prices, sales, insured_value_usdc: insured } = page;
    details.hidden = false;
    show(head, [{ ...card, comps: [card.comps?.median_usdc, card.comps?.count] }, ask, bids, insured], () =>
      hero(page),
    );
    const width = Math.max(history.clientWidth, 240);
    show(history, [prices, sales, ask, insured, width, Math.floor(Date.now() / 60_000)], () => chart(page, width));
    show(ladder, bids, () => {
      const rows = bids.map((bid) => [
        h(
          "div",
          {},
          h("b", {}, money(bid.price_usdc)),
          bid.net_usdc && h("small", {}, `${money(bid.net_usdc)} after the fee`),
        ),
        funding(bid),
        wallet(bid.bidder),
        when(bid.expires_at),
      ]);
      return [table(["Bid", "Funding", "Bidder", "Expires"], rows, "Nobody is bidding on this card.")];
    });
    show(comparables, page.comparables, () => {
      const rows = page.comparables.map((sale) => [
        money(sale.price_usdc),
        when(sale.at),
        cardLink(sale.mint, sale.mint === mint ? "this card" : null),
      ]);
      return [table(["Price", "Sold", "Card"], rows, "No sale of the same card and grade has been seen.")];
    });
    const seller = ask?.seller;
    show(silencers, seller, () => [
      silenceButton("Silence card", { card: mint }, length),
      seller && silenceButton("Silence seller", { seller }, length),
    ]);
    showEach(
      verdicts,
      page.rules,
      (verdict) => verdict.rule,
      (verdict) => verdictItem(verdict, length),
    );
  }
  return { title: "Card", nodes: [head, details], refresh: inOrder(() => get("card", { mint }), use) };
}

// Rules

/** @returns {View} */
function rulesView() {
  const [list, summary, result, length, pages] = [
    h("ul", "items"),
    h("div", "note"),
    h("div", { "aria-live": "polite" }),
    spanSelect(),
    pager(PAGE),
  ];
  const draft = h("textarea", {
    rows: 10,
    spellcheck: "false",
    autocapitalize: "off",
    oninput: () => void sessionStorage.setItem("draft", draft.value),
  });
  draft.value = sessionStorage.getItem("draft") ?? FIRST_DRAFT;
  const hours = select({ 1: "1 hour", 24: "24 hours", 168: "7 days", 720: "30 days" });
  hours.value = "24";

  let latestTrial = 0;
  /** @param {() => Promise<Child[]>} run */
  const trial = (run) => async () => {
    const turn = ++latestTrial;
    result.replaceChildren(note("Working…"));
    const nodes = await run().catch((error) => [h("pre", "error", messageOf(error))]);
    if (turn === latestTrial) result.replaceChildren(h("div", "stack", ...nodes));
  };
  const onBook = trial(async () => {
    /** @type {{total: number, matches: Listing[]}} */
    const { total, matches } = await request("rules/try", { toml: draft.value });
    const heading = `Matches ${counted(total, "listing")} now${total > matches.length ? `, the first ${matches.length} shown` : ""}`;
    return [h("h3", {}, heading), h("ul", "tiles", ...matches.map(listingTile))];
  });
  const onHistory = trial(async () => {
    /** @type {{events: number, rules: Tally[]}} */
    const { events, rules } = await request(
      "rules/backtest",
      { toml: draft.value, hours: Number(hours.value) },
      BACKTEST_MS,
    );
    const rows = rules.map(({ rule, alerts, median_life_seconds: life, caught, bought, paper_profit_usdc: profit }) => [
      rule,
      alerts,
      life === null ? NONE : span(life),
      caught,
      bought,
      money(profit),
    ]);
    return [
      h("h3", {}, `Replayed ${counted(events, "event")}`),
      table(
        ["Rule", "Alerts", "Median life", "Caught", "Bought", "Paper profit"],
        rows,
        "The draft would have raised no alert.",
      ),
      note(
        "Paper profit assumes a sale into the bid for an arbitrage, and otherwise at the insured value, after the fee.",
      ),
    ];
  });
  async function copy() {
    // The clipboard is not offered to a page served over plain HTTP from another machine.
    if (navigator.clipboard) await navigator.clipboard.writeText(draft.value);
    else {
      draft.select();
      if (!document.execCommand("copy")) throw new Error("The draft is selected: copy it with the keyboard");
    }
    return "Copied. Paste it into your rules file to put it in force.";
  }

  /** @param {Rule} rule */
  function ruleItem({ id, on, hits_24h: hits, definition }) {
    const terms = Object.entries({ on, ...definition }).filter(([key]) => key !== "id");
    const head = h(
      "div",
      "row",
      h("h3", {}, id),
      tag(counted(hits, "hit"), hits ? "accent" : ""),
      silenceButton("Silence", { rule: id }, length),
    );
    return h(
      "li",
      {},
      head,
      h("p", "facts", ...terms.map(([key, value]) => h("code", {}, `${key} = ${plain(value)}`))),
    );
  }
  /** @returns {Promise<{rules: Rule[], total: number}>} */
  const read = () => get("rules", { limit: PAGE, offset: pages.offset });
  const refresh = inOrder(read, ({ rules, total }) => {
    summary.textContent = `${counted(total, "rule")} in force, with hits in the last 24 hours`;
    showEach(list, rules, (rule) => rule.id, ruleItem);
    pages.draw(total);
  });
  const buttons = h(
    "div",
    "controls",
    action("Try on the book", onBook, "primary"),
    field("History", hours),
    action("Try on history", onHistory),
    action("Copy", copy),
  );
  const columns = [
    panel("Draft a rule", field("Rule in TOML. Trying it changes nothing.", draft), buttons, result),
    panel("In force", list, pages.element, h("div", "controls", field("Silence for", length))),
  ];
  return {
    title: "Rules",
    nodes: [h("div", "title", h("h1", {}, "Rules"), summary), h("div", "columns top", ...columns)],
    refresh,
  };
}

// Trades, silences and health

/** @type {Record<string, string>} */
const TONES = {
  confirmed: "good",
  up: "good",
  paper: "accent",
  proposed: "warn",
  starting: "warn",
  unknown: "bad",
  failed: "bad",
  down: "bad",
};

const pendingTrades = () =>
  (shared.ledger?.trades ?? []).filter((trade) => trade.state === "proposed" && !trade.approved);

/** @param {Intent} intent */
function leg({ operation, price_usdc }) {
  if (operation === "unlist") return "unlist";
  return operation === "buy" ? `buy for up to ${money(price_usdc)}` : `sell for at least ${money(price_usdc)}`;
}

/** @param {Trade} trade */
const termsOf = ({ intent, then }) => (then ? `${leg(intent)}, then ${leg(then)}` : leg(intent));

/** @param {Trade} trade */
function approvalItem(trade) {
  const { id, name, intent } = trade;
  const approve = async () => {
    if ((await ask("Approve this trade?", `${name ?? intent.mint}: ${termsOf(trade)}.`, "Approve")) === undefined)
      return undefined;
    await request("trades/decide", { id, approve: true });
    return "Approved";
  };
  const reject = () => request("trades/decide", { id, approve: false }).then(() => "Rejected");
  return h(
    "li",
    {},
    h("h3", {}, cardLink(intent.mint, name)),
    h("p", {}, termsOf(trade)),
    note(
      `Insured ${money(trade.insured_value_usdc)} · from ${trade.rule ?? trade.origin} · expires `,
      when(trade.expires_at),
      trade.detail && ` · ${trade.detail}`,
    ),
    h("div", "controls", action("Approve", approve, "primary"), action("Reject", reject)),
  );
}

/** @param {string} title @param {Totals} totals */
function totalsPanel(title, { positions, spent_usdc, received_usdc, profit_usdc, lamports }) {
  const figures = [
    figure("Spent", money(spent_usdc)),
    figure("Received", money(received_usdc)),
    figure("Realised profit", money(profit_usdc)),
    figure("Fees and rent", `${(lamports / 1e9).toFixed(4)} SOL`),
  ];
  const rows = positions.map((held) => [
    cardLink(held.mint, held.name),
    money(held.cost_usdc),
    money(held.insured_value_usdc),
    when(held.bought_at),
  ]);
  return panel(
    title,
    h("dl", "figures", ...figures),
    table(["Card held", "Cost", "Insured", "Bought"], rows, "No card is held."),
  );
}

/** @param {Status} status */
function healthTables({ sources, channels, unread_events: unread }) {
  const feeds = Object.entries(sources).map(([name, source]) => [
    words(name),
    h("div", {}, tag(source.state, TONES[source.state]), h("small", {}, source.cause)),
    when(source.last_success),
  ]);
  const outlets = channels.map(({ id, failure, waiting }) => [
    id,
    h("div", {}, failure ? tag("failing", "bad") : tag("ok", "good"), h("small", {}, failure)),
    waiting,
  ]);
  return [
    table(["Source", "State", "Last success"], feeds, "No source has reported."),
    table(["Channel", "State", "Waiting"], outlets, "No channel is set up."),
    unread !== null && note(`${counted(unread, "event")} waiting for the rules`),
  ];
}

/** @param {Silence} silence */
function silenceItem({ id, rule, card, seller, until, by }) {
  const end = action("End", () => request("silences/end", { id }).then(() => "The silence has ended"));
  const target = card ? ["Card ", cardLink(card, null)] : seller ? ["Seller ", wallet(seller)] : [`Rule ${rule}`];
  return h("li", "row", h("h3", {}, ...target), h("span", "note", "ends ", when(until), `, set by ${by}`), end);
}

/** @returns {View} */
function tradesView() {
  const [control, health, totals, history] = [
    h("div", "stack"),
    h("div", "stack"),
    h("div", "stack"),
    h("div", "stack"),
  ];
  const approvals = h("ul", { class: "items", "data-empty": "No trade is waiting for you." });
  const silences = h("ul", { class: "items", "data-empty": "Nothing is silenced." });
  const reason = h("input", { placeholder: "optional", maxlength: 200 });
  /** @type {number[]} The cursor of each older page that was opened. */
  const cursors = [];
  /** @type {Ledger | undefined} */
  let older;

  const halt = () =>
    request("halt", { reason: reason.value.trim() || "halted from the board" }).then(() => void (reason.value = ""));
  const resume = async () => {
    if ((await ask("Resume trading?", `It was halted because: ${shared.status?.halt?.reason}`, "Resume")) !== undefined)
      await request("resume", {});
  };

  /** @param {Ledger} page */
  function historyTable({ trades, next }) {
    const rows = trades.map((trade) => [
      h("div", {}, cardLink(trade.intent.mint, trade.name), h("small", {}, termsOf(trade))),
      h("div", {}, tag(trade.state, TONES[trade.state]), h("small", {}, trade.detail)),
      money(trade.moved_usdc),
      trade.rule ?? trade.origin,
      when(trade.created_at),
    ]);
    const turns = [
      cursors.length > 0 && action("Newer", async () => void cursors.pop()),
      next && action("Older", async () => void cursors.push(next)),
    ];
    return [table(["Trade", "State", "Moved", "From", "Begun"], rows, "No trade yet."), h("div", "controls", ...turns)];
  }

  function draw() {
    const { status, ledger } = shared;
    if (!status || !ledger) return;
    show(control, [status.halt, status.mode], () =>
      status.halt
        ? [
            h("p", {}, "Halted ", when(status.halt.at), `: ${status.halt.reason}`),
            h("div", "controls", action("Resume trading", resume, "primary")),
          ]
        : [
            note(`Trading is on, in ${status.mode} mode. A halt holds until a person resumes.`),
            h("div", "controls", field("Reason", reason, "wide"), action("Halt trading", halt, "danger")),
          ],
    );
    // Oldest first, so that a new one does not move the buttons.
    showEach(approvals, pendingTrades().reverse(), (trade) => trade.id, approvalItem);
    show(health, status, () => healthTables(status));
    const { real, paper } = ledger;
    show(totals, [real, paper], () => [
      (status.mode !== "paper" || Number(real.spent_usdc) + Number(real.received_usdc) > 0) &&
        totalsPanel("Totals", real),
      (status.mode === "paper" || Number(paper.spent_usdc) + Number(paper.received_usdc) > 0) &&
        totalsPanel("Paper totals", paper),
    ]);
    const page = older ?? ledger;
    show(history, [page.trades, cursors], () => historyTable(page));
  }
  const refresh = inOrder(
    () => Promise.all([get("silences"), cursors.length ? get("trades", { before: cursors.at(-1) }) : undefined]),
    ([answer, page]) => {
      older = page;
      showEach(silences, /** @type {Silence[]} */ (answer.silences), (silence) => silence.id, silenceItem);
    },
  );
  const left = h(
    "div",
    "stack",
    panel("Halt switch", control),
    panel("Waiting for approval", approvals),
    panel("Silences", silences),
  );
  return {
    title: "Trades",
    nodes: [
      h("h1", {}, "Trades"),
      h("div", "columns", left, panel("Health", health)),
      totals,
      panel("History", history),
    ],
    refresh,
    draw,
  };
}

// The frame

/** @type {View} */
let view = { title: "", nodes: [] };

/** What is wrong, for every view to show. @returns {{tone: string, text: string, at?: string}[]} */
function warnings() {
  const { status, outage, problem, stream, locked } = shared;
  if (locked) return [{ tone: "bad", text: "The board is locked, and nothing here is current." }];
  const all = [];
  if (outage) all.push({ tone: "bad", text: `Connection lost: ${outage}. What you see may be out of date. Retrying…` });
  else if (stream === "lost")
    all.push({ tone: "warn", text: "The live feed is lost, so alerts come late. Reconnecting…" });
  if (status?.halt) all.push({ tone: "bad", text: `Trading is halted: ${status.halt.reason}`, at: status.halt.at });
  for (const [name, { state, since, cause }] of Object.entries(status?.sources ?? {})) {
    if (state === "down")
      all.push({
        tone: "warn",
        text: `Source ${name} is down, so deals may be missing: ${cause ?? "no cause given"}`,
        at: since,
      });
  }
  if (status && !Object.keys(status.sources).length) all.push({ tone: "warn", text: "No source has reported yet." });
  for (const { id, failure } of status?.channels ?? [])
    if (failure) all.push({ tone: "warn", text: `Channel ${id} is failing: ${failure}` });
  if (problem && !outage) all.push({ tone: "warn", text: `This view could not be loaded: ${problem}` });
  return all;
}

function draw() {
  const [all, pending] = [warnings(), pendingTrades().length];
  show(find("#banners"), all, () =>
    all.map(({ tone, text, at }) => {
      const unlock = shared.locked && action("Enter a token", async () => void (shared.locked = false));
      return h(
        "p",
        `banner ${tone}`,
        h("span", {}, text),
        at && h("span", { "aria-hidden": "true" }, when(at)),
        unlock,
      );
    }),
  );
  const link = shared.outage || shared.locked ? "lost" : shared.stream;
  Object.assign(find("#link"), {
    textContent: link === "lost" ? "offline" : link,
    className: `tag ${{ live: "good", lost: "bad", connecting: "" }[link]}`,
  });
  Object.assign(find("#mode"), { textContent: `${shared.status?.mode} mode`, hidden: !shared.status });
  Object.assign(find("#pending"), { textContent: pending, title: "Waiting for approval", hidden: !pending });
  document.title = `${all.length ? "⚠ " : ""}${view.title} · slabscout`;
  view.draw?.();
}

let drawTimer = 0;

/** A burst of alerts becomes one drawing. */
function drawSoon() {
  drawTimer ||= setTimeout(() => {
    drawTimer = 0;
    draw();
  }, 50);
}

const readStatus = inOrder(
  () => get("status"),
  (status) => (shared.status = status),
);
const readLedger = inOrder(
  () => get("trades"),
  (ledger) => (shared.ledger = ledger),
);

async function refresh() {
  if (shared.locked) return draw();
  const asked = view;
  /** @param {Promise<unknown>} work */
  const failure = (work) => work.then(() => "", messageOf);
  await Promise.all([
    failure(readStatus())
      .then((outage) => (shared.outage = outage))
      .then(drawSoon),
    failure(Promise.all([asked.refresh?.(), readLedger()]))
      .then((problem) => asked === view && (shared.problem = problem))
      .then(drawSoon),
  ]);
}

/** @type {Map<string, () => View>} */
const VIEWS = new Map(Object.entries({ deals: dealsView, book: bookView, rules: rulesView, trades: tradesView }));
/** @type {Map<string, View>} Kept, so that filters and drafts survive a look at a card. */
const opened = new Map();

function route() {
  const [, asked, mint] = location.hash.split("/");
  const name = asked === "card" && mint ? "card" : VIEWS.has(asked) ? asked : "deals";
  view = opened.get(name) ?? VIEWS.get(name)?.() ?? cardView(mint);
  if (name !== "card") opened.set(name, view);
  shared.problem = "";
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  fill(find("main"), view.nodes);
  draw();
  return refresh();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (dataset.theme = isDark ? "light" : "dark"));
}

async function start() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
  find("#theme").addEventListener("click", switchTheme);
  addEventListener("hashchange", () => {
    route();
    scrollTo(0, 0);
    find("main").focus({ preventScroll: true });
  });
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  setInterval(() => {
    for (const time of document.querySelectorAll("time")) {
      const text = relative(time.dateTime);
      if (time.textContent !== text) time.textContent = text;
    }
  }, 1000);
  follow();
  await route();
  for (;;) {
    await sleep(REFRESH_MS);
    if (!document.hidden) await refresh();
  }
}

start();
