// The thread that owns the backend's gRPC streams. It moves bytes and decodes nothing.

import { once } from 'node:events';
import { parentPort } from 'node:worker_threads';
import { Channel } from '../channel';
import { TensordError } from '../error';
import { Counter, type OpenRequest, type SessionEvent, transferable } from './bridge';

const CONNECT_TIMEOUT_MS = 5000;

async function serve({ options, port, counters }: OpenRequest): Promise<void> {
  const wake = () => {
    Atomics.add(counters, Counter.Changes, 1);
    Atomics.notify(counters, Counter.Changes);
  };
  const forward = (kind: 'kernels' | 'response', bytes: Uint8Array) => {
    const message = transferable(bytes);
    port.postMessage({ kind, message } satisfies SessionEvent, [message.buffer]);
    wake();
  };
  const end = (error: unknown = 'the server ended the session') => {
    const code = error instanceof TensordError ? error.code : 'UNKNOWN';
    const reason = error instanceof Error ? error.message : String(error);
    port.postMessage({ kind: 'ended', code, reason } satisfies SessionEvent);
    wake();
  };

  const closed = once(port, 'close');
  let channel: Channel | undefined;
  try {
    channel = new Channel(options);
    forward('kernels', await channel.query('ListKernels', { timeoutMs: CONNECT_TIMEOUT_MS }));
    const stream = channel.openSession({}, (response) => forward('response', response), end);
    port.on('message', (request: Uint8Array) =>
      stream.write(request, () => {
        Atomics.sub(counters, Counter.UnsentBytes, request.length);
        wake();
      }),
    );
    await closed;
    stream.cancel();
  } catch (error) {
    end(error);
  } finally {
    channel?.close();
  }
}

parentPort?.on('message', (request: OpenRequest) => void serve(request));
