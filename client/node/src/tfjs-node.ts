// Stands in for @tensorflow/tfjs-node: TensorFlow.js, with the tensord backend set.

import * as tf from '@tensorflow/tfjs';
import './tfjs';
import { BACKEND_NAME } from './tfjs/backend';
import { fileSystem } from './tfjs/files';
import * as images from './tfjs/images';
import { replayPredictions } from './tfjs/predict';

export * from '@tensorflow/tfjs';
export const io = { ...tf.io, fileSystem };
export const node = images;

const SCHEME = 'file://';

// TensorFlow.js takes null for "not mine", though its types do not say so.
const route = (url: string | string[]) =>
  (typeof url === 'string' && url.startsWith(SCHEME)
    ? fileSystem(url.slice(SCHEME.length))
    : null)!;
tf.io.registerLoadRouter(route);
tf.io.registerSaveRouter(route);

replayPredictions();

// It connects at once. If it cannot, the first operation throws the reason.
tf.setBackend(BACKEND_NAME).catch(() => {});
