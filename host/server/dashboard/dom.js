// Builds elements and updates them in place. A string only ever becomes a text node or an attribute's value.

/**
 * @typedef {Node | string | false | null | undefined} Leaf
 * @typedef {Leaf | Leaf[] | Leaf[][]} Child
 * @typedef {Record<string, string | number | boolean | undefined | Record<string, string> | ((event: any) => unknown)>}
 *   Props Attributes, `on…` handlers, a `style` table, and a `key` that tells `render` which element is which.
 */

/** @type {WeakMap<Node, Props>} */
const propsOf = new WeakMap();

/** Shows the characters that could hide or reorder the text around them. @param {string} text */
function printable(text) {
  return text.replace(/(?!\r?\n|\t)[\p{Cc}\p{Bidi_Control}]/gu, (found) => `\\u{${found.charCodeAt(0).toString(16)}}`);
}

/** @param {Child[]} children @returns {Node[]} */
function nodes(children) {
  return children
    .flat(2)
    .flatMap((child) => (child ? [typeof child === "string" ? new Text(printable(child)) : child] : []));
}

/** @param {HTMLElement | SVGElement} element @param {Props} props */
function assign(element, props) {
  const before = propsOf.get(element) ?? {};
  propsOf.set(element, props);
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on")) Reflect.set(element, name, value ?? null);
    else if (name === "style") Object.assign(element.style, value);
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Props} props @param {Child[]} children
 */
function filled(element, props, children) {
  assign(element, props);
  for (const node of nodes(children)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Props} [props] @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  return filled(document.createElement(tag), props, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Props} [props] @param {Child[]} children */
export function svg(tag, props = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/** @param {Node} node */
const keyOf = (node) => propsOf.get(node)?.key;

/** @param {Node} old @param {Node} next */
function update(old, next) {
  if (old instanceof HTMLElement || old instanceof SVGElement) {
    assign(old, propsOf.get(next) ?? {});
    render(old, [...next.childNodes]);
  } else if (old.nodeValue !== next.nodeValue) {
    old.nodeValue = next.nodeValue;
  }
}

/**
 * Makes `parent` show `children`. It keeps the elements that it can, so that a live page does not lose focus,
 * scrolling, a selection or half an answer.
 * @param {Element} parent @param {Child[]} children
 */
export function render(parent, ...children) {
  const wanted = nodes(children);
  const keys = new Set(wanted.map(keyOf));
  for (const old of [...parent.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  const keyed = new Map([...parent.childNodes].map((old) => [keyOf(old), old]));

  let place = parent.firstChild;
  for (const next of wanted) {
    const key = keyOf(next);
    const old = key === undefined ? place : keyed.get(key);
    if (!old || old.nodeName !== next.nodeName || keyOf(old) !== key) {
      parent.insertBefore(next, place);
      continue;
    }
    keyed.delete(key);
    place = removeUntil(place, (node) => node === old || keyOf(node) !== undefined);
    if (old === place) place = old.nextSibling;
    else parent.insertBefore(old, place);
    update(old, next);
  }
  removeUntil(place, () => false);
}

/** @param {ChildNode | null} first @param {(node: Node) => boolean} stays */
function removeUntil(first, stays) {
  let node = first;
  while (node && !stays(node)) {
    const gone = node;
    node = node.nextSibling;
    gone.remove();
  }
  return node;
}

/** Saves `content` as a file. @param {string} name @param {Blob} content */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
