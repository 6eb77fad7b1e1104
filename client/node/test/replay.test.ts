// A model's repeated predictions, which become one command each.

import assert from 'node:assert/strict';
import { describe, it, type TestContext } from 'node:test';
import { configure, exportFunction } from 'tensord/tfjs';
import * as tf from 'tensord/tfjs-node';
import { useBackend } from './support/backend';
import { assertClose, TOLERANCE } from './support/compare';
import { startServer } from './support/server';
import { runStored } from './support/stored';

const WARM_CALLS = 10;

useBackend();

const valuesOf = (result: unknown) =>
  tf.tensor_util
    .getTensorsInContainer(result as tf.Tensor)
    .map((tensor) => ({ shape: tensor.shape, data: tensor.dataSync() }));

const repeat = <T>(work: (call: number) => T) =>
  Array.from({ length: WARM_CALLS }, (_, call) => work(call));

/** Gives the result of `predict`, which must come of no single kernel. */
function replayed<T>(t: TestContext, predict: () => T): T {
  const backend = tf.backend() as unknown as { runKernel(): void };
  const { mock } = t.mock.method(backend, 'runKernel');
  const result = predict();
  assert.equal(mock.callCount(), 0);
  mock.restore();
  return result;
}

function warm(...layers: tf.layers.Layer[]): tf.Sequential {
  const model = tf.sequential({ layers });
  const shape = [2, ...model.inputs[0].shape.slice(1)] as number[];
  repeat(() => tf.tidy(() => void model.predict(tf.zeros(shape))));
  return model;
}

const dense = () => tf.layers.dense({ units: 3, inputShape: [4], activation: 'tanh' });

/** Its inputs are the nodes named "x" and "y". */
function graphModel(...nodes: { name: string; op: string; input: string[]; attr?: object }[]) {
  const inputs = ['x', 'y']
    .filter((name) => nodes.some(({ input }) => input.includes(name)))
    .map((name) => ({ name, op: 'Placeholder' }));
  const modelTopology = { node: [...inputs, ...nodes], versions: {} };
  return tf.loadGraphModelSync({ modelTopology, weightSpecs: [], weightData: new ArrayBuffer(0) });
}

describe('a warm layers model', () => {
  const stacks = {
    dense: () => [dense()],
    nested: () => [tf.sequential({ layers: [dense()] }), tf.layers.dropout({ rate: 0.5 })],
    recurrent: () => [
      tf.layers.bidirectional({ layer: tf.layers.gru({ units: 3 }), inputShape: [5, 4] }),
    ],
  };
  for (const [name, layers] of Object.entries(stacks)) {
    it(`that is ${name} follows its input and its weights in one command`, (t) => {
      const model = warm(...layers());
      const x = tf.randomNormal([2, ...model.inputs[0].shape.slice(1)] as number[]);
      model.setWeights(model.getWeights().map(({ shape }) => tf.randomNormal(shape)));
      const { numTensors } = tf.memory();
      const result = replayed(t, () => model.predict(x));
      assert.equal(tf.memory().numTensors, numTensors + 1);
      assertClose(valuesOf(result), valuesOf(model.predictOnBatch(x)), TOLERANCE);
    });
  }

  it('takes other sizes, and leaves no tensor of its recordings', () => {
    const model = warm(dense());
    const { numTensors } = tf.memory();
    repeat((call) =>
      tf.tidy(() => {
        const x = tf.randomNormal([40 + (call % 2), 4]);
        assertClose(valuesOf(model.predict(x)), valuesOf(model.predictOnBatch(x)), TOLERANCE);
      }),
    );
    assert.equal(tf.memory().numTensors, numTensors);
  });

  it('still has a gradient, a profile and an export', async () => {
    const model = warm(dense());
    const x = tf.randomNormal([2, 4]);
    const predict = (x: tf.Tensor) => model.predict(x) as tf.Tensor;
    const expected = tf.grad((x) => model.predictOnBatch(x) as tf.Tensor)(x);
    assertClose(valuesOf(tf.grad(predict)(x)), valuesOf(expected), 0);
    assert.ok((await tf.profile(() => predict(x))).kernelNames.includes('Tanh'));
    const file = await exportFunction(({ x }) => ({ y: predict(x) }), { x: tf.zeros([2, 4]) });
    const outputs = await runStored(file, { x: { data: x.dataSync(), shape: x.shape } });
    assertClose(Object.values(outputs), valuesOf(predict(x)), TOLERANCE);
  });

  it('follows a change to a layer', () => {
    const model = warm(tf.layers.dense({ units: 1, inputShape: [1], activation: 'softmax' }));
    model.setWeights([tf.tensor2d([[3]]), tf.tensor1d([1])]);
    const predict = () => valuesOf(model.predict(tf.ones([2, 1])))[0].data[0];
    assert.equal(predict(), 1);
    Reflect.set(
      model.layers[0],
      'activation',
      Reflect.get(tf.layers.dense({ units: 1 }), 'activation'),
    );
    assert.deepEqual(
      repeat(predict),
      repeat(() => 4),
    );
    let hooked = 0;
    model.layers[0].setCallHook(() => hooked++);
    repeat(() => repeat(predict));
    assert.equal(hooked, WARM_CALLS ** 2);
  });

  it("calls a program's own activation every time", () => {
    let calls = 0;
    const layer = tf.layers.activation({ activation: 'relu', inputShape: [1] });
    Reflect.set(layer, 'activation', { apply: (x: tf.Tensor) => x.add(++calls) });
    assert.equal(valuesOf(warm(layer).predict(tf.zeros([2, 1])))[0].data[0], WARM_CALLS + 1);
  });

  it("calls a program's own layer every time", () => {
    let calls = 0;
    class Counting extends tf.layers.Layer {
      static className = 'Counting';
      override call = (x: tf.Tensor[]) => [x].flat()[0].add(++calls);
    }
    const model = warm(tf.layers.timeDistributed({ layer: new Counting(), inputShape: [1, 1] }));
    assert.equal(valuesOf(model.predict(tf.zeros([2, 1, 1])))[0].data[0], WARM_CALLS + 1);
  });

  it('keeps the state of a stateful layer moving', () => {
    const model = warm(
      tf.layers.simpleRNN({
        units: 1,
        stateful: true,
        batchInputShape: [2, 1, 1],
        activation: 'linear',
        biasInitializer: 'ones',
        recurrentInitializer: 'ones',
      }),
    );
    assert.equal(valuesOf(model.predict(tf.zeros([2, 1, 1])))[0].data[0], WARM_CALLS + 1);
  });
});

describe('a warm graph model', () => {
  it('takes its inputs by name in any order, also after one tensor was given as both', (t) => {
    const model = graphModel(
      { name: 'difference', op: 'Sub', input: ['x', 'y'] },
      { name: 'opposite', op: 'Neg', input: ['y'] },
    );
    const [x, y] = [tf.tensor1d([5]), tf.tensor1d([3])];
    for (let call = 0; call < 4; call++) model.predict({ x, y: x });
    repeat(() => [model.predict({ x, y }), model.predict({ y, x })]);
    for (const inputs of [
      { x, y },
      { y, x },
    ]) {
      const outputs = valuesOf(replayed(t, () => model.predict(inputs)));
      assert.deepEqual(
        outputs.map(({ data }) => data[0]),
        [2, -3],
      );
    }
    assert.equal(valuesOf(model.execute({ x, y }, 'opposite'))[0].data[0], -3);
  });

  it('follows an input that gives a shape', () => {
    const model = graphModel({ name: 'shaped', op: 'Reshape', input: ['x', 'y'] });
    repeat((call) => {
      const shape = call % 3 ? [2, 3] : [3, 2];
      const inputs = { x: tf.zeros([6]), y: tf.tensor1d(shape, 'int32') };
      assert.deepEqual(valuesOf(model.predict(inputs))[0].shape, shape);
    });
  });

  it('draws new random numbers', () => {
    const model = graphModel(
      { name: 'shape', op: 'Shape', input: ['x'] },
      { name: 'noise', op: 'RandomStandardNormal', input: ['shape'] },
    );
    const drawn = repeat(() => valuesOf(model.predict(tf.zeros([8])))[0].data.join());
    assert.equal(new Set(drawn).size, WARM_CALLS);
  });

  it('fails only the call that has a wrong index', (t) => {
    const model = graphModel({ name: 'picked', op: 'Gather', input: ['x', 'y'] });
    const x = tf.tensor1d([7, 8]);
    const pick = (index: number) => model.predict({ x, y: tf.tensor1d([index], 'int32') });
    repeat((call) => {
      if (call % 4 === 3) assert.throws(() => valuesOf(pick(call)), /index/);
      else assert.equal(valuesOf(pick(0))[0].data[0], 7);
    });
    repeat(() => pick(0));
    const [wrong, right] = replayed(t, () => [pick(2), pick(1)]);
    assert.throws(() => valuesOf(wrong), /index|indices/);
    assert.equal(valuesOf(right)[0].data[0], 8);
  });
});

describe('recordings', () => {
  const recurrent = () =>
    tf.sequential({ layers: [tf.layers.lstm({ units: 8, inputShape: [null, 4] })] });
  const predict = (model: tf.LayersModel, steps: number) =>
    tf.tidy(() => void valuesOf(model.predict(tf.zeros([1, steps, 4]))));

  it('are tried once for a model that is too large', (t) => {
    const model = recurrent();
    const applied = t.mock.method(
      Object.getPrototypeOf(model.layers[0]) as tf.layers.Layer,
      'call',
    );
    repeat(() => predict(model, 300));
    assert.equal(applied.mock.callCount(), WARM_CALLS + 1);
  });

  it('of many shapes leave a small server room for work', async (t) => {
    const small = await startServer('--memory_limit=64MiB');
    t.after(() => small.stop());
    configure({ address: small.address });
    await tf.setBackend('tensord');
    const model = recurrent();
    for (let steps = 60; steps < 76; steps++) repeat(() => predict(model, steps));
    assert.equal(
      tf
        .fill([1 << 23], 1)
        .max()
        .arraySync(),
      1,
    );
  });
});
