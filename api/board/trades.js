// The Trades view: the halt switch, approvals, silences, health and the ledger.

import { get, inOrder, request } from "./client.js";
import { h, show, showEach } from "./dom.js";
import { counted, money, termsOf, words } from "./format.js";
import { action } from "./frame.js";
import { cardLink, field, figure, note, panel, remarked, table, tag, wallet, when } from "./parts.js";
import { ask } from "./prompts.js";
import { pendingTrades, shared } from "./state.js";

/** @import { Ledger, Silence, Status, Totals, Trade } from "./client.js" */
/** @import { View } from "./frame.js" */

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

/** @param {Totals} totals */
const hasMoved = ({ spent_usdc, received_usdc }) => Number(spent_usdc) + Number(received_usdc) > 0;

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
function healthTables({ sources, parts, channels, unread_events: unread }) {
  const feeds = Object.entries(sources).map(([name, source]) => [
    words(name),
    remarked(tag(source.state, TONES[source.state]), source.cause),
    when(source.last_success),
  ]);
  const own = Object.entries(parts).map(([name, part]) => [
    words(name),
    remarked(tag(part.state, TONES[part.state]), part.cause),
  ]);
  const outlets = channels.map(({ id, failure, waiting }) => [
    id,
    remarked(failure ? tag("failing", "bad") : tag("ok", "good"), failure),
    waiting,
  ]);
  return [
    table(["Source", "State", "Last success"], feeds, "No source has reported."),
    table(["Part", "State"], own, "No part has reported."),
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
export function tradesView() {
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
      remarked(cardLink(trade.intent.mint, trade.name), termsOf(trade)),
      remarked(tag(trade.state, TONES[trade.state]), trade.detail),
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
      (status.mode !== "paper" || hasMoved(real)) && totalsPanel("Totals", real),
      (status.mode === "paper" || hasMoved(paper)) && totalsPanel("Paper totals", paper),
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
