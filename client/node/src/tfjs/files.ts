import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import * as tf from '@tensorflow/tfjs';

/** Loads from the model.json at `path`, and saves into the folder at `path`, as tfjs-node does. */
export function fileSystem(path: string): Required<tf.io.IOHandler> {
  return { load: () => readArtifacts(path), save: (artifacts) => writeArtifacts(path, artifacts) };
}

/** Loads a graph or layers model from its model.json. */
export async function loadModel(path: string): Promise<tf.GraphModel | tf.LayersModel> {
  const artifacts = await readArtifacts(path);
  const source = tf.io.fromMemory(artifacts);
  try {
    return await ('node' in artifacts.modelTopology!
      ? tf.loadGraphModel(source)
      : tf.loadLayersModel(source));
  } catch (cause) {
    throw new Error(`cannot load ${path} and its weights: ${(cause as Error).message}`, { cause });
  }
}

async function readArtifacts(path: string): Promise<tf.io.ModelArtifacts> {
  return tf.io.getModelArtifactsForJSON(await readModelJson(path), async (manifest) => {
    const specs = tf.io.getWeightSpecs(manifest);
    const files = manifest
      .flatMap(({ paths }) => paths)
      .map((file) => resolve(dirname(path), file));
    const shards = await Promise.all(files.map((file) => readFile(file)));
    return [specs, shards.map((shard) => new Uint8Array(shard).buffer)];
  });
}

async function writeArtifacts(
  folder: string,
  artifacts: tf.io.ModelArtifacts,
): Promise<tf.io.SaveResult> {
  const { weightData = [], weightSpecs = [], ...rest } = artifacts;
  const weightsManifest = [{ paths: ['weights.bin'], weights: weightSpecs }];
  await mkdir(folder, { recursive: true });
  await writeFile(
    join(folder, 'weights.bin'),
    [weightData].flat().map((part) => new Uint8Array(part)),
  );
  await writeFile(join(folder, 'model.json'), JSON.stringify({ ...rest, weightsManifest }));
  return { modelArtifactsInfo: tf.io.getModelArtifactsInfoForJSON(artifacts) };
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
