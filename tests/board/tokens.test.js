// The board behind real tokens. The demo takes none, so this is `slabscout run` on the sandbox's market.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before } from "node:test";

import { banner, button, scenariosAt, start } from "./harness.js";

const [VIEW, OPERATE] = ["viewing-0123456789", "operating-0123456789"];

let folder, origin;

const scenario = scenariosAt(() => origin);

before(async () => {
  folder = await mkdtemp(join(tmpdir(), "slabscout-board-"));
  const market = (await start(["sandbox", "--listen", "127.0.0.1:0"], "market")).origin;
  const config = `
    listen = "127.0.0.1:0"
    api = { view_token = "${VIEW}", operate_token = "${OPERATE}" }
    solana = { rpc_url = "${market}/solana", ws_url = "${market.replace("http", "ws")}/solana" }
    collectorcrypt = { url = "${market}", page_interval = "200ms" }
    grailswap = { url = "${market}", api_key = "gsk_sandbox", poll_interval = "6s" }

    [[rule]]
    id = "anything"
    max_price_usdc = 100000
  `;
  await writeFile(join(folder, "slabscout.toml"), config);
  ({ origin } = await start(["run"], "board", folder));
});

after(() => rm(folder, { recursive: true, force: true }));

async function enterToken(page, prompt, token) {
  await page.getByRole("dialog").getByText(prompt).waitFor();
  await page.getByLabel("Token", { exact: true }).fill(token);
  await page.keyboard.press("Enter");
}

async function currentHalt() {
  const response = await fetch(`${origin}/api/status`, { headers: { authorization: `Bearer ${VIEW}` } });
  return (await response.json()).halt;
}

scenario("the board is locked until it has a token, which it keeps", { expected: /status of 401/ }, async (page) => {
  await page.goto("/");
  await button(page, "Cancel").click();
  await button(banner(page, "locked"), "Enter a token").click();
  await enterToken(page, "Enter the view token", "wrong");
  await enterToken(page, "not accepted", VIEW);
  await page.locator("#link", { hasText: "live" }).waitFor();
  await page.reload();
  await page.locator(".tile").first().waitFor();
});

scenario("the printed link opens the board, and its token leaves the address bar", {}, async (page) => {
  const args = ["board", "--listen", new URL(origin).host];
  const link = execFileSync(process.env.SLABSCOUT_BINARY, args, { cwd: folder, env: {}, encoding: "utf8" });
  await page.goto(link.trim());
  await page.locator(".tile").first().waitFor();
  assert.equal(page.url(), `${origin}/`);

  await page.goto("/#/trades");
  await page.getByRole("row", { name: "notifier" }).getByText("up", { exact: true }).waitFor();
});

scenario("only the operating token can halt trading", { expected: /status of 40[13]/ }, async (page) => {
  const refusal = "this needs the operating token";
  await page.goto("/#/trades");
  await enterToken(page, "Enter the view token", VIEW);
  await button(page, "Halt trading").click();
  await page.getByRole("dialog").getByText(refusal).waitFor();
  await button(page, "Cancel").click();
  await page.locator("#toast", { hasText: refusal }).waitFor();
  assert.equal(await currentHalt(), null);

  await button(page, "Halt trading").and(page.locator(":not([aria-busy])")).click();
  await enterToken(page, refusal, OPERATE);
  await banner(page, "Trading is halted").waitFor();
  assert.equal((await currentHalt()).reason, "halted from the board");
});
