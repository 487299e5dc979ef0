// The engine traps when a timer's callback throws. This makes it a failure of the task.

/** Rejects with the first error that a timer's callback throws. */
export const timerError = new Promise<never>((_, reject) => {
  for (const name of ["setTimeout", "setInterval"] as const) {
    const start: (callback: () => void, delay?: number) => unknown = globalThis[name];
    Reflect.set(globalThis, name, (callback: (...values: unknown[]) => unknown, delay = 0, ...values: unknown[]) =>
      start(() => {
        try {
          callback(...values);
        } catch (error) {
          reject(error);
        }
      }, delay),
    );
  }
});
