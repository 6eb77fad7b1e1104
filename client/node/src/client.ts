import { type Attrs, encodeAttrs } from './attrs';
import { Channel, type Receiver } from './channel';
import { encodeTensors, TensorAssembler } from './codec';
import { TensordError } from './error';
import { encodeGraph, type Graph } from './graph';
import {
  decodeKernels,
  decodeModels,
  decodeServerInfo,
  type KernelInfo,
  type ModelInfo,
  type ServerInfo,
} from './info';
import type { CallOptions, ConnectionOptions } from './options';
import * as pb from './protocol';
import { Session } from './session';
import type { Tensor, TensorLike } from './tensor';

type Inputs = Readonly<Record<string, TensorLike>>;

/**
 * Calls a server, or balances over all that its name resolves to. It connects on first use and
 * does not keep the process alive between calls.
 */
export class Client {
  private readonly channel: Channel;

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
    const request = pb.encode('ExecuteRequest', {
      kernel,
      inputs: encodeTensors('input', inputs),
      attrs: encodeAttrs(attrs),
      encoding: pb.ENCODING_RAW,
    });
    const outputs = await this.channel.call('Execute', request, options, outputReceiver);
    return outputs.map(([, tensor]) => tensor);
  }

  /** Runs a graph in one call, and returns its outputs by name. */
  async runGraph(
    graph: Graph,
    inputs: Inputs = {},
    options: CallOptions = {},
  ): Promise<Record<string, Tensor>> {
    return this.executeGraph({ graph: encodeGraph(graph) }, inputs, options);
  }

  /** Runs a model that the server has loaded, and returns its outputs by name. */
  runModel(
    model: string,
    inputs: Inputs,
    options: CallOptions = {},
  ): Promise<Record<string, Tensor>> {
    return this.executeGraph({ model }, inputs, options);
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
  ): Promise<Record<string, Tensor>> {
    const request = pb.encode('ExecuteGraphRequest', {
      ...source,
      inputs: encodeTensors('input', inputs),
      encoding: pb.ENCODING_RAW,
    });
    return Object.fromEntries(
      await this.channel.call('ExecuteGraph', request, options, outputReceiver),
    );
  }
}

function outputReceiver(): Receiver<[string, Tensor][]> {
  const outputs: { name: string; assembler: TensorAssembler }[] = [];
  return {
    receive(message) {
      const { index, name, tensor } = pb.decode('OutputChunk', message);
      outputs[index] ??= { name, assembler: new TensorAssembler(tensor) };
      outputs[index].assembler.append(tensor);
    },
    finish: () =>
      outputs.map(({ name, assembler }) => {
        if (!assembler.complete)
          throw new TensordError('DATA_LOSS', `output "${name}" was cut short`);
        return [name, assembler.tensor];
      }),
  };
}
