import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, type TensorLike } from 'tensord';
import type { Values } from './compare';
import { startServer, temporaryDir } from './server';

/** Runs a model file once, on a server of its own. */
export async function runStored(
  file: Uint8Array,
  inputs: Record<string, TensorLike>,
): Promise<Record<string, Values>> {
  const models = temporaryDir();
  writeFileSync(join(models, 'exported.binpb'), file);
  const server = await startServer(`--models=${models}`);
  const client = new Client(server.address);
  try {
    return (await client.runModel('exported', inputs)) as Record<string, Values>;
  } finally {
    client.close();
    await server.stop();
  }
}
