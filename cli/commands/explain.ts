import { isIP } from 'node:net';

import type { Command } from 'commander';

import { accepted, refused } from '../../engine/rules/parsed.js';
import { quote } from '../../engine/rules/text.js';
import { type Flag, optional } from '../../engine/worker/settings.js';
import { CONTROLLER_FLAGS } from '../flags.js';
import { addExamples, addOptions, CLUSTER_FLAGS, NAMESPACE, OUTPUT } from '../options.js';
import { FIELD_MANAGER, FILENAME, OFFLINE, RECURSIVE } from '../plan/flags.js';

const METHOD: Flag<string> = {
  name: 'method',
  short: 'X',
  placeholder: 'method',
  description: "the request's method",
  default: 'GET',
  parse: (text) => (/^[a-z]+$/i.test(text) ? accepted(text.toUpperCase()) : refused(`${quote(text)} is not a method`)),
};

const CLIENT_IP: Flag<string | undefined> = {
  name: 'client-ip',
  placeholder: 'address',
  description: "the client's address, as the gateway sees it",
  default: '',
  parse: optional((text) => (isIP(text) ? accepted(text) : refused(`${quote(text)} is not an IP address`))),
};

export function register(program: Command): void {
  const headers: string[] = [];
  const command = program
    .command('explain')
    .summary('say where a request goes, and why')
    .description('Says where a request goes and why, from what the gateway holds. It sends nothing to the URL.')
    .argument('<url>', 'as a client would ask for it')
    // A header's value can hold commas, which a repeatable Flag would split at.
    .option('-H, --header <"name: value">', 'a header of the request; may be repeated', (line) => headers.push(line));
  const readSettings = addOptions(command, [
    METHOD,
    CLIENT_IP,
    FILENAME,
    RECURSIVE,
    OFFLINE,
    FIELD_MANAGER,
    { ...NAMESPACE, description: 'namespace of manifests that name none' },
    OUTPUT,
    ...CLUSTER_FLAGS,
    ...CONTROLLER_FLAGS,
  ]);
  addExamples(
    command,
    'evenkeel explain https://store.example.com/cart',
    'evenkeel explain store.example.com/admin -X POST -H "X-Tier: gold" --client-ip 203.0.113.7',
    'evenkeel explain https://store.example.com/cart -f manifests/ -o json',
  );
  command.action(async (url: string) => {
    const settings = readSettings();
    const { explain } = await import('../actions/explain.js');
    await explain(settings, { url, headers, method: settings.get(METHOD), clientIp: settings.get(CLIENT_IP) });
  });
}
