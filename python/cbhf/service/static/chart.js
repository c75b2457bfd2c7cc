// A line over decisions or dates, with an optional band and dotted limit, and a reading under the pointer.

import { shape, whole } from "./dom.js";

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

/** A horizontal axis says where it starts, and how a place on it is written. */
const DECISIONS = {
  start: () => 0,
  label: compact,
  where: (at) => `at decision ${whole(at)}`,
};

const DAY_MS = 86_400_000;
const day = (at) => new Date(at * DAY_MS).toLocaleDateString(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

/** The place of a date such as "2027-01-15" on the axis `DATES`, which shows at least a week. */
export const dayNumber = (date) => Date.parse(date) / DAY_MS;
export const DATES = {
  start: (first, last) => Math.min(first, last - 6),
  label: day,
  where: (at) => `on ${day(at)}`,
};

/**
 * Draws a chart in `box`.
 *
 * `points` and `limit` are [place, value] pairs, and `band` has [place, low, high]. The vertical
 * axis covers these and the values in `cover`, in steps of at least `least`. `read` puts a point's
 * value in words, and `empty` is shown if there is no point.
 */
export function chart(box, { points, limit = [], band = [], axis = DECISIONS, cover = [0], least, read, tick = compact, empty }) {
  if (!points.length) return box.replaceChildren(empty);
  const { clientWidth: width, clientHeight: height } = box;
  const values = [...cover, ...[...points, ...limit, ...band].flatMap((point) => point.slice(1))];
  const levels = ticks(Math.min(...values), Math.max(...values), 5, least);
  const last = points.at(-1)[0];
  const first = axis.start(points[0][0], last);
  const x = (at) => MARGIN.left + ((at - first) / (last - first)) * (width - MARGIN.left - MARGIN.right);
  const y = (value) =>
    MARGIN.top + ((levels.at(-1) - value) / (levels.at(-1) - levels[0])) * (height - MARGIN.top - MARGIN.bottom);
  const path = (pairs) => pairs.map(([at, value], place) => `${place ? "L" : "M"}${x(at)},${y(value)}`).join("");

  const shaded = band.length
    ? [...band, ...band.map(([at, , high]) => [at, high]).reverse()]
    : [[points[0][0], 0], ...points, [last, 0]];

  const dot = shape("circle", { class: "dot", r: 5 });
  const reading = shape("text", { class: "reading", x: width - MARGIN.right, y: 8, "text-anchor": "end" });
  function point([at, value]) {
    dot.setAttribute("cx", x(at));
    dot.setAttribute("cy", y(value));
    reading.textContent = `${read(value, at)} ${axis.where(at)}`;
  }
  point(points.at(-1));

  const svg = shape(
    "svg",
    { width, height, role: "img", "aria-label": `From ${read(points[0][1], points[0][0])} to ${reading.textContent}` },
    ...levels.flatMap((level) => [
      shape("path", { class: "rule", d: path([[first, level], [last, level]]) }),
      shape("text", { x: MARGIN.left - 8, y: y(level) + 4, "text-anchor": "end" }, tick(level)),
    ]),
    ...ticks(first, last, 5, 1)
      .filter((at) => first <= at && at <= last)
      .map((at) => shape("text", { x: x(at), y: height - 3, "text-anchor": "middle" }, axis.label(at))),
    shape("path", { class: band.length ? "band" : "area", d: `${path(shaded)}Z` }),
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
