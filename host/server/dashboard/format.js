// Numbers, times and names as people read them.

/** @typedef {import("./types.js").Count} Count */

const grouped = new Intl.NumberFormat("en-US");
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const timed = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {Count} value */
export const count = (value) => grouped.format(value);

/** @param {Count} value */
export const compact = (value) => short.format(value);

/** @param {Count} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;

/** Billionths of a dollar in a decimal string. @param {string} usd */
export function nanos(usd) {
  const [whole, fraction = ""] = usd.split(".");
  return BigInt(whole + fraction.padEnd(9, "0").slice(0, 9));
}

/** The exact dollars, with at least two decimals. @param {bigint} billionths */
export function decimal(billionths) {
  const digits = String(billionths).padStart(10, "0");
  return `${digits.slice(0, -9)}.${digits.slice(-9).replace(/0{1,7}$/, "")}`;
}

/** Dollars to the cent, or to two digits if that says more. @param {bigint} billionths */
export function money(billionths) {
  const step = 10n ** BigInt(Math.min(7, Math.max(0, String(billionths).length - 2)));
  const [whole, fraction] = decimal(((billionths + step / 2n) / step) * step).split(".");
  return `$${count(BigInt(whole))}.${fraction}`;
}

/** @type {[string, bigint][]} */
const TIME_UNITS = [
  ["d", 86_400_000n],
  ["h", 3_600_000n],
  ["m", 60_000n],
  ["s", 1000n],
  ["ms", 1n],
];

/** @param {Count} ms */
function timeParts(ms) {
  let rest = BigInt(ms);
  return TIME_UNITS.flatMap(([unit, size]) => {
    const whole = rest / size;
    rest %= size;
    return whole ? [`${whole}${unit}`] : [];
  });
}

/** As a budget spells it. @param {Count} ms */
export const exactDuration = (ms) => timeParts(ms).join("") || "0s";

/** @param {Count} ms */
export function duration(ms) {
  if (ms >= 60_000)
    return timeParts(BigInt(ms) - (BigInt(ms) % 1000n))
      .slice(0, 2)
      .join(" ");
  return ms > 0 && ms < 1000 ? `${ms}ms` : `${Math.floor(Number(ms) / 100) / 10}s`;
}

/** @param {Count} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Number(size))) / 10));
  return `${count(Math.round((Number(size) / 1024 ** power) * 10) / 10)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {string} at */
export const date = (at) => dated.format(new Date(at));

/** @param {string | number} at */
export const clock = (at) => timed.format(new Date(at));

/** @param {string} at */
export function relative(at) {
  const ms = Date.parse(at) - Date.now();
  if (Math.abs(ms) < 5000) return "just now";
  const [largest] = timeParts(Math.abs(ms));
  return ms < 0 ? `${largest} ago` : `in ${largest}`;
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text @param {number} most */
export function clipped(text, most) {
  return text.length > most ? `${text.slice(0, most)}… (${plural(text.length - most, "more character")})` : text;
}

/** A CSS length. @param {Count} part @param {Count} whole */
export function percent(part, whole) {
  return `${whole > 0 ? Math.max(0, Math.min(100, (100 * Number(part)) / Number(whole))).toFixed(3) : 0}%`;
}
