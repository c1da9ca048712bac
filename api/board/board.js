// The entry: picks the view for the address, and starts the timers.
// A module is served only if `SCRIPTS` in api/src/http.rs names it.

import { bookView } from "./book.js";
import { cardView } from "./card.js";
import { sleep, takeTokenFromLink } from "./client.js";
import { dealsView } from "./deals.js";
import { find } from "./dom.js";
import { relative } from "./format.js";
import { present, refresh } from "./frame.js";
import { rulesView } from "./rules.js";
import { follow } from "./stream.js";
import { tradesView } from "./trades.js";

/** @import { View } from "./frame.js" */

const REFRESH_MS = 3000;

/** @type {Map<string, () => View>} */
const VIEWS = new Map(Object.entries({ deals: dealsView, book: bookView, rules: rulesView, trades: tradesView }));
/** @type {Map<string, View>} Kept, so that filters and drafts survive a look at a card. */
const opened = new Map();

function route() {
  takeTokenFromLink();
  const [, asked, mint] = location.hash.split("/");
  const name = asked === "card" && mint ? "card" : VIEWS.has(asked) ? asked : "deals";
  const view = opened.get(name) ?? VIEWS.get(name)?.() ?? cardView(mint);
  if (name !== "card") opened.set(name, view);
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.getAttribute("href") === `#/${name}` ? "page" : null;
  return present(view);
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
