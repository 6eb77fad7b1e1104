import { type Attrs, encodeAttrs } from './attrs';
import { Channel, SMALL_REQUEST_BYTES } from './channel';
import { byteLength, encodeTensors, TensorAssembler } from './codec';
import { TensordError } from './error';
import { encodeGraph, type Graph } from './graph';
import {
  decodeKernels,
  decodeModelProblems,
  decodeModels,
  decodeServerInfo,
  type KernelInfo,
  type ModelInfo,
  type ModelProblem,
  type ServerInfo,
} from './info';
import type { CallOptions, ConnectionOptions } from './options';
import * as pb from './protocol';
import { type RemoteTensor, Session } from './session';
import { type Tensor, type TensorLike, toTensor } from './tensor';

type Inputs = Readonly<Record<string, TensorLike>>;
type Outputs = [name: string, tensor: Tensor][];

/** The two ways to run something: as one request, or in a session if that would be too large. */
interface Computation {
  method: string;
  encode(inputs: Record<string, pb.Tensor>): Uint8Array;
  runIn(session: Session, inputs: Record<string, RemoteTensor>): Promise<object>;
}

/** Protobuf's limit on a message, which no server can raise. */
const MAX_MESSAGE_BYTES = 2 ** 31 - 1;

/**
 * Calls a server, or balances over all that its name resolves to. It connects on first use and
 * does not keep the process alive between calls.
 */
export class Client {
  private readonly channel: Channel;
  private maxRequestBytes?: number;

  /** Takes options, or just an address. */
  constructor(options: ConnectionOptions | string = {}) {
    this.channel = new Channel(typeof options === 'string' ? { address: options } : options);
  }

  /** Runs one kernel, and returns its outputs in order. */
  async run(
    kernel: string,
    inputs: Inputs,
    attrs?: Attrs,
    options: CallOptions = {},
  ): Promise<Tensor[]> {
    const request = { kernel, attrs: encodeAttrs(attrs), encoding: pb.ENCODING_RAW };
    const outputs = await this.execute(inputs, options, {
      method: 'Execute',
      encode: (inputs) => pb.encode('ExecuteRequest', { ...request, inputs }),
      runIn: (session, inputs) => session.run(kernel, inputs, attrs),
    });
    return outputs.map(([, tensor]) => tensor);
  }

  /** Runs a graph in one call, and returns its outputs by name. */
  async runGraph(
    graph: Graph,
    inputs: Inputs = {},
    options: CallOptions = {},
  ): Promise<Record<string, Tensor>> {
    return this.executeGraph({ graph: encodeGraph(graph) }, inputs, options, (session, inputs) =>
      session.runGraph(graph, inputs),
    );
  }

  /** Runs a model that the server has loaded, and returns its outputs by name. */
  runModel(
    model: string,
    inputs: Inputs,
    options: CallOptions = {},
  ): Promise<Record<string, Tensor>> {
    return this.executeGraph({ model }, inputs, options, (session, inputs) =>
      session.runModel(model, inputs),
    );
  }

  /** Opens a session. The options cover its whole life. */
  session(options: CallOptions = {}): Session {
    return new Session(this.channel, options);
  }

  async listKernels(options: CallOptions = {}): Promise<KernelInfo[]> {
    return decodeKernels(await this.channel.query('ListKernels', options));
  }

  async listModels(options: CallOptions = {}): Promise<ModelInfo[]> {
    return decodeModels(await this.channel.query('ListModels', options));
  }

  /** What is in the model folder but not served, and why. */
  async listModelProblems(options: CallOptions = {}): Promise<ModelProblem[]> {
    return decodeModelProblems(await this.channel.query('ListModels', options));
  }

  async serverInfo(options: CallOptions = {}): Promise<ServerInfo> {
    return decodeServerInfo(await this.channel.query('GetServerInfo', options));
  }

  /** Closes the connections, once the calls in flight have ended. */
  close(): void {
    this.channel.close();
  }

  private async executeGraph(
    source: { graph: pb.Graph } | { model: string },
    inputs: Inputs,
    options: CallOptions,
    runIn: Computation['runIn'],
  ): Promise<Record<string, Tensor>> {
    const request = { ...source, encoding: pb.ENCODING_RAW };
    return Object.fromEntries(
      await this.execute(inputs, options, {
        method: 'ExecuteGraph',
        encode: (inputs) => pb.encode('ExecuteGraphRequest', { ...request, inputs }),
        runIn,
      }),
    );
  }

  private execute(given: Inputs, options: CallOptions, computation: Computation): Promise<Outputs> {
    const inputs = Object.entries(given ?? {}).map(([name, value]): Outputs[number] => [
      name,
      toTensor(`input "${name}"`, value),
    ]);
    const bytes = inputs.reduce((sum, [, tensor]) => sum + byteLength(tensor), 0);
    const request =
      bytes < MAX_MESSAGE_BYTES / 2
        ? computation.encode(encodeTensors('input', Object.fromEntries(inputs)))
        : undefined;
    return this.channel.retry(options, async (attempt) => {
      let limit = SMALL_REQUEST_BYTES;
      if (!request || request.length > limit) {
        if (this.maxRequestBytes === undefined) {
          const start = Date.now();
          this.maxRequestBytes = (await this.serverInfo(attempt)).maxRequestBytes;
          attempt.timeoutMs = Math.max(attempt.timeoutMs! - (Date.now() - start), 0);
        }
        limit = this.maxRequestBytes;
      }
      try {
        return request && request.length <= limit
          ? await this.executeAtOnce(computation.method, request, attempt)
          : await executeIn(new Session(this.channel, attempt, limit), inputs, computation);
      } catch (error) {
        // The server may have a new limit.
        if ((error as TensordError).code === 'RESOURCE_EXHAUSTED') this.maxRequestBytes = undefined;
        throw error;
      }
    });
  }

  private async executeAtOnce(
    method: string,
    request: Uint8Array,
    options: CallOptions,
  ): Promise<Outputs> {
    const outputs: { name: string; assembler: TensorAssembler }[] = [];
    await this.channel.exchange(method, request, options, (message) => {
      const { index, name, tensor } = pb.decode('OutputChunk', message);
      outputs[index] ??= { name, assembler: new TensorAssembler(tensor) };
      outputs[index].assembler.append(tensor);
    });
    return outputs.map(({ name, assembler }) => {
      if (!assembler.complete)
        throw new TensordError('DATA_LOSS', `output "${name}" was cut short`);
      return [name, assembler.tensor];
    });
  }
}

async function executeIn(
  session: Session,
  inputs: Outputs,
  computation: Computation,
): Promise<Outputs> {
  try {
    const uploaded: [string, RemoteTensor][] = [];
    for (const [name, tensor] of inputs) uploaded.push([name, await session.put(tensor)]);
    const results = await computation.runIn(session, Object.fromEntries(uploaded));
    session.release(...uploaded.map(([, tensor]) => tensor));
    const outputs: Outputs = [];
    for (const [name, result] of Object.entries(results)) {
      outputs.push([name, await session.read(result as RemoteTensor)]);
    }
    return outputs;
  } finally {
    await session.close();
  }
}
