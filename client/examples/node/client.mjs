// One kernel, then a session. With a server running: npm install tensord && node client.mjs

import { Client } from 'tensord';

const client = new Client();

const [clipped] = await client.run('Minimum', {
  a: new Float32Array([1, 5, 3]),
  b: new Float32Array([2]),
});
console.log(clipped.data.join(' ')); // 1 2 2

// In a session, tensors stay on the server until they are read.
const session = client.session();
const matrix = await session.put({ data: new Float32Array([1, 2, 3, 4]), shape: [2, 2] });
const [product] = await session.run('BatchMatMul', { a: matrix, b: matrix });
const [sums] = await session.run('Sum', { x: product }, { axis: [1] });
console.log((await session.read(sums)).data.join(' ')); // 17 37
await session.close();
