// A TCP balancer, in a thread of its own because the backend blocks the test's.

import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { parentPort, Worker, workerData } from 'node:worker_threads';

/**
 * Gives connections to `replicas` in turn. With no health checks, it drops those that are refused.
 * With `cutsFirst`, the first connection breaks as its client begins a second call.
 */
export async function startBalancer(
  replicas: string[],
  { cutsFirst = false } = {},
): Promise<{ address: string; stop(): Promise<unknown> }> {
  const thread = new Worker(__filename, { workerData: [replicas, cutsFirst] });
  const [port] = (await once(thread, 'message')) as [number];
  return { address: `127.0.0.1:${port}`, stop: () => thread.terminate() };
}

/** The end of an HTTP/2 frame's header: HEADERS, END_HEADERS, and stream 3. */
const SECOND_CALL = Buffer.from([1, 4, 0, 0, 0, 3]);

function balance(replicas: string[], cutsFirst: boolean): void {
  let turn = 0;
  const forward = (client: Socket) => {
    if (cutsFirst && turn === 0)
      client.on('data', (bytes) => bytes.includes(SECOND_CALL) && client.destroy());
    const [host, port] = replicas[turn++ % replicas.length].split(':');
    pipeline(client, connect({ host, port: Number(port), noDelay: true }), client, () => {});
  };
  const listener = createServer({ noDelay: true }, forward).listen(0, '127.0.0.1', () =>
    parentPort!.postMessage((listener.address() as AddressInfo).port),
  );
}

if (parentPort) balance(...(workerData as Parameters<typeof balance>));
