import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs';
import { Client } from 'tensord';
import { configure } from 'tensord/tfjs';
import { assertClose } from './support/compare';
import { type Server, startServer } from './support/server';
import { examples, smallNetwork, toTensors } from './support/training';

let server: Server;

before(async () => {
  tf.env().set('PROD', true); // Silences the CPU backend's advice.
  server = await startServer();
  configure({ address: server.address });
  await tf.setBackend('tensord');
});

after(() => server.stop());

/** Once everything queued has run. */
async function serverBytes(): Promise<number> {
  await tf.time(() => {});
  const client = new Client(server.address);
  return (await client.serverInfo().finally(() => client.close())).memoryUsedBytes;
}

/** Runs `work` while the server is frozen: it would never return if it waited for an answer. */
async function whileFrozen<Result>(work: () => Result | Promise<Result>): Promise<Result> {
  server.freeze();
  try {
    return await work();
  } finally {
    process.kill(server.pid, 'SIGCONT');
  }
}

describe('the backend', () => {
  it('has every kernel of the CPU backend', () => {
    const names = (backend: string) =>
      tf
        .getKernelsForBackend(backend)
        .map(({ kernelName }) => kernelName)
        .sort();
    const ours = names('tensord');
    assert.deepEqual(
      names('cpu').filter((name) => !ours.includes(name)),
      [],
    );
  });

  it('queues the calls that it has seen before, and reads without blocking', async () => {
    const step = (value: number) =>
      tf.tidy(() => tf.gather(tf.tensor1d([1, value]).square(), [1]).floorDiv(2));
    step(2).dispose();
    const { reading } = await whileFrozen(async () => {
      const reading = step(6).data();
      assert.equal(
        await Promise.race([reading, sleep(100, 'the event loop turned')]),
        'the event loop turned',
      );
      return { reading };
    });
    assert.deepEqual([...(await reading)], [18]);
  });

  it('waits again when values that matter change', () => {
    const x = tf.tensor1d([5, 6]);
    assert.deepEqual(tf.gather(x, [1]).arraySync(), [6]);
    assert.throws(() => tf.gather(x, [2]), /index value 2 is not in \[0, 1\]/);
    assert.deepEqual(tf.unique(tf.tensor1d([1, 1, 2]).neg()).values.shape, [2]);
    assert.deepEqual(tf.unique(tf.tensor1d([1, 1, 1]).neg()).values.shape, [1]);
    const divide = (by: number) => tf.floorDiv(tf.scalar(6, 'int32'), tf.scalar(by, 'int32'));
    assert.equal(divide(2).arraySync(), 3);
    assert.throws(() => divide(0), { code: 'INVALID_ARGUMENT' });
  });

  /** The server computes the index, from more values than the client follows. */
  const pick = (x: tf.Tensor, index: number) =>
    tf.tidy(() => tf.gather(x, tf.fill([100], index, 'int32').slice(0, 1)));

  it('queues a call on computed indices, whose fault fails only what follows from it', async () => {
    const x = tf.tensor1d([5, 6]);
    for (const index of [0, 1]) pick(x, index).neg();
    tf.fill([100], 2, 'int32');
    const [bad, good] = await whileFrozen(() => [pick(x, 2).neg(), pick(x, 1).neg()]);
    assert.deepEqual(await good.array(), [-6]);
    await assert.rejects(bad.data(), { code: 'INVALID_ARGUMENT', message: /GatherV2.*2/ });
    assert.throws(() => bad.neg().dataSync(), { code: 'INVALID_ARGUMENT' });
    assert.deepEqual(pick(x, 0).arraySync(), [5]);
  });

  it('keeps the weights when a training step has a bad computed index', () => {
    const weights = tf.variable(tf.tensor1d([5, 6]));
    const step = (index: number) => tf.train.sgd(1).minimize(() => pick(weights, index).sum());
    for (const index of [0, 1]) step(index);
    assert.throws(() => step(2), /index value 2 is not in \[0, 1\]/);
    assert.deepEqual(weights.arraySync(), [4, 5]);
  });

  it('tells attributes apart that JSON does not', () => {
    const values = [NaN, Infinity, -Infinity, 0, -0];
    for (const value of [...values, ...values, ...values])
      assert.equal(tf.fill([], value).arraySync(), value);
  });

  it('reads without waiting what it has read before from the same small inputs', async () => {
    const size = (side: number) =>
      tf.tidy(() => tf.tensor1d([2, side]).prod().div(-0).add(1).arraySync());
    const area = (side: number) => tf.tidy(() => tf.tensor1d([2, side]).prod().arraySync());
    const expected = [6, 8, -Infinity, Infinity];
    assert.deepEqual([area(3), area(4), size(1), size(-1)], expected);
    assert.deepEqual(await whileFrozen(() => [area(3), area(4), size(1), size(-1)]), expected);
  });

  it('stays right and small across more signatures than it remembers', async () => {
    const before = await serverBytes();
    let nearlyFull = 0;
    for (let value = 0; value < 9000; value++) {
      if (value === 7000) nearlyFull = (await serverBytes()) - before;
      const sum = tf.tidy(() => tf.fill([], value).add(tf.fill([], value)));
      if (value % 500 === 0) assert.equal(sum.arraySync(), 2 * value);
      sum.dispose();
    }
    const kept = (await serverBytes()) - before;
    assert.ok(kept < nearlyFull / 2, `the server keeps ${kept} bytes, and had ${nearlyFull}`);
  });

  for (const length of [4, 100_000, 1_000_000]) {
    it(`is not affected by changes to an array of ${length} after it is given or read`, () => {
      const given = new Float32Array(length).fill(1);
      const x = tf.tensor(given);
      given.fill(2);
      x.dataSync().fill(3);
      assert.equal(x.sum().arraySync(), length);
      assert.equal(x.dataSync()[0], 1);
    });
  }

  it('takes tensors from the CPU backend and gives them back', async () => {
    await tf.setBackend('cpu');
    const integers = tf.tensor1d([1, 2, 3, 4], 'int32');
    const floats = integers.toFloat().reshape([2, 2]);
    await tf.setBackend('tensord');
    const product = tf.matMul(floats, floats);
    assert.equal(integers.sum().dtype, 'int32');
    await tf.setBackend('cpu');
    assert.deepEqual(product.neg().arraySync(), [
      [-7, -10],
      [-15, -22],
    ]);
    await tf.setBackend('tensord');
  });

  const TEXTS = ['abc', 'ab\r\n', 'a\u00a0b\u2003\ufeffc\v', 'é😀', '', 'A.b-c'];
  const PATTERNS = ['(a)(b)', '\\s+', '[\\s.-]', '.', 'b*', '\\u00e9', '(?<x>b)', '[^a]', '(?=b)'];
  const REWRITES = ['-', '$2$1', '\\2\\1', '<$&>', '$$1', '$10', '$<x>', "$`$'", 'c:\\dir'];
  for (const pattern of [...PATTERNS, '^a|c$', '(?:(a)|b)+', '\\w{2}', '[[:alpha:]]']) {
    it(`replaces ${pattern} as JavaScript does`, () => {
      for (const rewrite of REWRITES) {
        for (const all of [true, false]) {
          const regex = new RegExp(pattern, all ? 'g' : '');
          assert.deepEqual(
            tf.string.staticRegexReplace(TEXTS, pattern, rewrite, all).arraySync(),
            TEXTS.map((text) => Buffer.from(text.replace(regex, rewrite)).toString()),
            rewrite,
          );
        }
      }
    });
  }

  it('lets a complex tensor move to the CPU backend', async () => {
    const z = tf.complex([1, 2], [3, 4]);
    await tf.setBackend('cpu');
    const parts = [tf.real(z).arraySync(), tf.imag(z).arraySync(), [...z.dataSync()]];
    z.dispose();
    await tf.setBackend('tensord');
    assert.deepEqual(parts, [
      [1, 2],
      [3, 4],
      [1, 3, 2, 4],
    ]);
  });

  it('draws on a canvas', () => {
    let painted: number[] = [];
    const context = {
      createImageData: (width: number, height: number) => ({
        data: new Uint8ClampedArray(width * height * 4),
      }),
      putImageData: ({ data }: ImageData) => (painted = [...data]),
    };
    const canvas = { getContext: () => context } as unknown as HTMLCanvasElement;
    tf.browser.draw(tf.tensor2d([[0, 0.1]]).mul<tf.Tensor2D>(2), canvas, {
      imageOptions: { alpha: 0.5 },
    });
    assert.deepEqual(painted, [0, 0, 0, 128, 51, 51, 51, 128]);
    tf.browser.draw(tf.tensor3d([1, 2, 3, 4], [1, 1, 4], 'int32'), canvas);
    assert.deepEqual([painted, canvas.width], [[1, 2, 3, 4], 1]);
    assert.throws(() => tf.browser.draw(tf.tensor2d([[2]]), canvas), /range \[0 - 1\], got 2/);
  });

  it('frees disposed tensors on the server, in all their shapes', async () => {
    const before = await serverBytes();
    const kept = tf.tidy(() =>
      tf
        .fill([1 << 20], 1)
        .reshape([1024, 1024])
        .neg()
        .flatten(),
    );
    kept.sum().dispose();
    const held = (await serverBytes()) - before;
    assert.ok(held >= 4 << 20 && held < 5 << 20, `holds ${held} bytes`);
    kept.dispose();
    assert.ok((await serverBytes()) - before < 1 << 16);
  });

  it("leaves the server's memory flat over a thousand inferences", async () => {
    const model = smallNetwork();
    const data = examples(8);
    const infer = async (times: number) => {
      for (let i = 0; i < times; i++) {
        const y = tf.tidy(() => model.predict(toTensors(data)[0]) as tf.Tensor);
        await y.data();
        y.dispose();
      }
      return serverBytes();
    };
    const warm = await infer(5);
    const growth = (await infer(1000)) - warm;
    assert.ok(growth < 4096, `grew by ${growth} bytes`);
  });

  it('trains a convolutional network to the same loss as the CPU backend', async () => {
    const train = async (backend: string) => {
      await tf.setBackend(backend);
      const { history } = await smallNetwork().fit(...toTensors(examples(60)), {
        epochs: 5,
        batchSize: 20,
        shuffle: false,
        verbose: 0,
      });
      return history.loss as number[];
    };
    const expected = await train('cpu');
    const losses = await train('tensord');
    assertClose([{ shape: [], data: losses }], [{ shape: [], data: expected }]);
    assert.ok(losses[4] < 0.9 * losses[0], `the losses were ${losses.join(', ')}`);
  });
});
