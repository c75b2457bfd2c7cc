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

/** Replaces a node's children only if they differ, so that a poll disturbs no focus or selection. */
export function update(node, ...children) {
  const fresh = filled(node.cloneNode(), {}, children);
  if (!fresh.isEqualNode(node)) node.replaceChildren(...fresh.childNodes);
}

/** Fills a table's body with rows, or with the words `empty` if there are none. */
export const updateRows = (body, rows, empty) =>
  update(body, ...rows, !rows.length && element("tr", {}, element("td", { colspan: 9, class: "none" }, empty)));

/** An action's name, which may wrap after each underscore. */
export const wrappable = (name) => String(name).split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

/** A bar filled to `share`, which repeats a figure that stands beside it. */
export function bar(share) {
  const fill = element("i");
  fill.style.width = `${100 * share}%`;
  return element("span", { class: "bar", "aria-hidden": true }, fill);
}

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

export const whole = (value) => Math.floor(value).toLocaleString();

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Seconds since 1970, in the browser's language and time zone. */
export const dateAndTime = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= 1.5 * size) ?? [1, "s"];
  return `${Number((seconds / size).toPrecision(2))}\u00a0${unit}`;
}
