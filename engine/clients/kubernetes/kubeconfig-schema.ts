import { z } from 'zod';

/** Tools write an unset field as `null` or as an empty string. */
function unsetIfEmpty<T extends z.ZodType>(schema: T): z.ZodOptional<z.ZodType<z.output<T> | undefined>> {
  return z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional()).optional();
}

const text = unsetIfEmpty(z.string());
const texts = unsetIfEmpty(z.array(z.string()));
const flag = unsetIfEmpty(z.union([z.boolean(), z.stringbool()]));

/** An entry is checked only when it is used, so that a broken one does not spoil the other contexts. */
const entries = unsetIfEmpty(z.array(z.looseObject({ name: z.coerce.string() })));

export const fileSchema = z.object({ 'current-context': text, clusters: entries, users: entries, contexts: entries });

export const contextSchema = z.object({ cluster: text, user: text, namespace: text });

export const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  extensions: unsetIfEmpty(z.array(z.object({ name: z.string(), extension: z.unknown() }))),
});

const execSchema = z.object({
  apiVersion: z.string(),
  command: z.string().min(1),
  args: texts,
  env: unsetIfEmpty(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: unsetIfEmpty(z.enum(['Never', 'IfAvailable', 'Always'])),
});

export const userSchema = z.object({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  username: text,
  password: text,
  exec: unsetIfEmpty(execSchema),
  'auth-provider': unsetIfEmpty(z.object({ name: z.string() })),
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': unsetIfEmpty(z.record(z.string(), z.array(z.string()))),
});

export type Cluster = z.infer<typeof clusterSchema>;
export type User = z.infer<typeof userSchema>;
export type Exec = z.infer<typeof execSchema>;
