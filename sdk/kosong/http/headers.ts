import { invalidRequest } from '../errors.ts';

/** A shorter key is a placeholder, and hiding it would garble messages. */
const MIN_SECRET_LENGTH = 6;

export type HeaderLayer = Record<string, string | undefined> | undefined;

export type Redact = (text: string) => string;

/** Later layers win, but lists of betas join: the body may have fields that need those of an earlier layer. */
export function mergeHeaders(layers: HeaderLayer[]): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [given, value] of layers.flatMap((layer) => Object.entries(layer ?? {}))) {
    if (value === undefined) continue;
    const name = given.toLowerCase();
    const clean = String(value).trim();
    // Checked here, because the platform's own error would quote the value.
    if (/[^\t -~\x80-\xff]/.test(clean)) {
      throw invalidRequest(
        `The ${name} header has a line break or another character that HTTP forbids. Check the key.`,
      );
    }
    headers[name] = name === 'anthropic-beta' && headers[name] ? `${headers[name]},${clean}` : clean;
  }
  return headers;
}

/** Hides the headers' credentials, and the other secrets. */
export function redactor(headers: Record<string, string>, others: string[]): Redact {
  const credentials = Object.entries(headers).filter(([name]) => /auth|key|token|secret|cookie/.test(name));
  const secrets = [...credentials.map(([, value]) => value.replace(/^(Bearer|Basic) +/i, '')), ...others];
  return (text) =>
    secrets
      .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
      .reduce((clean, secret) => clean.replaceAll(secret, '[redacted]'), text);
}
