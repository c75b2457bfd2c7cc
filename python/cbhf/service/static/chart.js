// A line over the decisions, with an optional dotted limit and a reading under the pointer.

import { shape } from "./dom.js";

const MARGIN = { left: 46, right: 8, top: 22, bottom: 22 };
const compact = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 }).format;

/** Round values, about `count` steps apart, that cover `low` to `high`. */
function ticks(low, high, count, least = 0) {
  const rough = Math.max((high - low || 1) / count, least);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((size) => size * power >= rough) * power;
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: steps + 1 }, (_, place) => (first + place) * step);
}

/** `points` and `limit` are [decisions, value] pairs. `read` puts a point's value in words. */
export function chart(box, { points, limit = [], read, tick = compact, least, empty }) {
  if (!points.length) return box.replaceChildren(empty);
  const { clientWidth: width, clientHeight: height } = box;
  const values = [...points, ...limit].map(([, value]) => value);
  const levels = ticks(Math.min(0, ...values), Math.max(0, ...values), 5, least);
  const last = points.at(-1)[0];
  const x = (at) => MARGIN.left + (at / last) * (width - MARGIN.left - MARGIN.right);
  const y = (value) =>
    MARGIN.top + ((levels.at(-1) - value) / (levels.at(-1) - levels[0])) * (height - MARGIN.top - MARGIN.bottom);
  const path = (pairs) => pairs.map(([at, value], place) => `${place ? "L" : "M"}${x(at)},${y(value)}`).join("");

  const dot = shape("circle", { class: "dot", r: 5 });
  const reading = shape("text", { class: "reading", x: width - MARGIN.right, y: 8, "text-anchor": "end" });
  function point([at, value]) {
    dot.setAttribute("cx", x(at));
    dot.setAttribute("cy", y(value));
    reading.textContent = `${read(value, at)} at decision ${at.toLocaleString()}`;
  }
  point(points.at(-1));

  const svg = shape(
    "svg",
    { width, height, role: "img", "aria-label": `From ${read(points[0][1], points[0][0])} to ${reading.textContent}` },
    ...levels.flatMap((level) => [
      shape("path", { class: "rule", d: path([[0, level], [last, level]]) }),
      shape("text", { x: MARGIN.left - 8, y: y(level) + 4, "text-anchor": "end" }, tick(level)),
    ]),
    ...ticks(0, last, 5, 1)
      .filter((at) => at <= last)
      .map((at) => shape("text", { x: x(at), y: height - 3, "text-anchor": "middle" }, compact(at))),
    shape("path", { class: "area", d: `${path([[points[0][0], 0], ...points, [last, 0]])}Z` }),
    shape("path", { class: "limit", d: path(limit) }),
    shape("path", { class: "line", d: path(points) }),
    dot,
    reading,
  );
  svg.onpointermove = ({ offsetX }) =>
    point(points.reduce((a, b) => (Math.abs(x(b[0]) - offsetX) < Math.abs(x(a[0]) - offsetX) ? b : a)));
  svg.onpointerleave = () => point(points.at(-1));
  box.replaceChildren(svg);
}
