// Controls that several views have: claims, silences and paging.

import { request } from "./client.js";
import { h, show } from "./dom.js";
import { action } from "./frame.js";
import { select } from "./parts.js";
import { ask } from "./prompts.js";
import { shared } from "./state.js";

/** @import { Silence } from "./client.js" */

export const PAGE = 48;

/** @param {string} mint */
async function claim(mint) {
  // Asked once in each tab, so that a mistyped name can be put right.
  const wanted = { label: "Your name", maxlength: 60, value: localStorage.getItem("name") ?? "" };
  const by =
    sessionStorage.getItem("name") ||
    (await ask("Claim this card", "Your team sees your name on it for an hour.", "Claim", wanted));
  if (!by) return undefined;
  for (const storage of [localStorage, sessionStorage]) storage.setItem("name", by);
  const first = await request("claims", { mint, by });
  shared.claims[mint] = first.by;
  return first.by === by ? `Claimed for ${by}` : `${first.by} was first`;
}

/** @param {string} mint */
export const claimButton = (mint) => action("Claim", () => claim(mint));

export const spanSelect = () => select({ "1h": "1 hour", "8h": "8 hours", "24h": "1 day", "7d": "1 week" });

/** @param {string} label @param {Pick<Silence, "rule" | "card" | "seller">} target @param {HTMLSelectElement} length */
export function silenceButton(label, target, length) {
  return action(label, async () => {
    await request("silences", { ...target, span: length.value });
    return `Silenced for ${length.selectedOptions[0].text}. Trading goes on.`;
  });
}

/** Previous and next, over a list that the API pages by offset. */
export function pager() {
  const element = h("div", "controls");
  const self = {
    element,
    offset: 0,
    /** @param {number} total */
    draw(total) {
      /** @param {string} label @param {number} step */
      const turn = (label, step) =>
        action(label, async () => {
          self.offset = Math.max(0, self.offset + step);
          scrollTo(0, 0);
        });
      const [hasPrevious, hasNext] = [self.offset > 0, self.offset + PAGE < total];
      show(element, [hasPrevious, hasNext], () => [
        hasPrevious && turn("Previous", -PAGE),
        hasNext && turn("Next", PAGE),
      ]);
    },
  };
  return self;
}
