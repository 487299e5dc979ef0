// JSON that keeps whole numbers from 2^53 up, as `bigint`s.

/** @param {string} _key @param {unknown} value @param {{ source?: string }} [context] */
function exactly(_key, value, context) {
  const source = context?.source ?? "";
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
}

/** @param {string} text @returns {any} */
export function parse(text) {
  // A reviver is several times slower, and few replies need it.
  return JSON.parse(text, /\d{16}/.test(text) ? exactly : undefined);
}

/** @param {unknown} whole @param {number} [indent] */
export function stringify(whole, indent) {
  /** @param {bigint} value */
  const number = (value) =>
    Number.isSafeInteger(Number(value)) ? Number(value) : /** @type {any} */ (JSON).rawJSON(String(value));
  return JSON.stringify(whole, (_key, value) => (typeof value === "bigint" ? number(value) : value), indent);
}
