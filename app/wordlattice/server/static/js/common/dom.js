// Building elements. A string child always becomes a text node, so nothing is ever parsed as markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") setStyle(element, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's children. Lists may nest, and false, null and undefined are skipped. */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child !== false && child != null) element.append(child);
  return element;
}

export function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
}

/** Text with `code` in it, as the server writes its messages and descriptions. */
export const prose = (text = "") => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** Calls back when the element gets a new width, other than none. */
export function onWidth(element, callback) {
  let known = 0;
  new ResizeObserver(() => {
    const width = element.clientWidth;
    if (width && width !== known) requestAnimationFrame(() => callback((known = width)));
  }).observe(element);
}
