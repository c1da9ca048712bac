// The Book view: every listing, searched and paged.

import { get, inOrder } from "./client.js";
import { PAGE, pager } from "./controls.js";
import { h, showEach } from "./dom.js";
import { counted } from "./format.js";
import { refresh } from "./frame.js";
import { listingTile } from "./listing.js";
import { field, numberInput, titleBar } from "./parts.js";

/** @import { Listing } from "./client.js" */
/** @import { View } from "./frame.js" */

/** @returns {View} */
export function bookView() {
  const [text, most, share] = [
    h("input", { type: "search", placeholder: "base set zard psa 9+" }),
    numberInput(),
    numberInput(),
  ];
  const [list, summary, pages] = [h("ul", "tiles"), h("div", "note", "Loading…"), pager()];
  /** @returns {Promise<{listings: Listing[], total: number, understood: string | null}>} */
  const read = () =>
    get("book", {
      text: text.value,
      max_price_usdc: most.value,
      max_price_to_insured_pct: share.value,
      limit: PAGE,
      offset: pages.offset,
    });
  const load = inOrder(read, ({ listings, total, understood }) => {
    showEach(list, listings, (listing) => listing.mint ?? "", listingTile);
    const range = total > PAGE && listings.length ? `${pages.offset + 1}–${pages.offset + listings.length} of ` : "";
    summary.textContent = total
      ? `${range}${counted(total, "listing")}, deepest discount first`
      : "No listing passes these filters";
    if (understood) summary.textContent += ` (${understood})`;
    pages.draw(total);
  });
  let typing = 0;
  const oninput = () => {
    pages.offset = 0;
    clearTimeout(typing);
    typing = setTimeout(refresh, 250);
  };
  const controls = h(
    "div",
    { class: "controls", oninput },
    field("Search", text, "wide"),
    field("Max price, $", most),
    field("Max % of insured", share),
  );
  return { title: "Book", nodes: [titleBar("The whole book", summary), controls, list, pages.element], refresh: load };
}
