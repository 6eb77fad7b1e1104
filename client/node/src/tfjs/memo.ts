import { elementCount, type TensorSpec } from '../tensor';
import { type KernelCall, signatureOf } from './call';
import { type Recipe, SMALL_ELEMENTS } from './storage';

const MAX_RECIPES = 8192;

let nextName = 0;

/**
 * Models compute their shapes from constants and read them back, in every inference. This keeps the
 * answers of one session, so that only the first of those reads waits.
 */
export class Memo {
  private readonly recipes = new Map<string, Recipe[]>();

  /** Nothing unless the call is repeatable, and small in its inputs and outputs. */
  recipesFor(call: KernelCall, outputs: readonly TensorSpec[]): Recipe[] | undefined {
    const { kernel, args } = call;
    if (kernel.name === 'Multinomial' || !args.every(({ storage }) => storage.isKnown)) return;
    if (outputs.some(({ shape }) => elementCount(shape) > SMALL_ELEMENTS)) return;
    const key = [signatureOf(call), ...args.map(({ storage }) => storage.fingerprint)].join(' ');
    let recipes = this.recipes.get(key);
    if (!recipes) {
      if (this.recipes.size >= MAX_RECIPES) this.recipes.clear();
      recipes = outputs.map(() => ({ name: `@${nextName++}` }));
      this.recipes.set(key, recipes);
    }
    return recipes;
  }
}
