// Fits a line with TensorFlow.js, on the server. With a server running:
// npm install tensord @tensorflow/tfjs && node tfjs.mjs

import * as tf from '@tensorflow/tfjs';
import 'tensord/tfjs';

await tf.setBackend('tensord');

const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [1], units: 1 })] });
model.compile({ optimizer: tf.train.sgd(0.2), loss: 'meanSquaredError' });

const xs = tf.tensor2d([[-1], [0], [1], [2]]);
await model.fit(xs, xs.mul(2).add(1), { epochs: 100, verbose: 0 });

const [prediction] = await model.predict(tf.tensor2d([[10]])).data();
console.log(prediction.toFixed(1)); // 21.0
