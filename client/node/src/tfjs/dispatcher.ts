import { encodeAttrs } from '../attrs';
import { decodeSpec } from '../codec';
import type * as pb from '../protocol';
import type { TensorSpec } from '../tensor';
import { type KernelCall, signatureOf } from './call';
import { translateAttrs } from './compatibility';
import type { Connection } from './connection';
import { explainRefusal } from './refusals';

/** Past this many signatures, all are forgotten and learnt again. */
const MAX_SIGNATURES = 8192;

/** Outputs under consecutive ids. */
export interface Outputs {
  readonly firstId: number;
  readonly specs: readonly TensorSpec[];
}

/**
 * Runs kernels with no shape inference of its own: it waits for the first call of each signature,
 * remembers the dtypes and shapes that the server gave, and queues later calls without waiting.
 */
export class Dispatcher {
  private readonly learnt = new Map<string, readonly TensorSpec[]>();
  private setbacks = 0;

  constructor(readonly connection: Connection) {}

  run(call: KernelCall): Outputs {
    const { connection } = this;
    connection.check();
    const inputs = call.args.map(({ storage, tensor }) => storage.idFor(connection, tensor));
    const explain = (error: unknown) =>
      explainRefusal(call, error, (storage) => storage.readSync(connection));
    return this.dispatch(signatureOf(call), () => encodeCall(call), inputs, explain);
  }

  dispatch(
    signature: string,
    encode: () => pb.Call,
    inputs: number[],
    explain = (error: unknown) => error,
  ): Outputs {
    const { connection } = this;
    if (this.setbacks !== connection.setbacks || this.learnt.size >= MAX_SIGNATURES) {
      this.learnt.clear();
      this.setbacks = connection.setbacks;
    }
    const specs = this.learnt.get(signature);
    if (specs) return { firstId: connection.run(signature, encode, inputs, specs.length), specs };
    const outputs = this.runAndWait(encode(), inputs, explain);
    this.learnt.set(signature, outputs.specs);
    return outputs;
  }

  private runAndWait(
    call: pb.Call,
    inputs: number[],
    explain: (error: unknown) => unknown,
  ): Outputs {
    const { connection } = this;
    // Only running tells how many outputs there are, so they take the ids that follow this one.
    const firstId = connection.newIds();
    try {
      const { description } = connection.askSync({
        run: { call, inputs, outputs: [firstId], consecutiveOutputs: true, describe: true },
      });
      const specs = description!.tensors.map(decodeSpec);
      connection.newIds(specs.length);
      return { firstId, specs };
    } catch (error) {
      connection.release([firstId]); // It holds the error.
      throw explain(error);
    }
  }
}

function encodeCall(call: KernelCall): pb.Call {
  return {
    kernel: call.kernel.name,
    attrs: encodeAttrs(translateAttrs(call)),
    inputNames: call.args.map(({ name }) => name),
  };
}
