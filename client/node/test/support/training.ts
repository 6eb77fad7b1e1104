// A small convolutional network, and digits-sized data that it can learn.

import * as tf from '@tensorflow/tfjs';

const SIDE = 28;
const CLASSES = 10;

/** Starts from the same weights on every backend. */
export function smallNetwork(): tf.Sequential {
  const seeded = (seed: number) => ({ kernelInitializer: tf.initializers.glorotUniform({ seed }) });
  const convolution = { kernelSize: 3, activation: 'relu' } as const;
  const model = tf.sequential({
    layers: [
      tf.layers.conv2d({ inputShape: [SIDE, SIDE, 1], filters: 8, ...convolution, ...seeded(1) }),
      tf.layers.maxPooling2d({ poolSize: 2 }),
      tf.layers.conv2d({ filters: 16, ...convolution, ...seeded(2) }),
      tf.layers.maxPooling2d({ poolSize: 2 }),
      tf.layers.flatten(),
      tf.layers.dense({ units: CLASSES, activation: 'softmax', ...seeded(3) }),
    ],
  });
  model.compile({ optimizer: 'adam', loss: 'categoricalCrossentropy' });
  return model;
}

export interface Examples {
  images: Float32Array;
  labels: Float32Array;
}

/** Noisy stripes, whose direction is the class. */
export function examples(count: number): Examples {
  const images = new Float32Array(count * SIDE * SIDE);
  const labels = new Float32Array(count * CLASSES);
  for (let n = 0; n < count; n++) {
    const angle = (Math.PI * (n % CLASSES)) / CLASSES;
    labels[n * CLASSES + (n % CLASSES)] = 1;
    for (let i = 0; i < SIDE * SIDE; i++) {
      const along = (i % SIDE) * Math.cos(angle) + Math.floor(i / SIDE) * Math.sin(angle);
      images[n * SIDE * SIDE + i] = Math.sin(along + n) + 0.2 * Math.sin(i * i + n);
    }
  }
  return { images, labels };
}

export function toTensors({ images, labels }: Examples): [tf.Tensor, tf.Tensor] {
  const count = labels.length / CLASSES;
  return [tf.tensor(images, [count, SIDE, SIDE, 1]), tf.tensor(labels, [count, CLASSES])];
}
