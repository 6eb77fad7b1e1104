// Programs for tfjs-node with only their import changed.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import * as tf from 'tensord/tfjs-node';
import { useBackend } from './support/backend';
import { temporaryDir } from './support/server';

useBackend();

const dense = () => tf.sequential({ layers: [tf.layers.dense({ units: 100, inputShape: [100] })] });
const predict = (model: tf.LayersModel | tf.GraphModel) =>
  (model.predict(tf.ones([1, 100])) as tf.Tensor).data();

describe('file://', () => {
  it('saves and loads a layers model', async () => {
    const [model, folder] = [dense(), join(temporaryDir(), 'new folder')];
    await model.save(`file://${folder}`);
    assert.deepEqual(
      await predict(await tf.loadLayersModel(`file://${folder}/model.json`)),
      await predict(model),
    );
  });

  it('loads a graph model', async () => {
    const folder = temporaryDir();
    const node = [
      { name: 'x', op: 'Placeholder' },
      { name: 'y', op: 'Neg', input: ['x'] },
    ];
    await tf.io.fileSystem(folder).save({ modelTopology: { node, versions: { producer: 1 } } });
    assert.equal((await predict(await tf.loadGraphModel(`file://${folder}/model.json`)))[0], -1);
    await assert.rejects(
      tf.loadGraphModel(`file://${folder}/other.json`),
      /cannot read .*other.json/,
    );
  });
});

describe('node', () => {
  it('encodes and decodes, and leaves no tensor behind', async () => {
    const image = tf.range(0, 240, 10, 'int32').reshape<tf.Tensor3D>([2, 3, 4]);
    const { numTensors } = tf.memory();
    const file = await tf.node.encodePng(image);
    const decoded = tf.node.decodeImage(Buffer.from(file));
    assert.equal(tf.memory().numTensors, numTensors + 1);
    assert.equal(decoded.dtype, 'int32');
    assert.deepEqual(await decoded.array(), await image.array());
    assert.deepEqual(tf.node.decodePng(file, 3).shape, [2, 3, 3]);
    assert.throws(() => tf.node.decodeJpeg(file.subarray(1)), /must be a JPEG or PNG file/);
  });
});
