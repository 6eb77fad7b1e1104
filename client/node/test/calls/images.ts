// Convolutions, pools and the image kernels.

import { backend_util as geometry } from '@tensorflow/tfjs-core';
import { epilogue } from './along-axes';
import { type Call, type CallMakers, type Random, range } from './random';

type Shape4 = [number, number, number, number];
type Shape5 = [number, number, number, number, number];
type Pair = [number, number];
type Triple = [number, number, number];

/** A batch of images whose sides hold any window that is made below. */
function images(r: Random, sides = 2, channels = r.pick(1, 3, 8, 19, 32)): number[] {
  const longest = Math.min(Math.ceil((r.size / channels) ** (1 / sides)), 70);
  const image = [...range(sides).map(() => 5 + r.int(0, longest)), channels];
  return [r.count(image.reduce((a, b) => a * b)), ...image];
}

/** TensorFlow.js takes strides or dilations, but not both. */
function steps(r: Random, sides: number, dilate: boolean) {
  const [varied, ones] = [range(sides).map(() => r.int(1, 2)), range(sides).map(() => 1)];
  const [strides, dilations] = dilate && !r.int(0, 3) ? [ones, varied] : [varied, ones];
  return { strides, dilations, pad: r.pick('same' as const, 'valid' as const) };
}

function convolution(r: Random, { depthwise = false, gradient = false } = {}) {
  const shape = images(r) as Shape4;
  const outputs = depthwise ? r.pick(1, 1, 2) : r.pick(1, 5, 16, 24);
  const filterShape: Shape4 = [r.int(1, 3), r.int(1, 3), shape[3], outputs];
  const { strides, dilations, pad: mode } = steps(r, 2, !gradient);
  const explicit = [
    [0, 0],
    [r.int(0, 1), 1],
    [1, r.int(0, 1)],
    [0, 0],
  ] as geometry.ExplicitPadding;
  const pad = r.int(0, 3) ? mode : explicit;
  const window = [strides as Pair, dilations as Pair, pad] as const;
  const { outShape } = geometry.computeConv2DInfo(
    shape,
    filterShape,
    ...window,
    undefined,
    depthwise,
  );
  const attrs = { strides, dilations, pad, dataFormat: 'NHWC' };
  return { shape, filterShape, outShape: outShape as number[], attrs };
}

function convolution3D(r: Random, { gradient = false } = {}) {
  const shape = images(r, 3, r.pick(1, 3, 8)) as Shape5;
  // TensorFlow.js makes a negative padding where the stride is longer than the filter.
  const filterShape: Shape5 = [r.int(2, 3), r.int(2, 3), r.int(2, 3), shape[4], r.pick(1, 5, 8)];
  const attrs = steps(r, 3, !gradient);
  const window = [attrs.strides as Triple, attrs.dilations as Triple, attrs.pad] as const;
  const { outShape } = geometry.computeConv3DInfo(shape, filterShape, ...window);
  return { shape, filterShape, outShape: outShape as number[], attrs };
}

type Geometry = (r: Random) => ReturnType<typeof convolution | typeof convolution3D>;

const forward = (make: Geometry) => (r: Random) => {
  const { shape, filterShape, attrs } = make(r);
  return { inputs: { x: r.floats(shape), filter: r.floats(filterShape) }, attrs };
};

const fused = (depthwise: boolean) => (r: Random) => {
  const { shape, filterShape, outShape, attrs } = convolution(r, { depthwise });
  const after = epilogue(r, outShape[3]);
  const inputs = { x: r.floats(shape), filter: r.floats(filterShape), ...after.inputs };
  return { inputs, attrs: { ...attrs, ...after.attrs } };
};

const inputGradient = (make: Geometry) => (r: Random) => {
  const { shape, filterShape, outShape, attrs } = make(r);
  const inputs = { dy: r.floats(outShape), filter: r.floats(filterShape) };
  return { inputs, attrs: { ...attrs, inputShape: shape } };
};

const filterGradient = (make: Geometry) => (r: Random) => {
  const { shape, filterShape, outShape, attrs } = make(r);
  return {
    inputs: { x: r.floats(shape), dy: r.floats(outShape) },
    attrs: { ...attrs, filterShape },
  };
};

function pool(r: Random, sides: number) {
  const shape = images(r, sides);
  const { strides, pad } = steps(r, sides, false);
  const filterSize = range(sides).map(() => r.int(2, 3));
  if (sides === 3) filterSize[2] = filterSize[1]; // MaxPool3DGrad's CPU kernel confuses the two.
  const { outShape } =
    sides === 2
      ? geometry.computePool2DInfo(shape as Shape4, filterSize as Pair, strides as Pair, 1, pad)
      : geometry.computePool3DInfo(
          shape as Shape5,
          filterSize as Triple,
          strides as Triple,
          1,
          pad,
        );
  return { x: r.floats(shape), outShape, attrs: { filterSize, strides, pad } };
}

const pooling = (sides: number) => (r: Random) => {
  const { x, attrs } = pool(r, sides);
  return { inputs: { x }, attrs };
};

const poolGradient = (sides: number, withOutput: boolean) => (r: Random) => {
  const { x, outShape, attrs } = pool(r, sides);
  const output = withOutput ? r.floats(outShape) : undefined;
  return { inputs: { dy: r.floats(outShape), input: x, output }, attrs };
};

const dilation = (gradient: boolean) => (r: Random) => {
  const shape = images(r) as Shape4;
  const filter: Triple = [r.int(1, 3), r.int(1, 3), shape[3]];
  const attrs = steps(r, 2, true);
  const [strides, dilations] = [attrs.strides as Pair, attrs.dilations as Pair];
  const info = geometry.computeDilation2DInfo(shape, filter, strides, attrs.pad, 'NHWC', dilations);
  const dy = gradient ? r.floats(info.outShape) : undefined;
  return { inputs: { x: r.floats(shape), filter: r.floats(filter), dy }, attrs };
};

/** For the CPU kernels that are wrong from the second image on. */
function oneImage(r: Random): number[] {
  const [batch, height, width, channels] = images(r);
  return [1, batch * height, width, channels];
}

/** For the CPU kernel that swaps height and width. */
function squares(r: Random): number[] {
  const shape = images(r);
  return shape.with(2, shape[1]);
}

const resize =
  (make: typeof oneImage, gradient = false) =>
  (r: Random) => {
    const shape = make(r);
    const size = [1, 2].map((axis) => Math.ceil((shape[axis] * r.int(5, 20)) / 10));
    const alignCorners = r.flag();
    const halfPixelCenters = !gradient && !alignCorners && r.flag();
    const dy = gradient ? r.floats([shape[0], ...size, shape[3]]) : undefined;
    return {
      inputs: { images: r.floats(shape), dy },
      attrs: { size, alignCorners, halfPixelCenters },
    };
  };

const suppression = (extra: object) => (r: Random) => {
  const count = r.count(5);
  const boxes = r.floats([count, 4], 0, 1);
  const attrs = { maxOutputSize: r.int(1, 60), iouThreshold: 0.4, scoreThreshold: 0.1, ...extra };
  // The CPU backend orders equal scores by chance.
  const scores = r.floats([count]);
  scores.values = (scores.values as Float32Array).map((_, i) => ((i * 1_000_003) % count) / count);
  return { inputs: { boxes, scores }, attrs };
};

const denseGradient: Geometry = (r) => convolution(r, { gradient: true });
const depthwiseGradient: Geometry = (r) => convolution(r, { depthwise: true, gradient: true });
const solidGradient: Geometry = (r) => convolution3D(r, { gradient: true });

export const IMAGES: CallMakers = {
  Conv2D: forward(convolution),
  Conv2DBackpropInput: inputGradient(denseGradient),
  Conv2DBackpropFilter: filterGradient(denseGradient),
  DepthwiseConv2dNative: forward((r) => convolution(r, { depthwise: true })),
  DepthwiseConv2dNativeBackpropInput: inputGradient(depthwiseGradient),
  DepthwiseConv2dNativeBackpropFilter: filterGradient(depthwiseGradient),
  Conv3D: forward(convolution3D),
  Conv3DBackpropInputV2: inputGradient(solidGradient),
  Conv3DBackpropFilterV2: filterGradient(solidGradient),
  FusedConv2D: fused(false),
  FusedDepthwiseConv2D: fused(true),
  AvgPool: pooling(2),
  MaxPool: pooling(2),
  AvgPool3D: pooling(3),
  MaxPool3D: pooling(3),
  AvgPoolGrad: poolGradient(2, false),
  MaxPoolGrad: poolGradient(2, true),
  AvgPool3DGrad: poolGradient(3, false),
  MaxPool3DGrad: poolGradient(3, false),
  MaxPoolWithArgmax(r) {
    const { inputs, attrs } = pooling(2)(r);
    return { inputs, attrs: { ...attrs, includeBatchInIndex: r.flag() } };
  },
  Dilation2D: dilation(false),
  Dilation2DBackpropInput: dilation(true),
  Dilation2DBackpropFilter: dilation(true),
  ResizeBilinear: resize(images),
  ResizeNearestNeighbor: resize(images),
  ResizeBilinearGrad: resize(squares, true),
  ResizeNearestNeighborGrad: resize(oneImage, true),
  NonMaxSuppressionV3: suppression({}),
  NonMaxSuppressionV4: suppression({ padToMaxOutputSize: true }),
  NonMaxSuppressionV5: suppression({ softNmsSigma: 0.5, maxOutputSize: 8 }),
  FlipLeftRight: (r) => ({ inputs: { image: r.floats(images(r)) } }),
  RotateWithOffset: (r) => ({
    inputs: { image: r.floats(images(r, 2, 3)) },
    attrs: { radians: r.int(-30, 30) / 10, fillValue: r.pick<unknown>(0, [1, 2, 3]), center: 0.4 },
  }),
  CropAndResize(r): Call {
    const shape = images(r);
    const inputs = {
      image: r.floats(shape),
      boxes: r.floats([shape[0], 4], -0.1, 1.1),
      boxInd: r.ints([shape[0]], 0, shape[0] - 1),
    };
    const method = r.pick('bilinear', 'nearest');
    return { inputs, attrs: { cropSize: shape.slice(1, 3), method, extrapolationValue: 5 } };
  },
  Transform(r): Call {
    const shape = oneImage(r);
    const transforms = r.floats([1, 8], -0.3, 0.3);
    const near = [1, 0, -2, 0, 1, 2, 0, 0];
    const spread = [1, 1 / shape[1], 5, 1, 1, 5, 0.01, 1 / shape[1]];
    transforms.values = (transforms.values as Float32Array).map((v, i) => near[i] + v * spread[i]);
    const attrs = {
      interpolation: r.pick('bilinear', 'nearest'),
      fillMode: r.pick('constant', 'reflect', 'wrap', 'nearest'),
      fillValue: 5,
      outputShape: shape.slice(1, 3),
    };
    return { inputs: { image: r.floats(shape), transforms }, attrs };
  },
};
