// Programs for tfjs-node with only their import changed, and the restart of their server.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { configure } from 'tensord/tfjs';
import * as tf from 'tensord/tfjs-node';
import { type Server, startAfter, startServer, temporaryDir } from './support/server';

let server: Server;

before(async () => {
  server = await startServer('--drain_timeout=10m');
  configure({ address: server.address });
  await tf.setBackend('tensord');
});

after(() => server.stop());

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

describe('a restart', () => {
  for (const isBusy of [false, true]) {
    it(
      `fails no request of ${isBusy ? 'a busy' : 'an idle'} service, and keeps its state`,
      { timeout: 60_000 },
      async () => {
        const model = dense();
        const expected = await predict(model);
        const counts = tf.variable(tf.zeros([5000]));
        let [served, restarted] = [0, false];
        const serve = async () => {
          tf.tidy(() => counts.assign(counts.add(1)));
          served++;
          assert.deepEqual(await predict(model), expected);
        };
        await serve();
        const successor = startAfter(server, '--drain_timeout=10m');
        const callers = Array.from({ length: isBusy ? 4 : 0 }, async () => {
          while (!restarted) await serve().then(() => sleep(1));
        });
        await server.stop('SIGTERM');
        server = await successor;
        restarted = true;
        await Promise.all([...callers, serve()]);
        assert.equal((await counts.data())[4999], served);
      },
    );
  }
});
