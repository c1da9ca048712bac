// Starts slabscout and Chromium for the board's tests.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

const { SLABSCOUT_BINARY, CHROMIUM, BOARD_ASSETS } = process.env;
const PATIENCE_MS = 45_000;
export const SIZES = { desktop: { width: 1200, height: 720 }, phone: { width: 360, height: 740 } };

const children = [];
let browser;

export async function until(what, check) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(200)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`timed out waiting for ${what}`);
}

async function stop(child) {
  if (child.exitCode === null && child.kill("SIGTERM")) await once(child, "exit");
}

/** Runs a command until it is stopped or the tests end. Its origin is the address that it logs after `announcement`. */
export async function start(args, announcement, cwd) {
  let log = "";
  // With no environment, no setting of the caller's can point it at a real market.
  const child = spawn(SLABSCOUT_BINARY, args, { cwd, env: {}, stdio: ["ignore", "ignore", "pipe"] });
  children.push(child);
  child.stderr.on("data", (chunk) => (log += chunk));
  const origin = await until(`the address of ${args[0]}`, () => {
    assert.equal(child.exitCode, null, log);
    return log.match(new RegExp(`${announcement}.* at (http://127\\.0\\.0\\.1:\\d+)`))?.[1];
  });
  return { origin, stop: () => stop(child) };
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const panel = (page, name) => page.locator(".panel", { has: page.getByRole("heading", { name, exact: true }) });
export const banner = (page, hasText) => page.locator(".banner", { hasText });

/** Puts the files of BOARD_ASSETS in place of the binary's, under the binary's content security policy. */
async function serveFromDisk(context, origin) {
  const policy = "content-security-policy";
  const headers = { [policy]: (await fetch(origin)).headers.get(policy) };
  for (const file of readdirSync(BOARD_ASSETS)) {
    const url = `${origin}/${file === "index.html" ? "" : file}`;
    await context.route(url, (route) => route.fulfill({ path: `${BOARD_ASSETS}/${file}`, headers }));
  }
}

/**
 * Gives a maker of tests on the board at `origin()`. Each has a page of its own, and fails on any console error that
 * is not `expected`.
 */
export function scenariosAt(origin) {
  return (name, { expected, ...options }, run) =>
    test(name, async () => {
      const context = await browser.newContext({ viewport: SIZES.desktop, baseURL: origin(), ...options });
      context.setDefaultTimeout(PATIENCE_MS);
      const [page, errors] = [await context.newPage(), []];
      page.on(
        "console",
        (message) => message.type() === "error" && !expected?.test(message.text()) && errors.push(message.text()),
      );
      page.on("pageerror", (error) => errors.push(error.stack));
      if (BOARD_ASSETS) await serveFromDisk(context, origin());
      try {
        await run(page);
      } finally {
        await page.unrouteAll({ behavior: "ignoreErrors" });
        await context.close();
        assert.deepEqual(errors, []);
      }
    });
}

before(async () => {
  browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
});

after(() => Promise.all([browser?.close(), ...children.map(stop)]));
