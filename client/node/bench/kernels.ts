// Times every kernel on about a million resident elements, on a server and on the CPU backend, in
// interleaved rounds. With --scaling it compares 40 million with 4 million, both on the server.
// Prints one JSON object a line.
//
//   node build/bench/kernels.js [--rounds=3] [--workers=N] [--only=REGEX] [--scaling]

import { parseArgs } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { configure } from 'tensord/tfjs';
import { CALLS, prepare } from '../test/calls';
import { type Call, Random } from '../test/calls/random';
import { startServer } from '../test/support/server';
import { median } from './statistics';

const ELEMENTS = 1e6;
const ROUND_MS = 20;

/** Returns what measures one run, in milliseconds. Its tensors belong to the current scope. */
async function timer(backend: string, kernel: string, call: Call): Promise<() => Promise<number>> {
  await tf.setBackend(backend);
  const run = prepare(kernel, call);
  const time = async (count: number) => {
    await tf.setBackend(backend);
    const { kernelMs } = await tf.time(() => {
      for (let i = 0; i < count; i++) tf.dispose(run());
    });
    return (kernelMs as number) / count;
  };
  const first = await time(1);
  const warm = backend === 'cpu' ? first : await time(2);
  return () => time(Math.ceil(ROUND_MS / warm));
}

async function medians(kernel: string, entrants: [string, Call][], rounds: number) {
  tf.engine().startScope();
  const timers = [];
  for (const [backend, call] of entrants) timers.push(await timer(backend, kernel, call));
  const times = timers.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, measure] of timers.entries()) times[i].push(await measure());
  }
  tf.engine().endScope();
  return times.map(median);
}

async function main(): Promise<void> {
  const { values: flags } = parseArgs({
    options: {
      rounds: { type: 'string', default: '3' },
      workers: { type: 'string', default: '1' },
      only: { type: 'string', default: '' },
      scaling: { type: 'boolean', default: false },
    },
  });
  tf.enableProdMode();
  const server = await startServer(`--workers=${flags.workers}`);
  configure({ address: server.address });
  for (const [seed, [name, make]] of Object.entries(CALLS).entries()) {
    if (!new RegExp(flags.only).test(name)) continue;
    const call = (stretch: number) => make(new Random(seed, ELEMENTS, stretch));
    const entrants: [string, Call][] = flags.scaling
      ? [
          ['tensord', call(40)],
          ['tensord', call(4)],
        ]
      : [
          ['tensord', call(1)],
          ['cpu', call(1)],
        ];
    const [ms, peerMs] = await medians(name, entrants, Number(flags.rounds));
    console.log(JSON.stringify({ name, ms, peerMs }));
  }
  await server.stop();
}

void main();
