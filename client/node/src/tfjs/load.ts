import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import * as tf from '@tensorflow/tfjs';

/** Loads a graph or layers model from its model.json, which TensorFlow.js can only fetch. */
export async function loadModel(path: string): Promise<tf.GraphModel | tf.LayersModel> {
  const json = await readModelJson(path);
  const artifacts = await tf.io.getModelArtifactsForJSON(json, async (manifest) => {
    const specs = tf.io.getWeightSpecs(manifest);
    const files = manifest
      .flatMap(({ paths }) => paths)
      .map((file) => resolve(dirname(path), file));
    const shards = await Promise.all(files.map((file) => readFile(file)));
    return [specs, shards.map((shard) => new Uint8Array(shard).buffer)];
  });
  const source = tf.io.fromMemory(artifacts);
  try {
    return await ('node' in json.modelTopology
      ? tf.loadGraphModel(source)
      : tf.loadLayersModel(source));
  } catch (cause) {
    throw new Error(`cannot load ${path} and its weights: ${(cause as Error).message}`, { cause });
  }
}

async function readModelJson(path: string): Promise<tf.io.ModelJSON> {
  let json: Partial<tf.io.ModelJSON> | null;
  try {
    // TextDecoder drops the byte order mark that some editors add.
    json = JSON.parse(new TextDecoder().decode(await readFile(path))) as typeof json;
  } catch (cause) {
    throw new Error(`cannot read ${path} as UTF-8 JSON: ${(cause as Error).message}`, { cause });
  }
  if (!(json?.modelTopology instanceof Object)) {
    throw new Error(`${path} is not a TensorFlow.js model: it has no modelTopology`);
  }
  return json as tf.io.ModelJSON;
}
