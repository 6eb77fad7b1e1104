// The thread that owns the backend's gRPC streams. It moves bytes and decodes nothing.

import { parentPort } from 'node:worker_threads';
import { Channel, type Stream } from '../channel';
import { TensordError } from '../error';
import { Counter, type OpenRequest, type SessionEvent, transferable } from './bridge';

const CONNECT_TIMEOUT_MS = 5000;

/** An empty request asks whether the server is draining. */
const DRAIN_POLL_MS = 500;

/** Resolves once a server has answered `greeting`. Until then a lost one costs no tensor. */
function openSession(
  channel: Channel,
  greeting: Uint8Array,
  timeoutMs: number,
  receive: (response: Uint8Array) => void,
  ended: (error?: Error) => void,
): Promise<Stream> {
  return channel.retry({ timeoutMs }, (attempt) => {
    const late = new AbortController();
    const timer = setTimeout(
      () => late.abort(new TensordError('DEADLINE_EXCEEDED', 'the server did not open a session')),
      attempt.timeoutMs,
    );
    return new Promise<Stream>((resolve, reject) => {
      let isOpen = false;
      const stream = channel.openSession(
        { signal: late.signal },
        (response) => {
          if (isOpen) return receive(response);
          isOpen = true;
          resolve(stream);
        },
        (error) => {
          if (isOpen) return ended(error);
          reject(error ?? new TensordError('UNAVAILABLE', 'the server ended the session'));
        },
      );
      stream.write(greeting, () => {});
    }).finally(() => clearTimeout(timer));
  });
}

async function serve({ options, port, counters, greeting }: OpenRequest): Promise<void> {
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
    const deadline = Date.now() + CONNECT_TIMEOUT_MS;
    const kernels = await channel.query('ListKernels', { timeoutMs: CONNECT_TIMEOUT_MS });
    const timeLeft = Math.max(deadline - Date.now(), 0);
    const receive = (response: Uint8Array) => forward('response', response);
    const stream = await openSession(channel, greeting, timeLeft, receive, end);
    forward('kernels', kernels);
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
