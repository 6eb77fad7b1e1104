// Where TensorFlow.js programs expect something else than the server's own ways.

import { backend_util as checks, type Tensor as TfTensor } from '@tensorflow/tfjs-core';
import type { Attrs } from '../attrs';
import type { KernelCall } from './call';

/** The attributes as the server takes them. Throws for an Einsum that TensorFlow.js would refuse. */
export function translateAttrs({ kernel, args, attrs }: KernelCall): Attrs {
  switch (kernel.name) {
    case 'StaticRegexReplace':
      return typeof attrs.rewrite === 'string'
        ? { ...attrs, rewrite: toRe2Rewrite(attrs.rewrite) }
        : attrs;
    case 'Einsum': {
      const { allDims, idDims } = checks.decodeEinsumEquation(
        attrs.equation as string,
        args.length,
      );
      checks.checkEinsumDimSizes(
        allDims.length,
        idDims,
        args.map(({ tensor }) => tensor as TfTensor),
      );
      return attrs;
    }
    default:
      return attrs;
  }
}

/** JavaScript's `$1`, `$&` and `$$`, and its plain backslash. RE2's `\1` and `\\` stay. */
function toRe2Rewrite(rewrite: string): string {
  return rewrite.replace(/\$[1-9&$]|\\[\d\\]?/g, (match) => {
    if (match === '$$') return '$';
    if (match === '$&') return '\\0';
    if (match === '\\') return '\\\\';
    return `\\${match[1]}`;
  });
}
