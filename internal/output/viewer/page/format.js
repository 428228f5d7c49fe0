export const ABSENT = "–";

/**
 * @param {number} value
 * @param {Unit[]} units the largest first
 * @returns {string} three significant digits
 */
function scaled(value, units) {
  const [size, unit] =
    units.find(([size, , from = 1]) => Math.abs(value) >= size * from * 0.9995) ?? units[units.length - 1];
  const count = value / size;
  return `${Math.abs(count) >= 100 ? Math.round(count) : Number(count.toPrecision(3))} ${unit}`;
}

/** @type {Unit[]} as findings write them, and as the server's search expects */
const TIME_UNITS = [
  [8.64e13, "days", 2],
  [3.6e12, "h", 2],
  [6e10, "min", 10],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

/** @type {Unit[]} */
const SIZE_UNITS = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];

/** @type {(ns: Maybe<number>) => string} */
export const duration = (ns) => (ns == null ? ABSENT : ns === 0 ? "0" : scaled(ns, TIME_UNITS));

/** @type {(by: number, format?: (size: number) => string) => string} */
export const change = (by, format = duration) => (by > 0 ? "+" : by < 0 ? "−" : "") + format(Math.abs(by));

/** @type {(count: Maybe<number>) => string} */
export const bytes = (count) => (count == null ? ABSENT : scaled(count, SIZE_UNITS));

/** @type {(ratio: Maybe<number>) => string} */
export const percent = (ratio) => (ratio == null ? ABSENT : `${Math.round(ratio * 100)}%`);

const NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

/** @type {(value: Maybe<number>) => string} */
export const number = (value) => (value == null ? ABSENT : NUMBERS.format(value));

/**
 * @param {number} perSecond
 * @returns {string} by the minute, the hour or the day where a second has too few
 */
export function rate(perSecond) {
  /** @type {[number, string][]} */
  const periods = [
    [1, "s"],
    [60, "min"],
    [3600, "h"],
  ];
  const [seconds, unit] = periods.find(([seconds]) => perSecond === 0 || perSecond * seconds >= 1) ?? [86_400, "day"];
  const count = perSecond * seconds;
  return `${number(count >= 100 ? Math.round(count) : Number(count.toPrecision(2)))}/${unit}`;
}

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(shape: Maybe<number[]>) => string} */
export const dimensions = (shape) => (shape ? shape.join(" × ") || "scalar" : ABSENT);

/**
 * @param {string} code such as "missing_parent"
 * @returns {string} such as "Missing parent"
 */
export function words(code) {
  const text = code.replaceAll("_", " ").replace(/\b(gpu|id)\b/g, (word) => word.toUpperCase());
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @type {(time: string | number) => string} in the reader's time zone; Sweden writes ISO 8601 */
export const wholeMoment = (time) => new Date(time).toLocaleString("sv-SE");

/** @type {(time: string | number) => string} without the date if that is today's */
export const moment = (time) => wholeMoment(time).replace(wholeMoment(Date.now()).replace(/\S+$/, ""), "");

/**
 * @param {string | number} time
 * @param {string | number} earlier the time that the reader has just read
 * @returns {string} with its date unless the two have the same
 */
export function momentAfter(time, earlier) {
  const [date, clock] = wholeMoment(time).split(" ");
  return wholeMoment(earlier).startsWith(date) ? clock : wholeMoment(time);
}

/** @type {(from: string | number, to: string | number) => string} */
export const fromTo = (from, to) => `${moment(from)} to ${momentAfter(to, from)}`;

/** @type {(time: string | number) => string} such as "GMT+1" */
export const zoneName = (time) =>
  new Intl.DateTimeFormat("en-US", { timeZoneName: "shortOffset" })
    .formatToParts(new Date(time))
    .findLast(({ type }) => type === "timeZoneName")
    ?.value.replace(/^GMT(\+0$)?/, "UTC") ?? "";

/**
 * The server writes times in UTC, and the page shows all in the reader's zone.
 * @param {string} text with names in backticks, which stay as they are
 * @param {Maybe<string>[]} near times that a clock without a date is close to
 * @returns {string}
 */
export function inReadersZone(text, near = []) {
  const clock = /`[^`]*`|(?<![\w.:-])(?:(\d{4}-\d\d-\d\d) )?(\d\d:\d\d:\d\d)(?![\w:])(?: UTC)?/g;
  const known = near.flatMap((time) => (time ? Date.parse(time) : []));
  return text.replace(clock, (whole, date, time) => {
    if (!time) return whole;
    const meant = date ? Date.parse(`${date}T${time}Z`) : nearestAt(time, known);
    return Number.isNaN(meant) ? whole : moment(meant);
  });
}

/**
 * @param {string} clock such as "12:19:37", in UTC
 * @param {number[]} times
 * @returns {number} when the clock showed that, nearest to any of the times; or NaN
 */
function nearestAt(clock, times) {
  const DAY_MS = 86_400_000;
  const sinceMidnight = Date.parse(`1970-01-01T${clock}Z`);
  const candidates = times.map((near) => {
    const ms = sinceMidnight + Math.round((near - sinceMidnight) / DAY_MS) * DAY_MS;
    return { ms, distance: Math.abs(ms - near) };
  });
  return candidates.sort((a, b) => a.distance - b.distance).at(0)?.ms ?? NaN;
}

/**
 * @param {string} text a time in RFC 3339, or a time ago such as "15m"
 * @returns {number} milliseconds since 1970, or NaN
 */
export function momentOf(text) {
  /** @type {Record<string, number>} */
  const seconds = { s: 1, m: 60, h: 3600, d: 86_400 };
  const [, count, unit] = /^(\d+)([smhd])$/.exec(text) ?? [];
  return unit ? Date.now() - Number(count) * seconds[unit] * 1000 : Date.parse(text);
}

/**
 * @param {number} ms
 * @returns {string} a length of time on the clock, such as "1 h 5 min"
 */
export function elapsed(ms) {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 2) return `${Math.max(0, Math.round(ms / 1000))} s`;
  if (minutes < 60) return `${minutes} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.round(minutes / 1440)} days`;
}

/**
 * @param {number} ns
 * @param {number} step the distance to the next tick, which sets the precision
 * @returns {string}
 */
export function tickLabel(ns, step) {
  if (ns === 0) return "0";
  const [size, unit] = TIME_UNITS.slice(3).find(([size]) => Math.abs(ns) >= size) ?? [1, "ns"];
  return `${Number((ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step)))))} ${unit}`;
}
