// The panel where a draft rule is tried on the book or on history.

import { request, sleep } from "./client.js";
import { h } from "./dom.js";
import { NONE, counted, messageOf, money, span } from "./format.js";
import { action } from "./frame.js";
import { listingTile } from "./listing.js";
import { field, note, panel, select, table } from "./parts.js";

/** @import { Listing, Tally } from "./client.js" */
/** @import { Child } from "./dom.js" */

const POLL_MS = 300;
const PROFIT_NOTE =
  "Paper profit assumes a sale into the bid for an arbitrage, and otherwise at the insured value, after the fee.";
const FIRST_DRAFT = '[[rule]]\nid = "my-draft"\nmax_price_to_insured_pct = 85\nmin_insured_usdc = 50\nmin_grade = 9\n';

/**
 * @typedef {(nodes: Child[]) => void} Report Shows how far a trial has come, or its result.
 * @typedef {{done: boolean, events: number, rules: Tally[]}} Backtest
 */

/** @param {string} toml @param {Report} report */
async function tryOnBook(toml, report) {
  /** @type {{total: number, matches: Listing[]}} */
  const { total, matches } = await request("rules/try", { toml });
  const heading = `Matches ${counted(total, "listing")} now${total > matches.length ? `, the first ${matches.length} shown` : ""}`;
  report([h("h3", {}, heading), h("ul", "tiles", ...matches.map(listingTile))]);
}

/** @param {Tally[]} rules */
function tallyTable(rules) {
  const rows = rules.map(({ rule, alerts, median_life_seconds: life, caught, bought, paper_profit_usdc: profit }) => [
    rule,
    alerts,
    life === null ? NONE : span(life),
    caught,
    bought,
    money(profit),
  ]);
  const heads = ["Rule", "Alerts", "Median life", "Caught", "Bought", "Paper profit"];
  return table(heads, rows, "The draft would have raised no alert.");
}

/**
 * The server knows a run by its body, so every poll sends the same one, whatever is typed meanwhile.
 * @param {{toml: string, hours: number}} body @param {Report} report @param {AbortSignal} signal
 */
async function tryOnHistory(body, report, signal) {
  while (!signal.aborted) {
    /** @type {Backtest} */
    const { done, events, rules } = await request("rules/backtest", body);
    const replayed = `Replayed ${counted(events, "event")}`;
    if (done) return report([h("h3", {}, replayed), tallyTable(rules), note(PROFIT_NOTE)]);
    // It changes too often for a screen reader to announce.
    report([h("p", { class: "note", "aria-live": "off" }, `${replayed}…`)]);
    await sleep(POLL_MS);
  }
  report([note("You left before the replay was done. Try it again to see the result.")]);
}

/** @param {HTMLTextAreaElement} draft */
async function copy(draft) {
  // The clipboard is not offered to a page served over plain HTTP from another machine.
  if (navigator.clipboard) await navigator.clipboard.writeText(draft.value);
  else {
    draft.select();
    if (!document.execCommand("copy")) throw new Error("The draft is selected: copy it with the keyboard");
  }
  return "Copied. Paste it into your rules file to put it in force.";
}

export function draftPanel() {
  const draft = h("textarea", {
    rows: 10,
    spellcheck: "false",
    autocapitalize: "off",
    oninput: () => void sessionStorage.setItem("draft", draft.value),
  });
  draft.value = sessionStorage.getItem("draft") ?? FIRST_DRAFT;
  const hours = select({ 1: "1 hour", 24: "24 hours", 168: "7 days", 720: "30 days" });
  hours.value = "24";
  const result = h("div", { "aria-live": "polite" });
  let latest = new AbortController();

  /** Only the latest trial is shown. @param {(report: Report, signal: AbortSignal) => Promise<void>} run */
  const trial = (run) => async () => {
    latest.abort();
    const own = (latest = new AbortController());
    /** @type {Report} */
    const report = (nodes) => {
      if (own === latest) result.replaceChildren(h("div", "stack", ...nodes));
    };
    report([note("Working…")]);
    await run(report, own.signal).catch((error) => report([h("pre", "error", messageOf(error))]));
  };
  const onBook = trial((report) => tryOnBook(draft.value, report));
  const onHistory = trial((report, signal) =>
    tryOnHistory({ toml: draft.value, hours: Number(hours.value) }, report, signal),
  );
  const buttons = h(
    "div",
    "controls",
    action("Try on the book", onBook, "primary"),
    field("History", hours),
    action("Try on history", onHistory),
    action("Copy", () => copy(draft)),
  );
  return {
    element: panel("Draft a rule", field("Rule in TOML. Trying it changes nothing.", draft), buttons, result),
    stop: () => latest.abort(),
  };
}
