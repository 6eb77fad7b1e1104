// Loading this module registers the TensorFlow.js backend "tensord".

import { register } from './register';

export { exportFunction, exportModel, type ExportableModel, type ExportOptions } from './export';
export { configure } from './register';

register();
