// The Deals view: alerts as they arrive.

import { get, inOrder } from "./client.js";
import { claimButton } from "./controls.js";
import { h, show, showEach } from "./dom.js";
import { counted, money, termsOf, words } from "./format.js";
import { action } from "./frame.js";
import { tile } from "./listing.js";
import { field, numberInput, select, tag, titleBar } from "./parts.js";
import { ALERT_PAGE, shared } from "./state.js";

/** @import { Alert, AlertPage } from "./client.js" */
/** @import { View } from "./frame.js" */

const MOST_PAGES = 5;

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
  const actions = [mint && isDeal(alert) && !gone && !claimer && claimButton(mint)];
  const made = tile(data, alert.created_at, { tags, text, actions, title: kind });
  made.classList.toggle("gone", Boolean(gone));
  return made;
}

/** @returns {View} */
export function dealsView() {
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
    showEach(list, deals, (deal) => deal.alert.id, dealTile, shared.streamed);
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
  return { title: "Deals", nodes: [titleBar("Deals", summary), controls, list, more], refresh, draw };
}
