// A step of docker-compose.yml: makes the control plane's keys and kubeconfigs, the first time only.
import { randomUUID } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { z } from 'zod';

import { createAuthority, LOOPBACK } from '../certificates.js';
import { renderKubeconfig } from '../kubeconfig.js';

const [folder, server] = z.tuple([z.string(), z.url()]).parse(process.argv.slice(2));

if (!existsSync(join(folder, 'kubeconfig'))) {
  const { hostname, port } = new URL(server);
  const authority = createAuthority();
  const serving = authority.issue({ ...LOOPBACK, dnsNames: ['localhost', hostname] });
  const access = { ca: authority.cert, token: randomUUID() };
  const files = {
    'server.crt': serving.cert,
    'server.key': serving.key,
    'service-account.key': authority.issue({ commonName: 'service accounts' }).key,
    'tokens.csv': `${access.token},admin,admin,system:masters\n`,
    'access.json': JSON.stringify(access),
    'host.kubeconfig': renderKubeconfig({ ...access, server: `https://127.0.0.1:${port}` }),
    // This file is written last, because its presence means that all the others exist.
    kubeconfig: renderKubeconfig({ ...access, server }),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
}
