// What shows over the page: the toast and the dialog.

import { find, h } from "./dom.js";
import { field, note } from "./parts.js";

/** @import { Attributes } from "./dom.js" */

let toastTimer = 0;

/** @param {string} text @param {string} tone */
export function toast(text, tone = "") {
  find("#toast").replaceChildren(h("p", tone, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => find("#toast").replaceChildren(), tone ? 10_000 : 4000);
}

/**
 * Resolves to what was typed, or to undefined if the person backs out.
 * @param {string} title @param {string} text @param {string} verb @param {{label: string} & Attributes} [wanted]
 * @returns {Promise<string | undefined>}
 */
export function ask(title, text, verb, wanted) {
  const input = h("input", { required: true, autofocus: true, ...wanted, label: undefined });
  const cancel = h("button", { type: "button", onclick: () => void dialog.close() }, "Cancel");
  const buttons = h("div", "controls", cancel, h("button", { class: "primary", value: "yes" }, verb));
  const form = h(
    "form",
    { method: "dialog" },
    h("h2", {}, title),
    note(text),
    wanted && field(wanted.label, input),
    buttons,
  );
  const dialog = h("dialog", { "aria-label": title }, form);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? input.value.trim() : undefined);
    });
  });
}
