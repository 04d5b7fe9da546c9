import type { Finding } from 'evenkeel';

import { closest } from '../../../../../../util/suggest.js';
import { quote, someOf } from '../../../../../../util/text.js';
import type { OurClasses } from '../../../../gateway/rules/classes.js';
import { CLASS_MISSING } from '../../../../gateway/rules/verdict.js';

export function namesOfOurs(classes: OurClasses): string[] {
  return classes.all.map(({ metadata }) => metadata.name).filter((each) => classes.named(each));
}

/** For an object whose class does not exist. */
export function unservedClass(name: string | undefined, classes: OurClasses): Finding {
  const ours = namesOfOurs(classes);
  const nearest = name && closest(name, ours);
  const cause = name ? `IngressClass ${quote(name)} does not exist` : 'it names no class, and none is the default';
  const fix = `Set spec.ingressClassName to ${nearest ?? (ours.length > 0 ? someOf(ours) : 'a class that exists')}.`;
  return { reason: CLASS_MISSING, message: `${cause}, so nothing serves it`, fix };
}
