import type { IncomingHttpHeaders } from 'node:http';

const MAX_BODY_BYTES = 1.5 * 1024 * 1024;

export interface AdminRequest {
  method: string;
  /** The decoded path after `/apisix/admin/`. */
  segments: string[];
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  text: string;
  /** The parsed `text`; absent when that is empty or not JSON. */
  body: unknown;
}

export interface Reply {
  status: number;
  /** Sent as JSON, except for a string, which is sent as it is. */
  body?: unknown;
  headers?: Record<string, string>;
}

export function failure(status: number, message: string): Reply {
  return { status, body: { error_msg: message } };
}

/** The page that nginx itself answers with, where APISIX has no handler. */
export function errorPage(status: number, title: string): Reply {
  const lines = [
    '<html>',
    `<head><title>${status} ${title}</title></head>`,
    '<body>',
    `<center><h1>${status} ${title}</h1></center>`,
    '<hr><center>openresty</center>',
    '<p><em>Powered by <a href="https://apisix.apache.org/">APISIX</a>.</em></p></body>',
    '</html>',
  ];
  return { status, body: `${lines.join('\r\n')}\r\n`, headers: { 'content-type': 'text/html; charset=utf-8' } };
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** As APISIX writes JSON: with 14 digits of a number, and DEL escaped. */
export function encodeJson(value: unknown): string {
  const text = JSON.stringify(value);
  const round = (_: string, item: unknown) => (typeof item === 'number' ? Number(item.toPrecision(14)) : item);
  // A replacer is slow, and most documents have no number that long.
  return (/[:,[]-?[\d.]{15}/.test(text) ? JSON.stringify(value, round) : text).replaceAll('\x7f', '\\u007f');
}

/** Every syntax error is worded as a body that ends too early. */
export function syntaxError(text: string): string {
  return `invalid request body: Expected value but found T_END at character ${text.length + 1}`;
}

/** The limit applies to every request but the PUT of a standalone document. */
export function refuseIfTooLarge({ text }: AdminRequest): Reply | undefined {
  const size = Buffer.byteLength(text);
  if (size <= MAX_BODY_BYTES) return undefined;
  return failure(
    400,
    `invalid request body: request size ${size} is greater than the maximum size ${MAX_BODY_BYTES} allowed`,
  );
}

export function unixTime(): number {
  return Math.floor(Date.now() / 1000);
}
