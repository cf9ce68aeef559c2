export const MIB = 2 ** 20;

export const percentile = (values: number[], share: number) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))]!;
export const median = (values: number[]) => percentile(values, 0.5);

export const wallMs = () => performance.now();
export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * Runs every contender once a round, in an order that changes, and gives each one's median in milliseconds.
 * `check` sees every result, outside the timing. The first rounds only warm up.
 */
export async function race(contenders, check, { rounds = 11, warmUps = 2, clock = wallMs } = {}): Promise<any> {
  const names = Object.keys(contenders);
  const times = Object.fromEntries(names.map((name) => [name, [] as number[]]));
  for (let round = 0; round < warmUps + rounds; round++) {
    const first = (round >> 1) % names.length;
    const order = [...names.slice(first), ...names.slice(0, first)];
    for (const name of round % 2 ? order.toReversed() : order) {
      const start = clock();
      const result = await contenders[name]();
      if (round >= warmUps) times[name]!.push(clock() - start);
      await check(result, name);
    }
  }
  return Object.fromEntries(names.map((name) => [name, median(times[name]!)]));
}

export const mibPerSecond = (bytes: number, ms: number) => bytes / MIB / (ms / 1000);
