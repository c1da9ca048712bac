// Keeps the view on show, and the header and banners around it, current.

import { get, inOrder } from "./client.js";
import { fill, find, h, show } from "./dom.js";
import { messageOf } from "./format.js";
import { when } from "./parts.js";
import { toast } from "./prompts.js";
import { pendingTrades, shared } from "./state.js";

/** @import { Child } from "./dom.js" */

/**
 * A view's `refresh` reads from the API, its `draw` shows what the whole board shares, and its `leave` stops its work.
 * @typedef {{title: string, nodes: Child[], refresh?: () => Promise<void>, draw?: () => void, leave?: () => void}} View
 */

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
  for (const [name, { state, cause }] of Object.entries(status?.parts ?? {})) {
    if (state === "down") all.push({ tone: "bad", text: `Part ${name} is down: ${cause ?? "no cause given"}` });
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
export function drawSoon() {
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

export async function refresh() {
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

/** @param {View} next */
export function present(next) {
  if (next !== view) view.leave?.();
  view = next;
  shared.problem = "";
  fill(find("main"), view.nodes);
  draw();
  return refresh();
}

/**
 * A button that ignores clicks while its work runs, and reports how it went.
 * @param {string} label @param {() => Promise<string | void>} work @param {string} kind
 */
export function action(label, work, kind = "") {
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
