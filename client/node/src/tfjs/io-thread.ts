// The thread that owns the backend's gRPC streams. It moves bytes and decodes nothing.

import { parentPort } from 'node:worker_threads';
import { Channel } from '../channel';
import { TensordError } from '../error';
import { Counter, type OpenRequest, type SessionEvent, transferable } from './bridge';

const CONNECT_TIMEOUT_MS = 5000;

/** An empty request asks whether the server is draining. */
const DRAIN_POLL_MS = 500;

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
  let poll: NodeJS.Timeout | undefined;
  const end = (error: unknown = 'the server ended the session') => {
    clearInterval(poll);
    const code = error instanceof TensordError ? error.code : 'UNKNOWN';
    const reason = error instanceof Error ? error.message : String(error);
    port.postMessage({ kind: 'ended', code, reason } satisfies SessionEvent);
    wake();
  };

  let close: () => void;
  const closed = new Promise<void>((resolve) => port.once('close', (close = resolve)));
  let channel: Channel | undefined;
  try {
    channel = new Channel(options);
    forward('kernels', await channel.query('ListKernels', { timeoutMs: CONNECT_TIMEOUT_MS }));
    const stream = channel.openSession({}, (response) => forward('response', response), end);
    port.on('message', (request: Uint8Array | null) => {
      if (!request) return close();
      stream.write(request, () => {
        Atomics.sub(counters, Counter.UnsentBytes, request.length);
        wake();
      });
    });
    poll = setInterval(() => stream.write(new Uint8Array(), () => {}), DRAIN_POLL_MS);
    await closed;
    clearInterval(poll);
    stream.cancel();
  } catch (error) {
    end(error);
  } finally {
    channel?.close();
  }
}

parentPort?.on('message', (request: OpenRequest) => void serve(request));
