import { invalidRequest } from '../errors.ts';

interface Trait {
  name: string;
  hosts?: readonly string[];
}

/** The trait that `vendor` is or names, else the one for the URL's host, else undefined. */
export function chooseTrait<T extends Trait>(table: readonly T[], baseUrl: string, vendor?: string | T): T | undefined {
  if (typeof vendor === 'object') return vendor;
  const { host } = new URL(baseUrl);
  if (vendor === undefined) return table.find((trait) => trait.hosts?.includes(host));
  const named = table.find((trait) => trait.name === vendor);
  if (named) return named;
  throw invalidRequest(
    `Unknown vendor "${vendor}". Use a trait, or one of: ${table.map(({ name }) => name).join(', ')}.`,
  );
}
