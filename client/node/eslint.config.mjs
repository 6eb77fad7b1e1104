import js from '@eslint/js';
import ts from 'typescript-eslint';

export default ts.config({ ignores: ['build', 'dist'] }, js.configs.recommended, {
  files: ['**/*.ts'],
  extends: [ts.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { project: ['tsconfig.json', 'tsconfig.dev.json'] } },
  rules: {
    '@typescript-eslint/no-floating-promises': [
      'error',
      {
        allowForKnownSafeCalls: [
          { from: 'package', package: 'node:test', name: ['describe', 'it'] },
        ],
      },
    ],
  },
});
