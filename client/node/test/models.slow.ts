import assert from 'node:assert/strict';
import { after, before, describe, it } from 'node:test';
import * as tf from '@tensorflow/tfjs';
import { configure, exportModel } from 'tensord/tfjs';
import { assertClose, type Values } from './support/compare';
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

for (const published of [...MAIN_MODELS, ...OTHER_MODELS]) {
  describe(published.name, () => {
    const { shape, refusal } = published;
    const data = inputFor(published);
    let expected: Values[];
    let model: Model;

    before(async () => {
      await tf.setBackend('cpu');
      const reference = await load(published);
      expected = await infer(reference, published, data);
      reference.dispose();
      await tf.setBackend('tensord');
      model = await load(published);
    });

    after(() => void model.dispose());

    it('matches the CPU backend, at first and once its kernels are queued', async () => {
      for (let run = 0; run < 3; run++) assertClose(await infer(model, published, data), expected);
    });

    it(refusal ? 'is refused by export' : 'matches the CPU backend when exported', async () => {
      const input = (
        model instanceof tf.LayersModel ? model.inputNames : model.inputNodes
      )[0].replace(/:0$/, '');
      const exporting = exportModel(model, { inputShapes: { [input]: shape } });
      if (refusal) return assert.rejects(exporting, refusal);
      const outputs = await runStored(await exporting, { [input]: { data, shape } });
      assertClose(Object.values(outputs), expected);
    });
  });
}
