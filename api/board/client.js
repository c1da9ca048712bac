// Requests to the API, and the token that goes with them.

import { ask } from "./prompts.js";
import { shared } from "./state.js";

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
 * @typedef {{state: string, since: string, last_success: Maybe, cause: Maybe}} Health
 * @typedef {{mode: string, halt: {reason: string, at: string} | null, unread_events: number | null,
 *   sources: Record<string, Health>, parts: Record<string, Health>,
 *   channels: {id: string, failure: Maybe, waiting: number}[]}} Status
 * @typedef {{at: string, price_usdc: string}} Point
 * @typedef {{bidder: string, price_usdc: string, net_usdc: Maybe, funded: boolean, escrow_usdc: string,
 *   escrow_other_bids_usdc: Maybe, expires_at: Maybe}} Bid
 * @typedef {{rule: string, matches: boolean, reason: Maybe,
 *   findings: {key: string, holds: boolean, wanted: unknown, found: unknown}[]}} Verdict
 * @typedef {{card: Maybe, franchise: Maybe, year: number | null, set: Maybe, number: Maybe, name: Maybe,
 *   language: Maybe, variant: string[]}} Printing
 * @typedef {{same_grade?: number, higher?: number, total?: number}} Population
 * @typedef {{mint: string, url: string, insured_value_usdc: Maybe, bids: Bid[], prices: Point[], sales: Point[],
 *   comparables: (Point & {mint: string})[], rules: Verdict[], printing: Printing, certificate_url: Maybe,
 *   ask: {seller: Maybe, price_usdc: Maybe, listed_at: string, source: string} | null,
 *   card: {name?: string, set?: string, franchise?: string, grader?: string, grade?: string, image?: string,
 *     certificate?: string, population?: Population, autographed?: boolean, vault?: string,
 *     checked_at?: string, comps?: {median_usdc: Maybe, count: number}}}} CardPage
 * @typedef {{id: string, on: string, hits_24h: number, definition: Record<string, unknown>}} Rule
 * @typedef {{rule: string, alerts: number, median_life_seconds: number | null, caught: number, bought: number,
 *   paper_profit_usdc: string}} Tally
 * @typedef {{id: string, rule?: string, card?: string, seller?: string, until: string, by: string}} Silence
 */

const REQUEST_MS = 10_000;

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @type {Promise<boolean> | undefined} Requests that are refused together share one question. */
let tokenQuestion;

export const isAskingForToken = () => Boolean(tokenQuestion);

/** @param {string} why */
function askForToken(why) {
  const wanted = { label: "Token", type: "password", autocomplete: "off", pattern: "[ -~]+" };
  tokenQuestion ??= ask("A token is needed", why, "Use token", wanted).then((token) => {
    tokenQuestion = undefined;
    if (!token) return false;
    sessionStorage.setItem("token", token);
    shared.locked = false;
    return true;
  });
  return tokenQuestion;
}

/** Keeps the token of a link from `slabscout board`, and takes it out of the address bar. */
export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem("token", token);
  shared.locked = false;
  history.replaceState(null, "", location.pathname);
}

/** @returns {Record<string, string>} */
export function credentials() {
  const token = sessionStorage.getItem("token");
  return token ? { authorization: `Bearer ${token}` } : {};
}

/** @param {string} path @param {object} [body] Makes it a POST. @returns {Promise<any>} */
export async function request(path, body) {
  for (;;) {
    const sent = credentials();
    const response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: body ? { ...sent, "content-type": "application/json" } : sent,
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(REQUEST_MS),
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
export function get(path, query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return request(given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

/**
 * Wraps a read so that a slow answer cannot overwrite a later one.
 * @template T
 * @param {() => Promise<T>} read @param {(answer: T) => void} use
 */
export function inOrder(read, use) {
  let [asked, used] = [0, 0];
  return async () => {
    const turn = ++asked;
    const answer = await read();
    if (turn < used) return;
    used = turn;
    use(answer);
  };
}
