// gRPC calls on serialized messages.

import { setTimeout as sleep } from 'node:timers/promises';
import * as grpc from '@grpc/grpc-js';
import { codeName, type ErrorCode, TensordError } from './error';
import { type CallOptions, type ConnectionOptions, resolveAddress } from './options';

const SERVICE = '/tensord.v1.Compute/';

const CHANNEL_OPTIONS: grpc.ChannelOptions = {
  'grpc.service_config': JSON.stringify({ loadBalancingConfig: [{ round_robin: {} }] }),
  'grpc.service_config_disable_resolution': 1,
  'grpc.max_receive_message_length': -1,
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 1000,
  'grpc.use_local_subchannel_pool': 1,
  'grpc.enable_channelz': 0,
  'grpc.enable_retries': 0, // gRPC's own retries skip large requests and begun responses.
  'grpc-node.flow_control_window': 8 << 20,
};

const KEEPALIVE_MS = 30_000;
const PINGS: grpc.ChannelOptions = {
  'grpc.keepalive_time_ms': KEEPALIVE_MS,
  'grpc.keepalive_timeout_ms': 20_000,
};

/** Requests from this size on declare it, so that a busy server lets them wait for memory. */
const DECLARED_BYTES = 64 << 10;

/** What a lost replica looks like: directly, while it shuts down, and through a proxy. */
const RETRIED: readonly ErrorCode[] = ['UNAVAILABLE', 'CANCELLED', 'INTERNAL'];
const RETRY_DELAYS_MS = [25, 100, 200, 400, 800];

/** Handles the responses of one attempt. */
export interface Receiver<Result> {
  receive(message: Uint8Array): void;
  finish(): Result;
}

export interface Stream {
  /** Calls `written` once flow control has let the message through. */
  write(message: Uint8Array, written: () => void): void;
  /** Lets the server finish and end the stream. */
  end(): void;
  cancel(): void;
}

export class Channel {
  readonly address: string;
  private readonly calls: grpc.Client;
  /**
   * Without pings, since grpc-js ends a connection's streams at its first ping after a GOAWAY
   * (grpc/grpc-node#3068), and sessions must outlive the connection's maximum age.
   */
  private readonly sessions: grpc.Client;
  private readonly metadata = new grpc.Metadata();

  constructor(options: ConnectionOptions) {
    this.address = resolveAddress(options);
    if (options.token !== undefined) {
      const token = options.token.trim();
      // gRPC's own check would quote the token in its message.
      if (!/^[ -~]+$/.test(token)) throw new TypeError('token must be one line of printable ASCII');
      this.metadata.set('authorization', `Bearer ${token}`);
    }
    this.calls = new grpc.Client(this.address, credentials(options), {
      ...CHANNEL_OPTIONS,
      ...PINGS,
    });
    this.sessions = new grpc.Client(
      this.address,
      withTcpKeepalive(credentials(options)),
      CHANNEL_OPTIONS,
    );
  }

  /** Makes a stateless call, and makes it again with a new receiver if a lost server breaks it. */
  async call<Result>(
    method: string,
    request: Uint8Array,
    options: CallOptions,
    newReceiver: () => Receiver<Result>,
  ): Promise<Result> {
    const { signal } = options;
    const deadline = deadlineOf(options);
    for (let attempt = 0; ; attempt++) {
      signal?.throwIfAborted();
      try {
        const receiver = newReceiver();
        await this.attempt(method, request, deadline, signal, receiver);
        return receiver.finish();
      } catch (error) {
        signal?.throwIfAborted();
        const retried = error instanceof TensordError && RETRIED.includes(error.code);
        if (!retried || attempt === RETRY_DELAYS_MS.length) throw error;
        const delay = RETRY_DELAYS_MS[attempt] * (0.75 + Math.random() / 2);
        if (Date.now() + delay >= deadline) throw error;
        await sleep(delay, undefined, { signal }).catch(() => signal?.throwIfAborted());
      }
    }
  }

  /** Makes a call with an empty request and one response. */
  query(method: string, options: CallOptions): Promise<Uint8Array> {
    return this.call(method, new Uint8Array(), options, () => {
      let response: Uint8Array = new Uint8Array();
      return { receive: (message) => (response = message), finish: () => response };
    });
  }

  /** Opens a session's stream. `ended` is called once, with no error if the server said OK. */
  openSession(
    options: CallOptions,
    receive: (message: Uint8Array) => void,
    ended: (error?: Error) => void,
  ): Stream {
    const call = this.sessions.makeBidiStreamRequest(
      `${SERVICE}Session`,
      asBuffer,
      asBuffer,
      this.metadata,
      {
        deadline: deadlineOf(options),
      },
    );
    this.consume(call, options.signal, receive).then(() => ended(), ended);
    return {
      write: (message, written) => call.write(message, written),
      end: () => call.end(),
      cancel: () => call.cancel(),
    };
  }

  close(): void {
    this.calls.close();
    this.sessions.close();
  }

  private attempt(
    method: string,
    request: Uint8Array,
    deadline: number,
    signal: AbortSignal | undefined,
    receiver: Receiver<unknown>,
  ): Promise<void> {
    const metadata = this.metadata.clone();
    if (request.length >= DECLARED_BYTES)
      metadata.set('tensord-request-bytes', `${request.length}`);
    const call = this.calls.makeServerStreamRequest(
      SERVICE + method,
      asBuffer,
      asBuffer,
      request,
      metadata,
      { deadline },
    );
    return this.consume(call, signal, (message) => receiver.receive(message));
  }

  /** Passes on a call's responses until it ends. If `receive` throws, so does the call. */
  private consume(
    call: grpc.ClientReadableStream<Buffer>,
    signal: AbortSignal | undefined,
    receive: (message: Uint8Array) => void,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      const stop = (reason: Error) => {
        reject(reason);
        call.cancel();
      };
      const abort = () => stop(signal?.reason as Error);
      signal?.addEventListener('abort', abort);
      call.on('status', () => signal?.removeEventListener('abort', abort));
      call.on('error', (error: grpc.ServiceError) => reject(this.describe(error)));
      call.on('end', resolve);
      call.on('data', (message: Buffer) => {
        try {
          receive(message);
        } catch (error) {
          stop(error as Error);
        }
      });
    });
  }

  private describe({ code, details, message }: grpc.ServiceError): TensordError {
    const name = codeName(code);
    const text = details ?? message;
    return new TensordError(
      name,
      name === 'UNAVAILABLE' ? `tensord at ${this.address} is unavailable: ${text}` : text,
    );
  }
}

function credentials({ tls }: ConnectionOptions): grpc.ChannelCredentials {
  if (!tls) return grpc.credentials.createInsecure();
  const { ca, key, cert } = tls === true ? {} : tls;
  const pem = (content?: string | Uint8Array) =>
    content === undefined ? null : Buffer.from(content);
  return grpc.credentials.createSsl(pem(ca), pem(key), pem(cert));
}

/** Credentials are the one place where grpc-js hands out its sockets. */
function withTcpKeepalive(credentials: grpc.ChannelCredentials): grpc.ChannelCredentials {
  const createConnector = credentials._createSecureConnector.bind(credentials);
  credentials._createSecureConnector = (...args) => {
    const connector = createConnector(...args);
    const connect = connector.connect.bind(connector);
    connector.connect = (socket) => connect(socket.setKeepAlive(true, KEEPALIVE_MS));
    return connector;
  };
  return credentials;
}

function deadlineOf({ timeoutMs = Infinity }: CallOptions): number {
  if (!(timeoutMs >= 0)) throw new RangeError(`timeoutMs must be at least 0, got ${timeoutMs}`);
  return Date.now() + Math.ceil(timeoutMs);
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}
