// A listed card: its picture, its discount and its tile.

import { h } from "./dom.js";
import { isMissing, money } from "./format.js";
import { cardLink, note, tag, when } from "./parts.js";

/** @import { Listing, Maybe } from "./client.js" */
/** @import { Child } from "./dom.js" */

/** @param {Maybe} url */
const httpsOnly = (url) => (url?.startsWith("https://") ? url : undefined);

/** @param {string} label @param {Maybe} url */
export function outsideLink(label, url) {
  const href = httpsOnly(url);
  return href && h("a", { class: "button", href, target: "_blank", rel: "noopener noreferrer" }, `${label} ↗`);
}

/** @param {Maybe} url */
export const marketLink = (url) => outsideLink("Market", url);

/** The card's front, over a drawn slab that stays if there is no picture. @param {Listing} card */
export function picture({ image_url, grader, grade }) {
  const src = httpsOnly(image_url);
  const image = h("img", {
    alt: "",
    loading: "lazy",
    referrerpolicy: "no-referrer",
    onerror: () => void image.remove(),
  });
  if (src) image.src = src;
  const number = grade?.match(/\b\d+(\.\d)?\b/)?.[0];
  return h("div", { class: "slab", "aria-hidden": "true" }, h("b", {}, grader), h("i", {}, number), src && image);
}

/** @param {Maybe | number} percent The price as a share of the insured value. */
export function discount(percent) {
  if (isMissing(percent)) return undefined;
  const under = Math.round(100 - Number(percent));
  return under > 0 ? tag(`${under}% under`, "good") : tag(under ? `${-under}% over` : "at value");
}

/** @param {Listing} card @param {Maybe} at @param {{tags?: Child[], text?: Child, actions?: Child[], title?: string}} more */
export function tile(card, at, { tags = [], text, actions = [], title } = {}) {
  const facts = [
    card.insured_value_usdc && `Insured ${money(card.insured_value_usdc)}`,
    card.bid_usdc && `Funded bid ${money(card.bid_usdc)}`,
  ];
  const body = h(
    "div",
    "body",
    h("h2", {}, card.mint ? cardLink(card.mint, card.name) : title),
    card.price_usdc && h("p", "price", h("strong", {}, money(card.price_usdc)), discount(card.price_to_insured_pct)),
    h("p", "facts", ...facts.map((fact) => fact && h("span", {}, fact))),
    text && note(text),
    h("p", "tags", ...tags),
    h("div", "foot", h("span", "note", when(at)), ...actions, marketLink(card.url)),
  );
  return h("li", "tile", card.mint && picture(card), body);
}

/** @param {Listing} listing */
export const listingTile = (listing) => tile(listing, listing.listed_at);
