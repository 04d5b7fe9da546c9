import { Command, InvalidArgumentError, Option } from 'commander';
import { readFileSync } from 'node:fs';
import { DEFAULT_ADMIN_KEY, MODES, startApisixStandIn } from './stand-in.js';
import { DEFAULT_VERSION } from './version.js';

interface Flags {
  mode: (typeof MODES)[number];
  apisixVersion: string;
  stream?: boolean;
  endpoints: number;
  port: number;
  adminKey: string;
  tlsCert?: string;
  tlsKey?: string;
  events?: boolean;
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Expected a whole number.');
  return Number(text);
}

function print(line: object): void {
  process.stdout.write(`${JSON.stringify(line)}\n`);
}

async function serve({ apisixVersion, tlsCert, tlsKey, events, ...options }: Flags): Promise<void> {
  if (!tlsCert !== !tlsKey) throw new Error('--tls-cert and --tls-key go together.');
  const tls =
    tlsCert && tlsKey ? { cert: readFileSync(tlsCert, 'utf8'), key: readFileSync(tlsKey, 'utf8') } : undefined;
  const standIn = await startApisixStandIn({ ...options, version: apisixVersion, tls, logLimit: 0 });
  if (events) {
    standIn.onWrite(({ value, ...write }) => print({ event: value ? 'stored' : 'deleted', ...write }));
    standIn.onRequest(({ body, ...request }) => print({ event: 'request', ...request }));
  }
  print({ event: 'listening', urls: standIn.urls });
}

const command = new Command('apisix-stand-in')
  .description('Runs the APISIX stand-in on loopback, and prints its addresses as one line of JSON.')
  .addOption(new Option('--mode <mode>', 'the gateway mode').choices(MODES).default('apisix'))
  .option('--apisix-version <version>', 'the release to behave as', DEFAULT_VERSION)
  .option('--stream', 'turn stream mode on')
  .option('--endpoints <count>', 'how many admin addresses', wholeNumber, 1)
  .option('--port <port>', 'the first port, or 0 for any', wholeNumber, 0)
  .option('--admin-key <key>', 'the X-API-KEY to demand', DEFAULT_ADMIN_KEY)
  .option('--tls-cert <file>', 'serve HTTPS with this certificate')
  .option('--tls-key <file>', 'its private key')
  .option('--events', 'also print a line for each request and each applied write, without bodies');

await serve(command.parse().opts<Flags>()).catch((error: unknown) => {
  command.error(error instanceof Error ? error.message : String(error));
});
