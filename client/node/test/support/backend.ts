import { after, before } from 'node:test';
import * as tf from '@tensorflow/tfjs';
import { configure } from 'tensord/tfjs';
import { type Server, startServer } from './server';

/** Runs a file's tests on the backend, with a server of their own. The result gives that server. */
export function useBackend(): () => Server {
  let server: Server;
  before(async () => {
    server = await startServer();
    configure({ address: server.address });
    await tf.setBackend('tensord');
  });
  after(() => server.stop());
  return () => server;
}
