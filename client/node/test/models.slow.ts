import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import { configure, exportModel } from 'tensord/tfjs';
import * as tf from 'tensord/tfjs-node';
import { assertClose, relativeError, TOLERANCE, type Values } from './support/compare';
import { infer, inputFor, load, MAIN_MODELS, type Model, OTHER_MODELS } from './support/published';
import { type Server, startServer } from './support/server';
import { runStored } from './support/stored';

let server: Server;

before(async () => {
  tf.env().set('PROD', true); // Silences the CPU backend's advice.
  server = await startServer();
  configure({ address: server.address });
});

after(() => server.stop());

/** Each float moved by one unit in its last place. Integers cannot move by so little. */
function nextFloats(data: Float32Array | Int32Array): Float32Array | Int32Array {
  if (data instanceof Int32Array) return data;
  return new Float32Array(new Int32Array(data.buffer).map((bits) => bits + 1).buffer);
}

for (const published of [...MAIN_MODELS, ...OTHER_MODELS]) {
  describe(published.name, () => {
    const { shape, refusal } = published;
    const data = inputFor(published);
    let expected: Values[];
    let tolerance: number;
    let model: Model;

    before(async () => {
      await tf.setBackend('cpu');
      const reference = await load(published);
      expected = await infer(reference, published, data);
      // No backend can be asked to agree more closely than this one does with itself.
      const moved = await infer(reference, published, nextFloats(data));
      tolerance = Math.max(TOLERANCE, relativeError(moved, expected));
      reference.dispose();
      await tf.setBackend('tensord');
      model = await load(published);
    });

    after(() => void model.dispose());

    it('matches the CPU backend, at first, with its kernels queued, and replayed', async () => {
      for (let run = 0; run < 6; run++)
        assertClose(await infer(model, published, data), expected, tolerance);
    });

    it(refusal ? 'is refused by export' : 'matches the CPU backend when exported', async () => {
      const input = (
        model instanceof tf.LayersModel ? model.inputNames : model.inputNodes
      )[0].replace(/:0$/, '');
      const exporting = exportModel(model, { inputShapes: { [input]: shape } });
      if (refusal) return assert.rejects(exporting, refusal);
      const outputs = await runStored(await exporting, { [input]: { data, shape } });
      assertClose(Object.values(outputs), expected, tolerance);
    });
  });
}
