import { dump } from 'js-yaml';

export interface Credentials {
  server: string;
  /** PEM text. */
  ca: string;
  token: string;
}

export function renderKubeconfig({ server, ca, token }: Credentials): string {
  const name = 'evenkeel-sandbox';
  return dump(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster: { server, 'certificate-authority-data': Buffer.from(ca).toString('base64') } }],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name } }],
      'current-context': name,
    },
    { lineWidth: -1 },
  );
}
