// Small pieces of markup that the views share.

import { h } from "./dom.js";
import { NONE, relative, short } from "./format.js";

/** @import { Maybe } from "./client.js" */
/** @import { Child } from "./dom.js" */

/** A time that keeps itself current. @param {Maybe} at */
export const when = (at) => (at ? h("time", { datetime: at, title: new Date(at).toLocaleString() }, relative(at)) : NONE);
/** @param {Child} text @param {string} tone */
export const tag = (text, tone = "") => h("span", `tag ${tone}`, text);
/** @param {Child[]} text */
export const note = (...text) => h("p", "note", ...text);
/** @param {string} title @param {Child[]} children */
export const panel = (title, ...children) => h("section", "panel", h("h2", {}, title), ...children);
/** @param {string} title @param {HTMLElement} summary */
export const titleBar = (title, summary) => h("div", "title", h("h1", {}, title), summary);
/** @param {Child} value @param {Child[]} remark */
export const remarked = (value, ...remark) => h("div", {}, value, remark.some(Boolean) && h("small", {}, ...remark));
/** @param {string} label @param {HTMLElement} control @param {string} kind */
export const field = (label, control, kind = "") => h("label", `field ${kind}`, h("span", {}, label), control);
/** @param {string} label @param {Child} value @param {Child[]} remark */
export const figure = (label, value, ...remark) =>
  h("div", {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, ...remark)));
/** @param {string} mint @param {Maybe} name */
export const cardLink = (mint, name) => h("a", { href: `#/card/${encodeURIComponent(mint)}` }, name ?? short(mint));
/** @param {Maybe} address */
export const wallet = (address) => h("code", { title: address ?? undefined }, short(address));
/** @param {Record<string, string>} options Labels by value. */
export const select = (options) =>
  h("select", {}, ...Object.entries(options).map(([value, label]) => h("option", { value }, label)));
export const numberInput = () =>
  h("input", { type: "number", min: 0, step: "0.01", inputmode: "decimal", placeholder: "any" });

/** On a phone each row becomes a block of labelled cells. @param {string[]} heads @param {Child[][]} rows @param {string} empty */
export function table(heads, rows, empty) {
  if (!rows.length) return note(empty);
  const head = h("tr", {}, ...heads.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map((row) => h("tr", {}, ...row.map((cell, at) => h("td", { "data-label": heads[at] }, cell))));
  return h("table", heads.length > 3 ? "stacks" : "", h("thead", {}, head), h("tbody", {}, ...body));
}
