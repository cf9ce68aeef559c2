// npm run simulate -- [SEEDS] [FIRST_SEED]
import { simulate } from './simulate.ts';

const [seeds = 10_000, first = 0] = process.argv.slice(2).map(Number);
const total = { done: 0, aborted: 0, lost: 0, resumes: 0 };
for (let seed = first; seed < first + seeds; seed++) {
  const outcome = await simulate(seed);
  for (const key in total) total[key] += outcome[key];
}
console.log(
  `${seeds} seeds passed: ${total.done} jobs done, ${total.aborted} aborted, ${total.lost} lost with their session; ${total.resumes} resumes.`,
);
