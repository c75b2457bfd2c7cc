// Building the page. Strings only ever become text nodes, so users' text is never markup.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== false && child != null));
  return node;
}

export const element = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** An action's name, which may wrap after each underscore. */
export const wrappable = (name) => String(name).split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

/** A bar filled to `share`, which repeats a figure that stands beside it. */
export function bar(share) {
  const fill = element("i");
  fill.style.width = `${100 * share}%`;
  return element("span", { class: "bar", "aria-hidden": true }, fill);
}

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

export function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= 1.5 * size) ?? [1, "s"];
  return `${Number((seconds / size).toPrecision(2))}\u00a0${unit}`;
}
