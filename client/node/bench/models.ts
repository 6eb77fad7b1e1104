// Times published models and a training step on the backends tensord, wasm and cpu: warm, from
// JavaScript arrays to JavaScript arrays, in interleaved rounds. Prints one JSON object a line, and
// fails if our results differ from the CPU backend's.
//
//   node build/bench/models.js [--rounds=5] [--workers=N] [--only=REGEX] [--peers=wasm,cpu]

import { parseArgs } from 'node:util';
import '@tensorflow/tfjs-backend-wasm';
import { configure } from 'tensord/tfjs';
import * as tf from 'tensord/tfjs-node';
import { relativeError, TOLERANCE, type Values } from '../test/support/compare';
import { infer, inputFor, load, MAIN_MODELS } from '../test/support/published';
import { startServer } from '../test/support/server';
import { examples, smallNetwork, toTensors } from '../test/support/training';
import { median } from './statistics';

/** In a round, and to warm up, each backend repeats the work for this long, and at least once. */
const ROUND_MS = 250;
const WARM_UP_MS = 1000;
/** By then a prediction is replayed, as it is while it is timed. */
const STEPS_BEFORE_COMPARING = 4;
const TRAINING_BATCH = 32;

interface Workload {
  name: string;
  /** Backends that lack one of its kernels. */
  unable?: string[];
  /** Sets the work up on the current backend. */
  prepare(): Promise<{ run: () => Promise<Values[]>; dispose: () => void }>;
}

const WORKLOADS: Workload[] = [
  ...MAIN_MODELS.map((published): Workload => ({
    name: published.name,
    async prepare() {
      const model = await load(published);
      const input = inputFor(published);
      return { run: () => infer(model, published, input), dispose: () => model.dispose() };
    },
  })),
  {
    name: 'training-step',
    unable: ['wasm'], // It has no Conv2DBackpropFilter.
    prepare() {
      const model = smallNetwork();
      const batch = examples(TRAINING_BATCH);
      const run = async () => {
        const tensors = toTensors(batch);
        const loss = (await model.trainOnBatch(...tensors)) as number;
        tf.dispose(tensors);
        return [{ shape: [], data: [loss] }];
      };
      return Promise.resolve({ run, dispose: () => model.dispose() });
    },
  },
];

/** The median time of a run, in milliseconds. */
async function repeatFor(durationMs: number, run: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (const end = performance.now() + durationMs; performance.now() < end;) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return median(times);
}

async function measure(workload: Workload, backends: string[], rounds: number) {
  const entrants = [];
  for (const backend of backends) {
    if (!(await tf.setBackend(backend))) throw new Error(`the backend ${backend} did not start`);
    const work = await workload.prepare();
    // Training changes its weights, so every backend is compared at the same step.
    for (let step = 0; step < STEPS_BEFORE_COMPARING; step++) await work.run();
    const result = await work.run();
    if (backend !== 'cpu') await repeatFor(WARM_UP_MS, work.run);
    entrants.push({ backend, ...work, result, times: [] as number[] });
  }
  for (let round = 0; round < rounds; round++) {
    for (const { backend, run, times } of entrants) {
      await tf.setBackend(backend);
      times.push(await repeatFor(ROUND_MS, run));
    }
  }
  for (const { dispose } of entrants) dispose();

  const [ours, ...peers] = entrants;
  const byPeer = (value: (peer: typeof ours) => number) =>
    Object.fromEntries(peers.map((peer) => [peer.backend, value(peer)]));
  return {
    name: workload.name,
    ms: { tensord: median(ours.times), ...byPeer(({ times }) => median(times)) },
    error: byPeer(({ result }) => relativeError(ours.result, result)),
  };
}

async function main(): Promise<void> {
  const { values: flags } = parseArgs({
    options: {
      rounds: { type: 'string', default: '5' },
      workers: { type: 'string' },
      only: { type: 'string', default: '' },
      peers: { type: 'string', default: 'wasm,cpu' },
    },
  });
  const rounds = Number(flags.rounds);
  if (!(rounds >= 1)) throw new Error(`--rounds must be at least 1, got ${flags.rounds}`);
  const peers = flags.peers.split(',');
  tf.enableProdMode();
  const server = await startServer(...(flags.workers ? [`--workers=${flags.workers}`] : []));
  configure({ address: server.address });

  for (const workload of WORKLOADS.filter(({ name }) => new RegExp(flags.only).test(name))) {
    const able = peers.filter((peer) => !workload.unable?.includes(peer));
    const row = await measure(workload, ['tensord', ...able], rounds);
    console.log(JSON.stringify(row));
    // WebAssembly is no reference: on basic-pitch, it is 5e-4 from the CPU backend itself.
    if (peers.includes('cpu') && !(row.error.cpu <= TOLERANCE)) {
      console.error(`${row.name} differs from the CPU backend by ${row.error.cpu}`);
      process.exitCode = 1;
    }
  }
  await server.stop();
}

void main();
