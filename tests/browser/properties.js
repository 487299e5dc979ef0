// Seeded checks of the modules that have rules of their own, run in the page as the server serves them.

import assert from "node:assert/strict";
import { scenario } from "./scenario.js";

/** `check` runs in the page, with the module and a source of numbers below a bound. It returns what went wrong. */
function property(name, module, check) {
  scenario(name, {}, async ({ page, go }) => {
    await go("/");
    for (const seed of [1, 2, 3]) {
      const tools = await page.evaluateHandle(
        async ({ module, seed }) => ({
          ...(await import(`/assets/${module}.js`)),
          below(bound) {
            seed = (seed * 48_271) % 2_147_483_647;
            return seed % bound;
          },
        }),
        { module, seed },
      );
      assert.equal(await page.evaluate(check, tools), undefined, `seed ${seed}`);
    }
  });
}

property("an updated element equals a new one, and keyed children survive", "dom", ({ h, render, below }) => {
  const describe = (depth) =>
    Array.from({ length: below(6) }, () => ({
      kind: below(4),
      key: below(9),
      title: below(3),
      inside: depth ? describe(depth - 1) : [],
    })).filter(({ key }, n, all) => all.findIndex((other) => other.key === key) === n);
  const build = (parts) =>
    parts.map(({ kind, key, title, inside }) =>
      kind
        ? h(
            ["p", "b", "i"][kind - 1],
            { key: kind === 3 ? key : undefined, id: key, title: title || undefined },
            build(inside),
          )
        : `text ${key}`,
    );
  const live = h("div");
  for (let round = 0; round < 300; round++) {
    const [parts, before] = [describe(2), [...live.querySelectorAll(":scope > i")]];
    render(live, build(parts));
    if (!live.isEqualNode(h("div", {}, build(parts)))) return `round ${round} differs`;
    const isLost = (old) => old.parentNode !== live && parts.some(({ kind, key }) => kind === 3 && `${key}` === old.id);
    if (before.some(isLost)) return `round ${round} replaced a keyed child`;
  }
});

property("dollars are read exactly, and shown to a cent or better", "format", ({ nanos, decimal, money, below }) => {
  for (let round = 0; round < 1000; round++) {
    const value = BigInt(Array.from({ length: 1 + below(28) }, () => below(10)).join(""));
    if (nanos(decimal(value)) !== value) return `${value} is written ${decimal(value)}`;
    const error = (nanos(money(value).replace(/[$,]/g, "")) - value) ** 2n;
    if (error > 5_000_000n ** 2n || error * 20n ** 2n > value ** 2n) return `${value} is shown as ${money(value)}`;
  }
});

property("a graph has each task once, after those it waits for", "graph-layout", ({ layOut, below }) => {
  for (let round = 0; round < 200; round++) {
    const tasks = Array.from({ length: 1 + below(30) }, (_, n) => ({
      key: `${n}`,
      status: "done",
      after: [...new Set(Array.from({ length: n && below(3) }, () => `${below(n)}`))],
    })).reverse();
    const boxes = layOut(tasks).columns.flat();
    const holding = (key) => boxes.filter((box) => box.tasks.some((task) => task.key === key));
    const leadsTo = (source, box) =>
      [...box.from].some((one) => one === source || (!one.tasks.length && leadsTo(source, one)));
    for (const { key, after } of tasks) {
      if (holding(key).length !== 1) return `round ${round}: ${key} is not there once`;
      if (!after.every((other) => leadsTo(holding(other)[0], holding(key)[0])))
        return `round ${round}: ${key} lacks an edge`;
    }
    if (boxes.some(({ from, column }) => [...from].some((source) => source.column !== column - 1)))
      return `round ${round}: an edge skips a column`;
  }
});

property("a timeline keeps its order, and waits take a third of it at most", "scales", ({ timeScale, below }) => {
  for (let round = 0; round < 200; round++) {
    const gaps = Array.from({ length: 1 + below(20) }, () => (below(4) ? 1 + below(1000) : 86_400_000));
    const moments = gaps.reduce((all, gap) => all.concat(all.at(-1) + gap), [0, 5]);
    const { x, breaks } = timeScale(moments, 20_000);
    const places = moments.map((at) => Number.parseFloat(x(at)));
    if (places[0] !== 0 || places.at(-1) !== 100 || places.some((place, n) => place < places[n - 1]))
      return `round ${round}: ${places}`;
    if (breaks.length !== gaps.filter((gap) => gap > 1000).length) return `round ${round} misses a wait`;
    if (breaks.reduce((sum, { width }) => sum + Number.parseFloat(width), 0) > 33.4)
      return `round ${round} is all waits`;
  }
});
