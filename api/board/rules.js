// The Rules view: the rules in force, beside a draft.

import { get, inOrder } from "./client.js";
import { PAGE, pager, silenceButton, spanSelect } from "./controls.js";
import { h, showEach } from "./dom.js";
import { draftPanel } from "./draft.js";
import { counted, plain } from "./format.js";
import { field, panel, tag, titleBar } from "./parts.js";

/** @import { Rule } from "./client.js" */
/** @import { View } from "./frame.js" */

/** @param {Rule} rule @param {HTMLSelectElement} length */
function ruleItem({ id, on, hits_24h: hits, definition }, length) {
  const terms = Object.entries({ on, ...definition }).filter(([key]) => key !== "id");
  const head = h(
    "div",
    "row",
    h("h3", {}, id),
    tag(counted(hits, "hit"), hits ? "accent" : ""),
    silenceButton("Silence", { rule: id }, length),
  );
  return h("li", {}, head, h("p", "facts", ...terms.map(([key, value]) => h("code", {}, `${key} = ${plain(value)}`))));
}

/** @returns {View} */
export function rulesView() {
  const [list, summary, length, pages] = [h("ul", "items"), h("div", "note"), spanSelect(), pager()];
  const draft = draftPanel();
  /** @returns {Promise<{rules: Rule[], total: number}>} */
  const read = () => get("rules", { limit: PAGE, offset: pages.offset });
  const refresh = inOrder(read, ({ rules, total }) => {
    summary.textContent = `${counted(total, "rule")} in force, with hits in the last 24 hours`;
    showEach(
      list,
      rules,
      (rule) => rule.id,
      (rule) => ruleItem(rule, length),
    );
    pages.draw(total);
  });
  const inForce = panel("In force", list, pages.element, h("div", "controls", field("Silence for", length)));
  return {
    title: "Rules",
    nodes: [titleBar("Rules", summary), h("div", "columns top", draft.element, inForce)],
    refresh,
    leave: draft.stop,
  };
}
