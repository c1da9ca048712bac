// Amounts, times and names as words.

/** @import { Intent, Maybe, Trade } from "./client.js" */

export const NONE = "–";
const DOLLARS = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {unknown} value */
export const isMissing = (value) => value === null || value === undefined;
/** @param {Maybe | number} amount */
export const money = (amount) => (isMissing(amount) ? NONE : DOLLARS.format(Number(amount)));
/** @param {Maybe} address */
export const short = (address) => (address ? `${address.slice(0, 4)}…${address.slice(-4)}` : NONE);
/** @param {string} name */
export const words = (name) => name.replace(/[._]/g, " ");
/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
/** @param {unknown} value */
export const plain = (value) => (typeof value === "string" ? value : isMissing(value) ? "unknown" : JSON.stringify(value));
/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {number} seconds */
export function span(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** @param {string} at */
export function relative(at) {
  const seconds = (Date.now() - Date.parse(at)) / 1000;
  return seconds > -1 ? `${span(Math.max(seconds, 0))} ago` : `in ${span(-seconds)}`;
}

/** @param {Intent} intent */
function leg({ operation, price_usdc }) {
  if (operation === "unlist") return "unlist";
  return operation === "buy" ? `buy for up to ${money(price_usdc)}` : `sell for at least ${money(price_usdc)}`;
}

/** @param {Trade} trade */
export const termsOf = ({ intent, then }) => (then ? `${leg(intent)}, then ${leg(then)}` : leg(intent));
