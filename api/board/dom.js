// Builds and redraws elements. Outside text reaches the page only as text nodes, through `build`.

/**
 * @typedef {Node | string | number | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes
 */

/**
 * @template {Element} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Attributes | string} attributes A string is the class. @param {Child[]} children
 * @returns {HTMLElementTagNameMap[T]}
 */
export function h(tag, attributes = {}, ...children) {
  const all = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  return build(document.createElement(tag), all, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, children) {
  element.replaceChildren();
  build(element, {}, children);
}

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {WeakMap<Element, string>} What each element was drawn from. */
const drawnFrom = new WeakMap();

/** Runs a redraw, then gives the focus back to the control that had it, or to its successor. @param {() => void} redraw */
function keepingFocus(redraw) {
  const before = document.activeElement;
  const key = before?.closest("[data-key]")?.getAttribute("data-key");
  redraw();
  if (!(before instanceof HTMLElement) || before === document.activeElement) return;
  const scope = key ? document.querySelector(`[data-key="${CSS.escape(key)}"]`) : find("main");
  const peers = /** @type {HTMLElement[]} */ ([...(scope?.querySelectorAll(before.localName) ?? [])]);
  const twin = before.isConnected ? before : peers.find((peer) => peer.textContent === before.textContent);
  (twin ?? scope?.querySelector("a") ?? find("main")).focus({ preventScroll: true });
}

/**
 * Redraws an element only if its facts have changed, so that a refresh spoils no click or selection.
 * @param {Element} element @param {unknown} facts @param {() => Child[]} draw
 */
export function show(element, facts, draw) {
  const signature = JSON.stringify([facts]);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  keepingFocus(() => fill(element, draw()));
}

/**
 * Like `show`, for each item of a list.
 * @template T
 * @param {Element} list @param {T[]} items @param {(item: T) => string} keyOf @param {(item: T) => HTMLElement} draw
 * @param {Set<string>} [fresh] The keys of the items to highlight when they first appear.
 */
export function showEach(list, items, keyOf, draw, fresh) {
  const old = new Map([...list.children].map((child) => [child.getAttribute("data-key"), child]));
  const wanted = items.map((item) => {
    const [key, signature] = [keyOf(item), JSON.stringify(item)];
    const kept = old.get(key);
    if (kept && drawnFrom.get(kept) === signature) return kept;
    const made = build(draw(item), { "data-key": key }, []);
    made.classList.toggle("fresh", !kept && Boolean(fresh?.has(key)));
    drawnFrom.set(made, signature);
    return made;
  });
  keepingFocus(() => {
    const staying = new Set(wanted);
    for (const child of old.values()) if (!staying.has(child)) child.remove();
    wanted.forEach((child, at) => list.children[at] === child || list.insertBefore(child, list.children[at] ?? null));
  });
}
