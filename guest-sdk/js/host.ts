// Guards for calls to the host. The bindings trap on a bad call, or wrap its numbers.

let running = false;

export function beginAttempt(): void {
  running = true;
}

export function requireRunning(): void {
  if (!running) {
    throw new Error(
      "this call needs a running task, but code at the top of a module runs when the task is built: " +
        "move it into the task function",
    );
  }
}

export function count(name: string, value: number | bigint): bigint {
  if ((typeof value !== "bigint" && !Number.isInteger(value)) || value < 0 || value >= 2n ** 64n) {
    throw new RangeError(`\`${name}\` must be a whole number from 0 to 2^64 - 1, not ${typeof value} ${value}`);
  }
  return BigInt(value);
}

export function text(name: string, value: string): string {
  if (typeof value !== "string") {
    throw new TypeError(`\`${name}\` must be a string, not ${typeof value}`);
  }
  return value;
}
