// Plain JavaScript, because the build runs it in Node too.

/**
 * Where each line of the bundle came from.
 *
 * @typedef {object} Origins
 * @property {string[]} paths
 * @property {number[]} files For each line, an index into `paths`, or -1.
 * @property {number[]} lines For each line, its number in that file.
 */

/**
 * Replaces each place in the bundle that `text` names with its place in the source.
 *
 * @param {string} text
 * @param {Origins} origins
 * @returns {string}
 */
export function toSource(text, { paths, files, lines }) {
  return text.replace(/\bbundle\.js:(\d+):\d+/g, (place, line) => {
    const path = paths[files[line - 1] ?? -1];
    return path === undefined ? place : `${path}:${lines[line - 1]}`;
  });
}
