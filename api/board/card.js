// The view of one card.

import { chart } from "./chart.js";
import { get, inOrder } from "./client.js";
import { claimButton, silenceButton, spanSelect } from "./controls.js";
import { h, show, showEach } from "./dom.js";
import { counted, money, plain, short } from "./format.js";
import { discount, marketLink, outsideLink, picture } from "./listing.js";
import { cardLink, field, figure, note, panel, remarked, table, tag, wallet, when } from "./parts.js";

/** @import { Bid, CardPage, Population, Verdict } from "./client.js" */
/** @import { View } from "./frame.js" */

/** @param {Bid | undefined} bid */
const afterFee = (bid) => bid?.net_usdc && `${money(bid.net_usdc)} after the fee`;

/** @param {Bid} bid */
function funding({ funded, price_usdc, escrow_usdc, escrow_other_bids_usdc: others }) {
  const isShared = Number(escrow_usdc) < Number(price_usdc) + Number(others ?? 0);
  const verdict = !funded
    ? tag("unfunded", "bad")
    : isShared
      ? tag("funded, can be drained", "warn")
      : tag("funded", "good");
  return remarked(verdict, `${money(escrow_usdc)} in escrow`, Number(others) > 0 && `, ${money(others)} in other bids`);
}

/** @param {Bid} bid */
const bidRow = (bid) => [
  remarked(h("b", {}, money(bid.price_usdc)), afterFee(bid)),
  funding(bid),
  wallet(bid.bidder),
  when(bid.expires_at),
];

/** @param {Verdict} verdict @param {HTMLSelectElement} length */
function verdictItem({ rule, matches, reason, findings }, length) {
  const lines = findings.map(({ key, holds, wanted, found }) =>
    h(
      "li",
      {},
      h("b", holds ? "yes" : "no", holds ? "✓ " : "✗ "),
      h("code", {}, key),
      ` wants ${plain(wanted)}, found ${plain(found).replace(/^(\d+\.\d\d)\d+$/, "$1…")}`,
    ),
  );
  const head = h(
    "div",
    "row",
    h("h3", {}, rule),
    matches ? tag("matches", "good") : tag("no match"),
    matches && silenceButton("Silence rule", { rule }, length),
  );
  return h("li", {}, head, reason && note(reason), h("ul", "findings", ...lines));
}

/** @param {Population} population */
function populationText({ same_grade, higher, total }) {
  const counts = [
    same_grade !== undefined && `${same_grade} at this grade`,
    higher !== undefined && `${higher} higher`,
    total !== undefined && `${total} in all`,
  ];
  return counts.filter(Boolean).join(", ");
}

/** What is known of the printing and the slab. @param {CardPage} page */
function factsTable({ card, printing }) {
  const facts = [
    ["Name", printing.name],
    ["Set", printing.set],
    ["Number", printing.number],
    ["Year", printing.year?.toString()],
    ["Language", printing.language],
    ["Variant", printing.variant.join(", ")],
    ["Autograph", card.autographed === undefined ? undefined : card.autographed ? "Yes" : "No"],
    ["Certificate", card.certificate],
    ["Population", card.population && populationText(card.population)],
    ["Vault", card.vault],
  ];
  const known = facts.filter(([, value]) => value);
  return [
    table(["Fact", "Value"], known, "Nothing is known of this card yet."),
    !printing.card && note("The title does not say which printing this is, so it has no comparable sales."),
  ];
}

/** @param {CardPage} page */
function hero({ mint, card, ask, bids, url, certificate_url, insured_value_usdc: insured }) {
  const best = bids.find((bid) => bid.funded);
  const share = ask?.price_usdc && insured ? (100 * Number(ask.price_usdc)) / Number(insured) : undefined;
  const figures = [
    ask
      ? figure("Ask", money(ask.price_usdc), discount(share), " ", when(ask.listed_at))
      : figure("Ask", "Not listed"),
    figure("Insured value", money(insured), ...(insured && card.checked_at ? ["read ", when(card.checked_at)] : [])),
    figure("Best funded bid", money(best?.price_usdc), afterFee(best)),
    figure("Comparable median", money(card.comps?.median_usdc), counted(card.comps?.count ?? 0, "independent sale")),
  ];
  const about = [
    card.franchise,
    card.set,
    [card.grader, card.grade].join(" ").trim(),
    ask && `seller ${short(ask.seller)}, seen on ${ask.source}`,
  ];
  const links = [marketLink(url), outsideLink("Certificate", certificate_url)];
  const buttons = h("div", "controls", ask && claimButton(mint), ...links);
  const title = h(
    "div",
    {},
    h("h1", {}, card.name ?? short(mint)),
    note(about.filter(Boolean).join(" · ")),
    note(h("code", {}, mint)),
    buttons,
  );
  return [picture({ ...card, image_url: card.image }), title, h("dl", "figures", ...figures)];
}

/** @param {string} mint @returns {View} */
export function cardView(mint) {
  const [head, history, ladder, comparables, silencers] = [
    h("div", "hero", h("h1", {}, "Card")),
    h("div"),
    h("div"),
    h("div"),
    h("div", "controls"),
  ];
  const [verdicts, length] = [h("ul", "items verdicts"), spanSelect()];
  const facts = h("div");
  const market = h(
    "div",
    "columns",
    panel("Price history", history),
    panel("Bids", ladder),
    panel("Comparable sales", comparables),
    panel("Printing and slab", facts),
    panel(
      "Silence alerts",
      note("A silence stops alerts. It does not stop trading."),
      h("div", "controls", field("For", length), silencers),
    ),
  );
  const details = h(
    "div",
    { class: "stack", hidden: true },
    market,
    panel("Why each rule does or does not match", verdicts),
  );

  /** @param {CardPage} page */
  function use(page) {
    const { card, ask, bids, prices, sales, insured_value_usdc: insured } = page;
    details.hidden = false;
    show(head, [{ ...card, comps: [card.comps?.median_usdc, card.comps?.count] }, ask, bids, insured], () =>
      hero(page),
    );
    const slab = [card.autographed, card.certificate, card.population, card.vault];
    show(facts, [page.printing, slab], () => factsTable(page));
    const width = Math.max(history.clientWidth, 240);
    show(history, [prices, sales, ask, insured, width, Math.floor(Date.now() / 60_000)], () => chart(page, width));
    show(ladder, bids, () => [
      table(["Bid", "Funding", "Bidder", "Expires"], bids.map(bidRow), "Nobody is bidding on this card."),
    ]);
    show(comparables, page.comparables, () => {
      const rows = page.comparables.map((sale) => [
        money(sale.price_usdc),
        when(sale.at),
        cardLink(sale.mint, sale.mint === mint ? "this card" : null),
      ]);
      return [table(["Price", "Sold", "Card"], rows, "No sale of the same card and grade has been seen.")];
    });
    const seller = ask?.seller;
    show(silencers, seller, () => [
      silenceButton("Silence card", { card: mint }, length),
      seller && silenceButton("Silence seller", { seller }, length),
    ]);
    showEach(
      verdicts,
      page.rules,
      (verdict) => verdict.rule,
      (verdict) => verdictItem(verdict, length),
    );
  }
  return { title: "Card", nodes: [head, details], refresh: inOrder(() => get("card", { mint }), use) };
}
