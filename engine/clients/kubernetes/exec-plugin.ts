import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename, dirname, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';

import { z } from 'zod';

import { isObject } from '../../../util/json.js';
import { quote } from '../../../util/text.js';
import type { Fault } from '../../rules/fault.js';
import { noCredentials } from './errors.js';
import type { Exec } from './kubeconfig-schema.js';
import type { KubeConfig } from './kubeconfig.js';

/** This leaves time to sign in through a browser. Every request waits for the plugin, so there has to be a limit. */
const TIMEOUT_MS = 300_000;

const answerSchema = z.object({
  status: z
    .object({
      token: z.string().optional(),
      clientCertificateData: z.string().optional(),
      clientKeyData: z.string().optional(),
      expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
    })
    .refine(({ token, clientCertificateData, clientKeyData }) => token || (clientCertificateData && clientKeyData)),
});

type Credential = z.infer<typeof answerSchema>['status'];

/** A kubeconfig's credential plugin. The caller asks for one credential at a time. */
export class ExecPlugin {
  readonly #stopping = new AbortController();
  #kept: Credential | undefined;

  constructor(
    private readonly exec: Exec,
    private readonly config: KubeConfig,
  ) {}

  /** A credential is kept until it expires or is forgotten. */
  async credential(ca: string | undefined): Promise<Credential> {
    const expiry = this.#kept?.expirationTimestamp;
    if (!this.#kept || (expiry && Date.parse(expiry) <= Date.now())) this.#kept = this.#parse(await this.#run(ca));
    return this.#kept;
  }

  forget(): void {
    this.#kept = undefined;
  }

  stop(): void {
    this.#stopping.abort();
  }

  async #run(ca: string | undefined): Promise<string> {
    const { apiVersion, command, args = [], env = [], interactiveMode, provideClusterInfo, installHint } = this.exec;
    const interactive = interactiveMode !== 'Never' && isatty(0);
    if (interactiveMode === 'Always' && !interactive) throw this.#failure('needs a terminal');

    const spec = { interactive, cluster: provideClusterInfo ? this.#clusterInfo(ca) : undefined };
    const file = basename(command) === command ? command : resolve(dirname(this.config.user.file), command);
    const child = spawn(file, args, {
      env: {
        ...process.env,
        ...Object.fromEntries(env.map(({ name, value = '' }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
      },
      // A plugin shows its prompts and its errors on stderr.
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      signal: this.#stopping.signal,
      killSignal: 'SIGKILL',
    });
    const deadline = setTimeout(() => child.kill('SIGKILL'), TIMEOUT_MS);
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')])
      .catch((error: unknown) => {
        const isMissing = isObject(error) && error.code === 'ENOENT';
        throw isMissing ? this.#failure('is not installed', installHint) : this.#failure('could not be run');
      })
      .finally(() => clearTimeout(deadline));
    if (child.exitCode === 0) return output;
    throw this.#failure(child.exitCode === null ? 'did not finish' : `failed with exit code ${child.exitCode}`);
  }

  #clusterInfo(ca: string | undefined): object {
    const { server, cluster } = this.config;
    return {
      server,
      'tls-server-name': cluster['tls-server-name'],
      'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
      'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
      'proxy-url': cluster['proxy-url'],
      config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
    };
  }

  #parse(output: string): Credential {
    try {
      return answerSchema.parse(JSON.parse(output)).status;
    } catch {
      // A parser's own message can quote the token.
      throw this.#failure('printed no ExecCredential with a token, or with a certificate and its key');
    }
  }

  #failure(what: string, hint?: string): Fault {
    const fix = hint?.trim().replace(/\s+/g, ' ');
    return noCredentials(this.config.server, `the plugin ${quote(this.exec.command)} ${what}`, fix);
  }
}
