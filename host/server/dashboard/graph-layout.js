// Places a workflow's tasks in columns, each to the right of all that it waits for.

/** @import { OutlineTask } from "./types.js" */
/**
 * @typedef {{ tasks: OutlineTask[], column: number, y: number, from: Set<Box> }} Box One task, several that are
 *   drawn as one, or with none a lane that carries an edge past a column. `y` is its middle.
 */

export const BOX_HEIGHT = 58;
const LANE_HEIGHT = 2;
const GAP = 14;
const MOST_ROWS = 6;
const MOST_COLUMNS = 30;

/** What a reader looks for first. */
const URGENCY = ["failed", "paused", "running", "cancelled", "waiting", "done", "skipped"];
/** @param {OutlineTask} task */
const urgency = (task) => URGENCY.indexOf(task.status);

/** Without recursion, since a chain can be long. @param {OutlineTask[]} tasks */
function stagesOf(tasks) {
  const unmet = new Map(tasks.map((task) => [task, task.after.length]));
  const dependents = new Map(tasks.map(({ key }) => [key, /** @type {OutlineTask[]} */ ([])]));
  for (const task of tasks) for (const key of task.after) dependents.get(key)?.push(task);
  const stages = [];
  for (let stage = tasks.filter(({ after }) => !after.length); stage.length; ) {
    stages.push(stage);
    stage = stage
      .flatMap(({ key }) => dependents.get(key) ?? [])
      .filter((task) => unmet.set(task, (unmet.get(task) ?? 0) - 1).get(task) === 0);
  }
  return stages;
}

/** @param {OutlineTask[]} stage */
function groupsOf(stage) {
  if (stage.length <= MOST_ROWS) return stage.map((task) => [task]);
  const sorted = stage.toSorted((a, b) => urgency(a) - urgency(b));
  return [...sorted.slice(0, MOST_ROWS - 1).map((task) => [task]), sorted.slice(MOST_ROWS - 1)];
}

/** Stacks a column around 0, each box near those that lead to it. Gives its height. @param {Box[]} column */
function stack(column) {
  const pull = (/** @type {Box} */ { from }) => [...from].reduce((sum, { y }) => sum + y / from.size, 0);
  const size = (/** @type {Box} */ box) => (box.tasks.length ? BOX_HEIGHT : LANE_HEIGHT) + GAP;
  const height = column.reduce((sum, box) => sum + size(box), 0);
  let top = -height / 2;
  for (const box of column.sort((a, b) => pull(a) - pull(b))) {
    box.y = top + size(box) / 2;
    top += size(box);
  }
  return height;
}

/** Of a long graph, only the stages around the most urgent task are placed. @param {OutlineTask[]} tasks */
export function layOut(tasks) {
  const stages = stagesOf(tasks);
  const focus = tasks.reduce((most, task) => (urgency(task) < urgency(most) ? task : most));
  const first = Math.max(
    0,
    Math.min(stages.findIndex((stage) => stage.includes(focus)) - 2, stages.length - MOST_COLUMNS),
  );
  /** @type {Box[][]} */
  const columns = stages
    .slice(first, first + MOST_COLUMNS)
    .map((stage, column) => groupsOf(stage).map((group) => ({ tasks: group, column, y: 0, from: new Set() })));
  const boxes = columns.flat();
  const boxOf = new Map(boxes.flatMap((box) => box.tasks.map(({ key }) => [key, box])));

  /** All the long edges of one box share its lanes. @type {Map<Box, Box>} */
  const lanes = new Map();
  for (const box of boxes) {
    for (let source of new Set(box.tasks.flatMap(({ after }) => after.flatMap((key) => boxOf.get(key) ?? [])))) {
      while (source.column + 1 < box.column) {
        /** @type {Box} */
        const lane = lanes.get(source) ?? { tasks: [], column: source.column + 1, y: 0, from: new Set([source]) };
        if (!lanes.has(source)) columns[lane.column].push(lane);
        lanes.set(source, lane);
        source = lane;
      }
      box.from.add(source);
    }
  }
  return { columns, height: Math.max(...columns.map(stack)), first, stages: stages.length };
}
