import type { DrawAttrs, TensorInfo } from '@tensorflow/tfjs-core';

/** Paints a grey, RGB or RGBA image: floats from 0 to 1, or integers from 0 to 255. */
export function draw(
  image: TensorInfo,
  values: Float32Array | Int32Array,
  { canvas, options }: DrawAttrs,
): void {
  const { contextType = '2d', contextAttributes = {} } = options?.contextOptions ?? {};
  if (contextType !== '2d') throw new Error(`Draw: contextType must be 2d, got ${contextType}`);
  const context = canvas.getContext('2d', contextAttributes) as CanvasRenderingContext2D | null;
  if (!context) throw new Error('Draw: the canvas has no 2d context');

  const brightest = image.dtype === 'float32' ? 1 : 255;
  const wrong = values.find((value) => value < 0 || value > brightest);
  if (wrong !== undefined) {
    throw new Error(
      `Draw: ${image.dtype} values must be in the range [0 - ${brightest}], got ${wrong}`,
    );
  }

  const [height, width, depth = 1] = image.shape;
  const alpha = options?.imageOptions?.alpha ?? 1;
  const pixels = context.createImageData(width, height);
  for (let i = 0; i < pixels.data.length; i++) {
    const channel = i % 4;
    const first = Math.floor(i / 4) * depth;
    const level =
      channel === 3 && depth < 4 ? alpha : values[first + (depth === 1 ? 0 : channel)] / brightest;
    pixels.data[i] = Math.round(255 * level);
  }
  canvas.width = width;
  canvas.height = height;
  context.putImageData(pixels, 0, 0);
}
