import { parseDuration } from '../../../util/duration.js';
import { refused } from '../../../util/parsed.js';
import { quote } from '../../../util/text.js';
import { RESYNC_PERIOD } from '../flags.js';
import { type Flag, parseSwitch } from '../settings.js';

export const SHADOW: Flag<boolean> = {
  name: 'shadow',
  description: 'write nothing and need no Temporal server: only report what would be written',
  default: '',
  parse: parseSwitch,
};

export const SHADOW_INTERVAL: Flag<number> = {
  name: 'shadow-interval',
  placeholder: 'duration',
  description: 'time between comparisons in shadow mode',
  default: '1m',
  parse: RESYNC_PERIOD.parse,
};

export const SHADOW_GRACE_PERIOD: Flag<number> = {
  name: 'shadow-grace-period',
  placeholder: 'duration',
  description: 'how long a difference must last to count in shadow mode',
  default: '2m',
  parse: (text) => {
    const period = parseDuration(text);
    return period.ok && period.value < 0 ? refused(`${quote(text)} is negative`) : period;
  },
};
