// The addresses of the pages.

/** @typedef {Record<string, string | number | null | undefined>} Query Empty values are left out. */

/** @param {string} path @param {Query} [query] */
export function withQuery(path, query = {}) {
  const text = new URLSearchParams(
    Object.entries(query).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])),
  );
  return text.size ? `${path}?${text}` : path;
}

/** @param {Query} [filter] */
export const runsLink = (filter) => withQuery("#/runs", filter);

/** @param {{ run: string, account?: string | null }} run */
export const runLink = ({ run, account }) => withQuery("#/run", { id: run, account });

/** @param {string} path */
export const accountLink = (path) => withQuery("#/account", { path });

export function currentRoute() {
  const [page, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { page: page || "runs", query: new URLSearchParams(query.join("?")) };
}
