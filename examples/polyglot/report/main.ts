// Words the ranking, and tells what the tasks in all four languages have left of the budget.

import { remaining, reportUsage } from "stipend";

export default function report(top: [string, number][]): string {
  reportUsage({ input: top.length, output: 1 });
  const words = top.map(([word, count]) => `${word} (${count})`).join(", ");
  return `Commonest words: ${words}. Tokens left: ${remaining("tokens")}.`;
}
