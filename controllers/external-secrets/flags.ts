import type { Flag } from 'evenkeel';
import { parseSwitch } from 'evenkeel/engine';

export const EXTENDED_METRIC_LABELS: Flag<boolean> = {
  name: 'enable-extended-metric-labels',
  description: "add a ClusterExternalSecret's app.kubernetes.io labels to its metrics",
  default: '',
  parse: parseSwitch,
};
