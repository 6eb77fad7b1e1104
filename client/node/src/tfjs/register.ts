import * as tf from '@tensorflow/tfjs-core';
import type { Attrs } from '../attrs';
import type { ConnectionOptions } from '../options';
import { BACKEND_NAME, TensordBackend } from './backend';
import { letComplexTensorsMoveToCpu } from './complex';
import { draw } from './draw';
import { asRe2, replaceEach } from './regex';
import { tracedOf } from './trace';

type Kernel = (
  backend: TensordBackend,
  inputs: Record<string, tf.TensorInfo>,
  attrs: tf.NamedAttrMap,
) => tf.TensorInfo | tf.TensorInfo[];

/** Below the CPU backend's, so that loading this module changes nothing until `setBackend`. */
const PRIORITY = 0;

/** Kernels that share their input's data, as TensorFlow.js expects, or that need JavaScript. */
const LOCAL_KERNELS: Record<string, Kernel> = {
  Identity: (backend, { x }) => backend.share(x, x.shape),

  Reshape(backend, { x }, attrs) {
    const size = tf.util.sizeFromShape(x.shape);
    const shape = tf.util.inferFromImplicitShape(attrs.shape as number[], size);
    if (tf.util.sizeFromShape(shape) !== size) {
      throw new Error(
        `Reshape: shape [${shape.join()}] must have the same number of elements as x [${x.shape.join()}]`,
      );
    }
    return backend.share(x, shape);
  },

  Cast: (backend, { x }, attrs) =>
    attrs.dtype === x.dtype ? backend.share(x, x.shape) : backend.runKernel('Cast', { x }, attrs),

  StaticRegexReplace(backend, { x }, attrs) {
    if (asRe2(attrs as Attrs)) return backend.runKernel('StaticRegexReplace', { x }, attrs);
    tracedOf(backend.storageOf(x))?.trace.refuse(
      `the server's RE2 would not replace /${attrs.pattern as string}/ by ` +
        `"${attrs.rewrite as string}" as JavaScript does`,
    );
    const replaced = replaceEach(backend.readSync(x.dataId) as Uint8Array[], attrs);
    return { dataId: backend.write(replaced, x.shape, 'string'), dtype: 'string', shape: x.shape };
  },

  Draw(backend, { image }, attrs) {
    draw(
      image,
      backend.readSync(image.dataId) as Float32Array | Int32Array,
      attrs as unknown as tf.DrawAttrs,
    );
    return backend.share(image, image.shape);
  },
};

let connectionOptions: ConnectionOptions = {};

/**
 * Says how to reach the server. It takes effect at the next `tf.setBackend('tensord')`, which then
 * starts a new session.
 */
export function configure(options: ConnectionOptions): void {
  connectionOptions = { ...options };
}

export function register(): void {
  if (!tf.registerBackend(BACKEND_NAME, () => new TensordBackend(), PRIORITY)) return;
  for (const [name, kernel] of Object.entries(LOCAL_KERNELS)) {
    // TensorFlow.js makes a backend once, but calls a kernel's setup at every `setBackend`, and
    // lets its error through. That is how `setBackend` connects, reconnects and fails.
    registerKernel(name, kernel, name === 'Identity' ? connect : undefined);
  }
}

function connect(backend: object): void {
  letComplexTensorsMoveToCpu();
  for (const name of (backend as TensordBackend).connect(connectionOptions)) {
    if (tf.getKernel(name, BACKEND_NAME)) continue;
    registerKernel(name, (backend, inputs, attrs) => backend.runKernel(name, inputs, attrs));
  }
}

function registerKernel(
  kernelName: string,
  kernel: Kernel,
  setupFunc?: tf.KernelConfig['setupFunc'],
): void {
  tf.registerKernel({
    kernelName,
    backendName: BACKEND_NAME,
    kernelFunc: ({ backend, inputs, attrs = {} }) =>
      kernel(backend as TensordBackend, inputs as Record<string, tf.TensorInfo>, attrs),
    setupFunc,
  });
}
