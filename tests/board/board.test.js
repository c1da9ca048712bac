// The board in Chromium, against `slabscout demo`. Run it with scripts/test-board.

import assert from "node:assert/strict";
import { before } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { SIZES, banner, button, panel, scenariosAt, start, until } from "./harness.js";

const { BOARD_SHOTS } = process.env;
const MARKUP = `<img src=x onerror="document.title='run'"><b id="injected">Mew</b>`;

let demo;

const scenario = scenariosAt(() => demo.origin);

async function startDemo(listen) {
  demo = await start(["demo", "--listen", listen, "--seconds", "900"], "board");
}

async function api(path, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`${demo.origin}/api/${path}`, body && post);
  const answer = await response.json();
  assert.ok(response.ok, JSON.stringify(answer));
  return answer;
}

/** A listed card with a funded bid. */
const someListing = () =>
  until("a listing with a bid", async () =>
    (await api("book?limit=200")).listings.find((listing) => listing.bid_usdc && listing.name),
  );

/** Changes the demo's answers, for states that its market never reaches. */
function rewrite(page, path, change) {
  return page.route(
    (url) => url.pathname === `/api/${path}`,
    async (route) => route.fulfill({ json: change(await (await route.fetch()).json()) }),
  );
}

before(() => startDemo("127.0.0.1:0"));

scenario(
  "a new listing arrives by the stream, its card opens, and a silence is added, listed and ended",
  {},
  async (page) => {
    // With the list emptied, only the stream can bring a deal.
    await rewrite(page, "alerts", (answer) => ({ ...answer, alerts: [] }));
    await page.goto("/");
    await page.locator("#link", { hasText: "live" }).waitFor();
    const known = new Set((await api("alerts?limit=200")).alerts.map((alert) => alert.id));
    const { name, href } = await until("a new deal", async () => {
      const shown = await page
        .locator(".tile")
        .evaluateAll((tiles) =>
          tiles.map((tile) => ({
            id: tile.dataset.key,
            name: tile.querySelector("h2").textContent,
            href: tile.querySelector("a").hash,
          })),
        );
      return shown.find(({ id }) => !known.has(id));
    });
    await button(page, "Pause").click();
    await page.locator(`a[href="${href}"]`).first().press("Enter");
    await page.getByRole("heading", { level: 1, name }).waitFor();
    await page.locator("svg.chart circle").first().waitFor();
    await page.locator(".verdicts", { hasText: "max_price_to_insured_pct" }).waitFor();

    await button(page, "Silence card").click();
    await page.getByText("Silenced for 1 hour").waitFor();
    assert.deepEqual(
      (await api("silences")).silences.map((silence) => `#/card/${silence.card}`),
      [href],
    );
    await page.getByRole("link", { name: "Trades" }).click();
    await panel(page, "Silences").locator(`a[href="${href}"]`).waitFor();
    await button(page, "End").click();
    await until("the silence to end", async () => !(await api("silences")).silences.length);
  },
);

scenario("deals are marked when gone, claimed, sorted and filtered", {}, async (page) => {
  await page.goto("/");
  await page.locator(".tile.gone", { hasText: "sold" }).first().waitFor();
  await button(page, "Claim").first().press("Enter");
  await page.getByLabel("Your name").fill("Ash");
  await page.keyboard.press("Enter");
  await page.getByText("claimed by Ash").first().waitFor();
  assert.deepEqual(Object.values((await api("alerts")).claims), ["Ash"]);

  await page.getByLabel("Sort by").selectOption("price");
  const prices = (await page.locator(".price strong").allTextContents()).map((text) =>
    Number(text.replace(/[$,]/g, "")),
  );
  assert.ok(prices.length > 1);
  assert.deepEqual(
    prices,
    prices.toSorted((a, b) => a - b),
  );
  await page.getByLabel("Search").fill("no such card");
  await page.getByText("Nothing passes these filters.").waitFor();
});

scenario("the book is paged and searched", {}, async (page) => {
  await page.goto("/#/book");
  await button(page, "Next").click();
  await page.getByText(/^49–\d+ of/).waitFor();
  await page.getByLabel("Search").fill("charizard");
  await until("only Charizards", async () => {
    const names = await page.locator(".tile h2").allTextContents();
    return names.length && names.every((name) => /charizard/i.test(name));
  });
});

scenario("a card shows its printing, and links to its certificate", {}, async (page) => {
  const { listings } = await api("book?limit=200");
  const { mint } = listings.find((listing) => listing.grader === "PSA" && /charizard/i.test(listing.name));
  await page.goto(`/#/card/${mint}`);
  const link = page.getByRole("link", { name: "Certificate" });
  const certificate = (await link.getAttribute("href")).match(/\/cert\/(\d+)$/)[1];
  const facts = panel(page, "Printing and slab");
  await facts.getByText(certificate).waitFor();
  await facts.getByText(/charizard/i).waitFor();
});

scenario("a card named with HTML stays text", { viewport: SIZES.phone }, async (page) => {
  const name = MARKUP + "W".repeat(80);
  const [url, image] = ["javascript:void 0", "x"];
  await rewrite(page, "alerts", (answer) => ({
    ...answer,
    alerts: answer.alerts.map((alert) => ({ ...alert, data: { ...alert.data, name, url } })),
  }));
  await rewrite(page, "book", (answer) => ({
    ...answer,
    listings: answer.listings.map((listing) => ({ ...listing, name, url, image_url: image })),
  }));
  await rewrite(page, "card", (answer) => ({
    ...answer,
    url,
    certificate_url: url,
    printing: { ...answer.printing, name, set: name, variant: [name] },
    card: { ...answer.card, name, image, set: name, grader: name, certificate: name, vault: name },
  }));
  await rewrite(page, "trades", (answer) => ({
    ...answer,
    trades: answer.trades.map((trade) => ({ ...trade, name, detail: name })),
  }));
  for (const view of ["deals", "book", `card/${(await someListing()).mint}`, "trades"]) {
    await page.goto(`/#/${view}`);
    await page.getByText(name, { exact: true }).first().waitFor();
    assert.equal(await page.locator('#injected, img, a[href^="javascript"]').count(), 0, view);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), SIZES.phone.width, view);
  }
});

scenario(
  "a draft rule is tried, backtested and copied, and a bad one is explained",
  { permissions: ["clipboard-read", "clipboard-write"], expected: /status of 400/ },
  async (page) => {
    const toml = '[[rule]]\nid = "anything"\nmax_price_usdc = 100000\n';
    await page.goto("/#/rules");
    await page.getByRole("heading", { name: "under-insured" }).waitFor();
    await page.getByLabel("Rule in TOML").fill(toml);
    await button(page, "Try on the book").click();
    await page.getByText(/Matches [1-9]\d* listings now/).waitFor();
    await button(page, "Try on history").click();
    await page.getByRole("cell", { name: "anything" }).waitFor();
    await button(page, "Copy").click();
    await page.getByText("Copied.").waitFor();
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), toml);
    await page.getByLabel("Rule in TOML").fill(`${toml}max_prize = 1`);
    await button(page, "Try on the book").click();
    await page.locator(".error", { hasText: "max_prize" }).waitFor();
  },
);

// The demo's history is replayed at once, so the slow run is the test's own.
scenario("a slow backtest shows its progress, keeps its draft, and is dropped on leaving", {}, async (page) => {
  const bodies = [];
  let done = false;
  await page.route("**/api/rules/backtest", (route) => {
    bodies.push(route.request().postDataJSON());
    return route.fulfill({ json: { done, events: 120_000, rules: [] } });
  });
  async function begin() {
    await button(page, "Try on history").and(page.locator(":not([aria-busy])")).click();
    await page.getByText("Replayed 120,000 events…").waitFor();
  }
  async function assertNoMorePolls() {
    await sleep(500);
    const polls = bodies.length;
    await sleep(1000);
    assert.equal(bodies.length, polls);
  }
  await page.goto("/#/rules");
  const draft = page.getByLabel("Rule in TOML");
  const toml = await draft.inputValue();
  await begin();
  await draft.fill(`${toml}max_price_usdc = 500`);
  const polls = bodies.length;
  await until("more polls", () => bodies.length > polls + 1);
  for (const body of bodies) assert.deepEqual(body, { toml, hours: 24 });

  await page.getByRole("link", { name: "Book" }).click();
  await assertNoMorePolls();
  await page.getByRole("link", { name: "Rules" }).click();
  await page.getByText("You left before the replay was done.").waitFor();

  await begin();
  await button(page, "Try on the book").click();
  await assertNoMorePolls();
  await page.getByText(/^Matches \d+ listing/).waitFor();

  await begin();
  done = true;
  await page.getByRole("heading", { name: "Replayed 120,000 events" }).waitFor();
  await assertNoMorePolls();
});

scenario("proposed trades are approved and rejected", {}, async (page) => {
  await page.goto("/#/trades");
  const { listings } = await api("book?offset=60&limit=2");
  for (const [at, verb] of ["Reject", "Approve"].entries()) {
    const { trade } = await api("trades", { action: "buy", mint: listings[at].mint, price_usdc: "1" });
    await button(page.locator(`[data-key="${trade.id}"]`), verb).click();
    if (verb === "Approve") await button(page.getByRole("dialog"), verb).click();
    await page.locator("#toast", { hasText: verb }).waitFor();
    const decided = (await api(`agent/next?trade=${trade.id}`)).trade;
    assert.deepEqual([decided.state === "proposed", decided.approved], [false, verb === "Approve"]);
  }
});

scenario("a halt and a source that is down show on every view", {}, async (page) => {
  const down = { state: "down", since: new Date().toISOString(), last_success: null, cause: "timed out" };
  await rewrite(page, "status", (answer) => ({ ...answer, sources: { ...answer.sources, stale: down } }));
  await page.goto("/#/trades");
  await page.getByLabel("Reason").fill("lunch");
  await button(page, "Halt trading").click();
  for (const view of ["deals", "book", `card/${(await someListing()).mint}`, "rules", "trades"]) {
    await page.goto(`/#/${view}`);
    await banner(page, "Trading is halted: lunch").waitFor();
    await banner(page, "Source stale is down").waitFor();
  }
  if (BOARD_SHOTS) await page.screenshot({ path: `${BOARD_SHOTS}/halted.png` });
  await button(page, "Resume trading").click();
  await button(page.getByRole("dialog"), "Resume").click();
  await banner(page, "halted").waitFor({ state: "detached" });
  assert.equal((await api("status")).halt, null);
});

for (const [size, viewport] of Object.entries(SIZES)) {
  for (const colorScheme of ["light", "dark"]) {
    scenario(`every view fits a ${size} in ${colorScheme}`, { viewport, colorScheme }, async (page) => {
      const views = {
        deals: ".tile",
        book: ".tile",
        [`card/${(await someListing()).mint}`]: ".chart",
        rules: ".items li",
        trades: "td",
      };
      for (const [view, content] of Object.entries(views)) {
        await page.goto(`/#/${view}`);
        await page.locator(content).first().waitFor();
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width, view);
        const [name] = view.split("/");
        const path = `${BOARD_SHOTS}/${name}-${size}-${colorScheme}.png`;
        if (BOARD_SHOTS) await page.screenshot({ path, fullPage: !["deals", "book"].includes(name) });
      }
    });
  }
}

scenario(
  "a lost connection shows, and the board recovers when the server is back",
  { expected: /net::ERR_|status of 503/ },
  async (page) => {
    await page.goto("/");
    await page.locator("#link", { hasText: "live" }).waitFor();
    await demo.stop();
    await banner(page, "Connection lost").waitFor();
    await startDemo(new URL(demo.origin).host);
    await page.locator("#link", { hasText: "live" }).waitFor();
    await banner(page, "Connection lost").waitFor({ state: "detached" });
  },
);
