// Measures how long a warm inference of each published model holds the event loop. Prints one JSON
// object a line: of each inference's longest hold, the median, the 99th percentile and the largest.
//
//   node build/bench/event-loop.js [--runs=200] [--warm_up=50] [--workers=N] [--only=REGEX]

import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { configure } from 'tensord/tfjs';
import * as tf from 'tensord/tfjs-node';
import { infer, inputFor, load, MAIN_MODELS } from '../test/support/published';
import { startServer } from '../test/support/server';
import { median } from './statistics';

/** The most milliseconds that the loop is busy between two ticks of a timer, while `work` runs. */
async function longestHold(work: () => Promise<unknown>): Promise<number> {
  let longest = 0;
  let before = performance.eventLoopUtilization().active;
  const timer = setInterval(() => {
    const { active } = performance.eventLoopUtilization();
    longest = Math.max(longest, active - before);
    before = active;
  }, 1);
  await work();
  await sleep(2); // Takes in the last stretch, and what it left for the loop's next turn.
  clearInterval(timer);
  return longest;
}

async function main(): Promise<void> {
  const { values: flags } = parseArgs({
    options: {
      runs: { type: 'string', default: '200' },
      warm_up: { type: 'string', default: '50' },
      workers: { type: 'string' },
      only: { type: 'string', default: '' },
    },
  });
  const runs = Number(flags.runs);
  if (!(runs >= 1)) throw new Error(`--runs must be at least 1, got ${flags.runs}`);
  const server = await startServer(...(flags.workers ? [`--workers=${flags.workers}`] : []));
  configure({ address: server.address });
  await tf.setBackend('tensord');

  for (const published of MAIN_MODELS.filter(({ name }) => new RegExp(flags.only).test(name))) {
    const model = await load(published);
    const input = inputFor(published);
    const run = () => infer(model, published, input);
    for (let i = 0; i < Number(flags.warm_up); i++) await run();
    const holds: number[] = [];
    while (holds.length < runs) holds.push(await longestHold(run));
    model.dispose();
    holds.sort((a, b) => a - b);
    const p99 = holds[Math.ceil(runs * 0.99) - 1];
    const holdMs = { median: median(holds), p99, max: holds.at(-1) };
    console.log(JSON.stringify({ name: published.name, holdMs }));
  }
  await server.stop();
}

void main();
