import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import * as tf from '@tensorflow/tfjs';
import { exportFunction, exportModel } from 'tensord/tfjs';
import { useBackend } from './support/backend';
import { assertClose } from './support/compare';
import { runStored } from './support/stored';
import { PACKAGE_DIR, temporaryDir } from './support/server';

type Named = Record<string, tf.Tensor>;

const server = useBackend();

const valuesOf = (tensor: tf.Tensor) => ({ shape: tensor.shape, data: tensor.dataSync() });

/** Checks that a model file gives `expected`, names included. */
async function assertComputes(file: Uint8Array, inputs: Named, expected: Named): Promise<void> {
  const outputs = await runStored(
    file,
    Object.fromEntries(Object.entries(inputs).map(([name, x]) => [name, valuesOf(x)])),
  );
  assert.deepEqual(Object.keys(outputs), Object.keys(expected));
  assertClose(Object.values(outputs), Object.values(expected).map(valuesOf));
}

function layersModel(): tf.LayersModel {
  const sequence = tf.input({ name: 'sequence', shape: [null, 3] });
  const state = tf.layers.lstm({ name: 'state', units: 4 }).apply(sequence) as tf.SymbolicTensor;
  const score = tf.layers.dense({ name: 'score', units: 2 }).apply(state) as tf.SymbolicTensor;
  return tf.model({ inputs: sequence, outputs: [score, state] });
}

describe('exportModel of a Sequential', () => {
  it('needs no earlier prediction', async () => {
    const model = tf.sequential({
      layers: [tf.layers.dense({ name: 'd', units: 2, inputShape: [3] })],
    });
    const file = await exportModel(model);
    const x = tf.tensor2d([[1, -2, 3]]);
    await assertComputes(file, { d_input: x }, { d: model.predict(x) as tf.Tensor });
  });
});

describe('exportFunction', () => {
  it('keeps a replacement that RE2 makes as JavaScript does, and refuses any other', async () => {
    const replacing = (pattern: string) =>
      exportFunction(({ x }) => ({ y: tf.string.staticRegexReplace(x, pattern, '-') }), {
        x: tf.tensor(['']),
      });
    const { y } = await runStored(await replacing('\\s+'), {
      x: { data: ['a\u00a0 b'], shape: [1] },
    });
    assert.equal(Buffer.from((y.data as unknown as Uint8Array[])[0]).toString(), 'a-b');
    await assert.rejects(replacing('b*'), /RE2 would not replace \/b\*\//);
  });

  const FUNCTIONS: Record<string, (inputs: Named) => Named | Promise<Named>> = {
    'weights and reshapes': ({ x }) => ({
      y: x
        .reshape([3, 2])
        .matMul(tf.range(0, 4).reshape([2, 2]))
        .flatten(),
    }),
    'several outputs of one kernel': ({ x }) => ({ ...tf.topk(x, 2) }),
    'a list of inputs': ({ x }) => ({ y: tf.concat([x, tf.ones([1, 3]), x.neg()]) }),
    'indices that are computed': ({ x }) => ({ y: tf.gather(x, x.argMax(1), 1) }),
    'an input, a constant and a repeat as outputs': ({ x }) => ({ x, again: x, one: tf.scalar(1) }),
    'an output named like a node': ({ x }) => ({ Neg_1: x.neg().exp() }),
    'a read of a constant': async ({ x }) => ({ y: x.mul(await tf.scalar(2).square().array()) }),
    'a gradient': ({ x }) => ({ dx: tf.grad((v) => v.relu().square().sum())(x) }),
  };
  for (const [name, compute] of Object.entries(FUNCTIONS)) {
    it(`traces ${name}`, async () => {
      const file = await exportFunction(compute, { x: tf.zeros([2, 3]) });
      const x = tf.tensor2d([
        [1, -2, 3],
        [6, 5, -4],
      ]);
      await assertComputes(file, { x }, await compute({ x }));
    });
  }

  const REFUSED: [string, (inputs: Named) => Named | Promise<Named>, RegExp][] = [
    [
      'a branch on a result',
      ({ x }) => ({ y: x.sum().dataSync()[0] > 0 ? x : x.neg() }),
      /reads the values of a result of Sum that depends on input "x", at .*export\.test\.js:\d+/,
    ],
    [
      'an awaited read of the input',
      async ({ x }) => ({ y: tf.tensor(await x.data()) }),
      /reads the values of input "x"/,
    ],
    [
      'a read whose error is caught',
      async ({ x }) => ({
        y: await x.data().then(
          () => x,
          () => x.neg(),
        ),
      }),
      /reads the values/,
    ],
    [
      'a shape that depends on values',
      ({ x }) => ({ y: tf.unique(x.flatten()).values }),
      /shape that Unique returns depends/,
    ],
    [
      'state',
      ({ x }) => ({ y: tf.variable(x.neg(), false, 'memory').abs() }),
      /variable "memory" is assigned from the inputs/,
    ],
    [
      'a bare tensor as the result',
      ({ x }) => x as unknown as Named,
      /outputs must be an object of tensors/,
    ],
    ['a colon in a name', ({ x }) => ({ 'y:1': x }), /got "y:1"/],
    [
      "an output with an input's name",
      ({ x }) => ({ x: x.neg() }),
      /"x" names both an input and an output/,
    ],
  ];
  for (const [name, compute, message] of REFUSED) {
    it(`refuses ${name}`, () =>
      assert.rejects(exportFunction(compute, { x: tf.ones([2, 3]) }), message));
  }

  it("leaves the caller's tensors as they were, and none of its own", async () => {
    const [x, weight] = [tf.ones([2]), tf.scalar(3)];
    const { numTensors } = tf.memory();
    await exportFunction(({ x }) => ({ y: x.mul(weight), weight }), { x });
    assert.equal(tf.memory().numTensors, numTensors);
    assert.deepEqual(x.mul(weight).arraySync(), [3, 3]);
  });
});

describe('exportModel', () => {
  it('keeps the names of a layers model', async () => {
    const model = layersModel();
    const file = await exportModel(model, { inputShapes: { sequence: [2, 5, 3] } });
    const sequence = tf.randomNormal([2, 5, 3]);
    const [score, state] = model.predict(sequence) as tf.Tensor[];
    await assertComputes(file, { sequence }, { score, state });
  });

  it('keeps the batch free', async () => {
    const x = tf.input({ name: 'x', shape: [2, 3] });
    const y = tf.layers.dense({ name: 'y', units: 4 }).apply(tf.layers.flatten().apply(x));
    const model = tf.model({ inputs: x, outputs: y as tf.SymbolicTensor });
    const file = await exportModel(model);
    for (const batch of [1, 7]) {
      const x = tf.randomNormal([batch, 2, 3]);
      await assertComputes(file, { x }, { y: model.predict(x) as tf.Tensor });
    }
  });

  it('fixes the batch at 1 where its size is built into the kernels', async () => {
    const model = {
      inputs: [{ name: 'x', shape: [-1] }],
      inputNodes: ['x'],
      outputNodes: ['y'],
      executeAsync: ({ x }: Named) => Promise.resolve(x.div(x.shape[0])),
    };
    const file = await exportModel(model);
    await assertComputes(file, { x: tf.ones([1]) }, { y: tf.ones([1]) });
    await assert.rejects(runStored(file, { x: valuesOf(tf.ones([2])) }), /float32\[2\]|\[1\]/);
  });

  it('asks for a size that the model leaves open', async () => {
    await assert.rejects(
      exportModel(layersModel()),
      /shape of input "sequence" open \(\[1,-1,3\]\)/,
    );
    await assert.rejects(
      exportModel(layersModel(), { inputShapes: { x: [1] } }),
      /the inputs are sequence/,
    );
  });

  const graphModel = (...node: object[]) => {
    const attr = { dtype: { type: 'DT_FLOAT' }, shape: { shape: { dim: [{ size: '-1' }] } } };
    const modelTopology = { node: [{ name: 'x', op: 'Placeholder', attr }, ...node], versions: {} };
    return tf.loadGraphModel(
      tf.io.fromMemory({ modelTopology, weightSpecs: [], weightData: new ArrayBuffer(0) }),
    );
  };

  it('keeps the names of a graph model', async () => {
    const file = await exportModel(await graphModel({ name: 'head/y', op: 'Neg', input: ['x'] }));
    await assertComputes(file, { x: tf.tensor1d([2]) }, { 'head/y': tf.tensor1d([-2]) });
  });

  it('names the node at which a graph model branches', async () => {
    const model = await graphModel(
      { name: 'finite', op: 'IsFinite', input: ['x'] },
      { name: 'choice', op: 'Switch', input: ['x', 'finite'] },
      { name: 'y', op: 'Neg', input: ['choice:1'] },
    );
    await assert.rejects(exportModel(model), /result of IsFinite .* at node "choice" \(Switch\)/);
  });
});

describe('tensord export', () => {
  const cwd = temporaryDir();
  const run = (...args: string[]) =>
    spawnSync(process.execPath, [join(PACKAGE_DIR, 'dist/cli.js'), ...args], {
      cwd,
      encoding: 'utf8',
      env: { ...process.env, TENSORD_ADDRESS: server().address },
    });

  it('writes a model file from a saved model, even one with a byte order mark', async () => {
    const model = layersModel();
    await model.save(
      tf.io.withSaveHandler(({ modelTopology, weightSpecs, weightData }) => {
        const json = {
          modelTopology,
          weightsManifest: [{ paths: ['weights.bin'], weights: weightSpecs }],
        };
        writeFileSync(join(cwd, 'model.json'), `\uFEFF${JSON.stringify(json)}`);
        writeFileSync(join(cwd, 'weights.bin'), new Uint8Array(weightData as ArrayBuffer));
        return Promise.resolve({} as tf.io.SaveResult);
      }),
    );
    const { status, stderr } = run(
      'export',
      'model.json',
      'lstm.binpb',
      '--shape',
      'sequence=1,4,3',
    );
    assert.equal(status, 0, stderr);
    const sequence = tf.randomNormal([1, 4, 3]);
    const [score, state] = model.predict(sequence) as tf.Tensor[];
    await assertComputes(readFileSync(join(cwd, 'lstm.binpb')), { sequence }, { score, state });
  });

  const MISTAKES: [string, string[], RegExp][] = [
    ['no arguments', [], /Usage: tensord export/],
    ['a missing file', ['export', 'absent.json', 'out.binpb'], /cannot read absent\.json/],
    [
      'JSON that is no model',
      ['export', join(PACKAGE_DIR, 'package.json'), 'out.binpb'],
      /has no modelTopology/,
    ],
    ['a wrong extension', ['export', 'model.json', 'out.json'], /must end in \.binpb/],
    [
      'a malformed shape',
      ['export', 'model.json', 'out.binpb', '--shape=1,2'],
      /--shape must look like/,
    ],
  ];
  for (const [name, args, message] of MISTAKES) {
    it(`explains ${name}`, () => {
      const { status, stderr } = run(...args);
      assert.equal(status, 1);
      assert.match(stderr, message);
      assert.ok(!existsSync(join(cwd, 'out.binpb')));
    });
  }
});
