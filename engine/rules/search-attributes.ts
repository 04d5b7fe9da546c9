import { type RunStatus, SEARCH_ATTRIBUTES } from './run.js';

export interface KeywordPair {
  key: { name: string; type: 'KEYWORD' };
  value: string;
}

export function searchAttributesOf({
  controller,
  object,
  state,
}: Pick<RunStatus, 'controller' | 'object' | 'state'>): KeywordPair[] {
  const values: [string, string | undefined][] = [
    [SEARCH_ATTRIBUTES.controller, controller],
    [SEARCH_ATTRIBUTES.kind, object.kind],
    [SEARCH_ATTRIBUTES.namespace, object.namespace],
    [SEARCH_ATTRIBUTES.name, object.name],
    [SEARCH_ATTRIBUTES.state, state],
  ];
  return values.flatMap(([name, value]) => (value === undefined ? [] : [{ key: { name, type: 'KEYWORD' }, value }]));
}
