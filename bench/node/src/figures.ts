/** One call, which says whether it was admitted. */
export type Call = () => Promise<boolean>;

export interface Load {
  milliseconds: number;
  callers: number;
  /** Each caller's requests a second. Without it, a caller never pauses. */
  pace?: number;
}

/** Runs the callers at once, and gives the figures that `weir-bench` does. */
export async function measure(call: Call, { milliseconds, callers, pace }: Load): Promise<Record<string, number>> {
  const latencies: number[] = [];
  let admitted = 0;
  const began = performance.now();
  const cpuBefore = process.cpuUsage();

  async function caller(): Promise<void> {
    for (let sent = 0; performance.now() - began < milliseconds; sent++) {
      const early = pace ? began + (sent * 1000) / pace - performance.now() : 0;
      if (early > 0) await new Promise((resolve) => setTimeout(resolve, early));
      const start = performance.now();
      if (await call()) admitted++;
      latencies.push(performance.now() - start);
    }
  }
  await Promise.all(Array.from({ length: callers }, caller));

  const seconds = (performance.now() - began) / 1000;
  const { user, system } = process.cpuUsage(cpuBefore);
  const sorted = Float64Array.from(latencies).sort();
  return {
    requests: sorted.length,
    admitted,
    p50_ms: sorted[Math.floor(sorted.length * 0.5)],
    p99_ms: sorted[Math.floor(sorted.length * 0.99)],
    seconds,
    cpu_seconds: (user + system) / 1e6,
  };
}
