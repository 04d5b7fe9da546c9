import { exchange, type HttpRequest } from '../engine/clients/http.js';

/** The body of a GET that must answer 200. */
export async function fetchText(url: string, options: Partial<HttpRequest> = {}): Promise<string> {
  const { status, text } = await exchange(new URL(url), { agent: false, timeoutMs: 10_000, ...options });
  if (status !== 200) throw new Error(`${url} answered ${status}: ${text.trim()}`);
  return text;
}
