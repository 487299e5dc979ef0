// The part of a form that edits a budget.

import { field, typed } from "./dialog.js";
import { h } from "./dom.js";
import { DIMENSIONS, isTime, LABELS, limitOf, show, showExactly, standing } from "./limits.js";

/** @import { Budget, Dimension, Totals } from "./types.js" */

/** The server reads dollars and durations, and says what is wrong with them. @param {string} text @param {Dimension} dimension */
function toLimit(text, dimension) {
  if (text === "" || text === "none") return "none";
  if (dimension === "cost" || isTime(dimension)) return text;
  if (/^\d+([,_]\d{3})*$/.test(text)) return BigInt(text.replace(/\D/g, ""));
  throw new Error(`${LABELS[dimension]} cannot be "${text}": write a whole number, or nothing for no limit.`);
}

/**
 * @param {string} legend Also keeps the fields of two budgets in one form apart.
 * @param {Totals} totals
 * @param {(Dimension | undefined)[]} reached
 */
export function limitFields(legend, totals, reached = []) {
  /** @param {Dimension} dimension */
  function current(dimension) {
    const limit = limitOf(totals.budget, dimension);
    return limit === undefined ? "" : showExactly(limit, dimension);
  }

  /** @param {Dimension} dimension */
  function row(dimension) {
    const spent = `${show(standing(totals, dimension).spent, dimension)} spent`;
    const isReached = reached.includes(dimension);
    const input = h("input", {
      name: `${legend} ${dimension}`,
      value: current(dimension),
      placeholder: "no limit",
      autocomplete: "off",
      maxlength: 40,
      autofocus: isReached,
      onfocus: (event) => event.target.select(),
    });
    const unit = dimension === "cost" ? ", in dollars" : isTime(dimension) ? ", like 90s or 1h30m" : "";
    return field(LABELS[dimension] + unit, [spent, isReached && h("b", {}, " · stopped the run")], input);
  }

  const first = DIMENSIONS.filter((dimension) => dimension === "cost" || current(dimension));
  const others = DIMENSIONS.filter((dimension) => !first.includes(dimension));
  const more = others.length > 0 && h("details", {}, h("summary", {}, "Other limits"), others.map(row));
  return {
    element: h("fieldset", {}, h("legend", {}, legend), first.map(row), more),

    /** Only what was edited, so that another person's change to the rest stays. @param {FormData} values @returns {Budget} */
    changes(values) {
      const edited = DIMENSIONS.flatMap((dimension) => {
        const text = typed(values, `${legend} ${dimension}`);
        return text === current(dimension) ? [] : [[dimension, toLimit(text, dimension)]];
      });
      return Object.fromEntries(edited);
    },
  };
}
