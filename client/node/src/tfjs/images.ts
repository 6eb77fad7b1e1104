// The image functions of tfjs-node's `node`. The server does the work.

import * as tf from '@tensorflow/tfjs-core';
import { BACKEND_NAME, type TensordBackend } from './backend';

/** Decodes a JPEG or PNG file. With `channels` 0 it has those of the file. */
export function decodeImage(
  content: Uint8Array,
  channels = 0,
  dtype: 'int32' = 'int32',
): tf.Tensor3D {
  if (dtype !== 'int32') throw new TypeError(`dtype must be "int32", got "${String(dtype)}"`);
  return tf.tidy(() =>
    throughBytes(
      (backend) =>
        backend.runKernel('DecodeImage', { contents: tf.scalar(content, 'string') }, { channels }),
      (backend, x) => backend.runKernel('Cast', { x }, { dtype }),
    ),
  ) as tf.Tensor3D;
}

export function decodeJpeg(content: Uint8Array, channels = 0, ratio = 1): tf.Tensor3D {
  if (ratio !== 1)
    throw new RangeError(`ratio must be 1, got ${ratio}; use tf.image.resizeBilinear`);
  return decodeImage(content, channels);
}

export function decodePng(content: Uint8Array, channels = 0): tf.Tensor3D {
  return decodeImage(content, channels);
}

/** `image` holds values from 0 to 255. */
export async function encodePng(image: tf.Tensor3D, compression = 1): Promise<Uint8Array> {
  const file = throughBytes(
    (backend) => backend.runKernel('Cast', { x: image }, { dtype: 'uint8' }),
    (backend, bytes) => backend.runKernel('EncodePng', { image: bytes }, { compression }),
  );
  try {
    return (await file.bytes())[0] as Uint8Array;
  } finally {
    file.dispose();
  }
}

type Outputs = tf.TensorInfo | tf.TensorInfo[];

/** Two kernels with uint8 between them, which TensorFlow.js must not see. */
function throughBytes(
  first: (backend: TensordBackend) => Outputs,
  second: (backend: TensordBackend, bytes: tf.TensorInfo) => Outputs,
): tf.Tensor {
  if (tf.getBackend() !== BACKEND_NAME)
    throw new Error(`images need the backend "${BACKEND_NAME}", but it is "${tf.getBackend()}"`);
  const backend = tf.backend() as TensordBackend;
  const bytes = first(backend) as tf.TensorInfo;
  try {
    return tf.engine().makeTensorFromTensorInfo(second(backend, bytes) as tf.TensorInfo);
  } finally {
    backend.disposeData(bytes.dataId);
  }
}
