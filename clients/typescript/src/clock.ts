import { sleep } from "./sleep.js";

/** The time that waits and renewals follow. The test server has its own. */
export interface Clock {
  now(): number;
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** Runs `job` after `ms`, without keeping the process alive. Gives what cancels it. */
  later(ms: number, job: () => Promise<void>): () => void;
}

/** The option that gives a client another clock. It is not part of the package's interface. */
export const CLOCK = Symbol("clock");

export const realClock: Clock = {
  now: () => performance.now(),
  sleep,
  later(ms, job) {
    const timer = setTimeout(job, ms).unref();
    return () => clearTimeout(timer);
  },
};

/** Moves with a server's manual clock, and stops at each timer on the way. */
export class ManualClock implements Clock {
  readonly #moveServer: (ms: number) => Promise<void>;
  readonly #timers = new Set<{ at: number; job: () => Promise<void> }>();
  #now = 0;
  #moving: Promise<unknown> = Promise.resolve();

  constructor(moveServer: (ms: number) => Promise<void>) {
    this.#moveServer = moveServer;
  }

  now(): number {
    return this.#now;
  }

  sleep(ms: number): Promise<void> {
    const target = this.#now + Math.round(ms);
    const moved = this.#moving.then(() => this.#runUntil(target));
    this.#moving = moved.catch(() => {});
    return moved;
  }

  later(ms: number, job: () => Promise<void>): () => void {
    const timer = { at: this.#now + Math.round(ms), job };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  async #runUntil(target: number): Promise<void> {
    for (;;) {
      const [next] = [...this.#timers].sort((a, b) => a.at - b.at);
      if (!next || next.at > target) return this.#moveTo(target);
      await this.#moveTo(next.at);
      if (this.#timers.delete(next)) await next.job();
    }
  }

  async #moveTo(time: number): Promise<void> {
    if (time <= this.#now) return;
    await this.#moveServer(time - this.#now);
    this.#now = time;
  }
}
