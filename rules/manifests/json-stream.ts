import { jsonSchema } from '../kubernetes/object.js';
import { LIMITS, TOO_DEEP } from './limits.js';
import { invalidManifest } from './place.js';
import type { Document } from './yaml.js';

/**
 * Reads one JSON object, or several in a row as `jq` prints them. Gives `undefined` for any other text, which is
 * then read as YAML: that reader knows the line of a syntax error.
 */
export function jsonDocuments(file: string, text: string): Document[] | undefined {
  const documents: Document[] = [];
  let [depth, line, start, startLine, isInString] = [0, 1, 0, 1, false];

  for (let index = 0; index < text.length; index++) {
    const character = text.charAt(index);
    if (character === '\n') line++;
    else if (isInString) {
      if (character === '\\') index++;
      else if (character === '"') isInString = false;
    } else if (depth === 0) {
      if (character === '{') [depth, start, startLine] = [1, index, line];
      else if (character.trim() !== '') return undefined;
    } else if (character === '"') isInString = true;
    else if (character === '{' || character === '[') {
      if (++depth <= LIMITS.depth) continue;
      throw invalidManifest({ file, document: documents.length + 1, line }, { path: [], message: TOO_DEEP });
    } else if ((character === '}' || character === ']') && --depth === 0) {
      try {
        const value = jsonSchema.parse(JSON.parse(text.slice(start, index + 1)));
        documents.push({ value, place: { file, document: documents.length + 1, line: startLine } });
      } catch {
        return undefined;
      }
    }
  }
  return depth === 0 ? documents : undefined;
}
