// A card's price history, in SVG.

import { h, svg } from "./dom.js";
import { counted, money } from "./format.js";
import { note, tag } from "./parts.js";

/** @import { CardPage, Point } from "./client.js" */

/** Asks as steps, sales as dots, and the insured value as a dashed line. @param {CardPage} page @param {number} width */
export function chart({ prices, sales, ask, insured_value_usdc: insured }, width) {
  /** @param {Point[]} points */
  const numeric = (points) =>
    points.map((point) => ({ at: Date.parse(point.at), price: Number(point.price_usdc) })).sort((a, b) => a.at - b.at);
  const [asks, sold] = [numeric(prices), numeric(sales)];
  const all = [...asks, ...sold];
  if (!all.length) return [note("No price has been recorded for this card.")];
  const [times, values] = [
    all.map((point) => point.at),
    [...all.map((point) => point.price), ...(insured ? [Number(insured)] : [])],
  ];
  const end = Math.max(...times, Date.now());
  const start = Math.min(...times, end - 60_000);
  const margin = (Math.max(...values) - Math.min(...values)) * 0.15 || values[0] * 0.1 || 1;
  const [low, high] = [Math.max(0, Math.min(...values) - margin), Math.max(...values) + margin];
  const [height, left, right, top, bottom] = [220, 12 + 7 * money(high).length, 10, 10, 26];
  /** @param {number} at */
  const x = (at) => left + 8 + ((at - start) / (end - start)) * (width - left - right - 8);
  /** @param {number} price */
  const y = (price) => top + ((high - price) / (high - low)) * (height - top - bottom);
  /** @param {number} price @param {string} kind */
  const level = (price, kind) => svg("line", { class: kind, x1: left, x2: width - right, y1: y(price), y2: y(price) });
  /** @param {typeof all} points @param {string} kind */
  const dots = (points, kind) =>
    points.map(({ at, price }) =>
      svg(
        "circle",
        { class: kind, cx: x(at), cy: y(price), r: 4 },
        svg("title", {}, `${kind} ${money(price)}, ${new Date(at).toLocaleString()}`),
      ),
    );
  /** @param {number} at */
  const stamp = (at) =>
    new Date(at).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
  const steps = asks.map(({ at, price }, index) => (index ? `H${x(at)}V${y(price)}` : `M${x(at)} ${y(price)}`));
  const label = `${counted(asks.length, "ask")} and ${counted(sold.length, "sale")}. The latest ask was ${money(asks.at(-1)?.price)}.`;
  const drawing = svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ...[0, 1, 2, 3]
      .map((step) => low + ((high - low) * step) / 3)
      .flatMap((price) => [
        level(price, "grid"),
        svg("text", { x: left - 6, y: y(price) + 4, "text-anchor": "end" }, money(price)),
      ]),
    svg("text", { x: left, y: height - 4 }, stamp(start)),
    svg("text", { x: width - right, y: height - 4, "text-anchor": "end" }, stamp(end)),
    insured && level(Number(insured), "insured"),
    asks.length > 0 && svg("path", { d: steps.join("") + (ask ? `H${x(end)}` : "") }),
    ...dots(asks, "ask"),
    ...dots(sold, "sale"),
  );
  return [
    drawing,
    h("p", "tags", tag("● ask", "accent"), tag("● sale", "good"), insured && tag("- - insured value", "warn")),
  ];
}
