import { invalidRequest } from '../errors.ts';
import { isObject, mapValues } from '../json.ts';
import type { JsonSchema } from '../message.ts';

const MAX_DEPTH = 200;
const HOLDS_SCHEMAS = /^(items|prefixItems|additionalProperties|contains|not|if|then|else|(any|one|all)Of)$/;
const HOLDS_NAMED_SCHEMAS = /^(properties|patternProperties|dependentSchemas|\$defs|definitions)$/;

/** A copy with `change` applied to each direct subschema. Data, such as `default` and `enum`, is left alone. */
export function mapSubschemas(
  schema: JsonSchema,
  depth: number,
  change: (subschema: unknown, keyword: string) => unknown,
): JsonSchema {
  if (depth > MAX_DEPTH) throw invalidRequest(`A schema is nested more than ${MAX_DEPTH} deep, or contains itself.`);
  return mapValues(schema, (value, keyword) => {
    const visit = (subschema: unknown): unknown => change(subschema, keyword);
    if (HOLDS_NAMED_SCHEMAS.test(keyword) && isObject(value)) return mapValues(value, visit);
    if (!HOLDS_SCHEMAS.test(keyword)) return value;
    return Array.isArray(value) ? value.map(visit) : visit(value);
  });
}

/** A copy with `change` applied to the schema and to all those within it, innermost first. */
export function mapSchema(schema: JsonSchema, change: (node: JsonSchema) => JsonSchema, depth = 0): JsonSchema {
  return change(mapSubschemas(schema, depth, (node) => (isObject(node) ? mapSchema(node, change, depth + 1) : node)));
}

/** The schema that a local `$ref` names. */
export function resolveRef(root: JsonSchema, ref: unknown): JsonSchema | undefined {
  if (typeof ref !== 'string' || !ref.startsWith('#/')) return undefined;
  let node: unknown = root;
  for (const step of ref.slice(2).split('/')) {
    const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
    node = node && Object.hasOwn(node, key) ? (node as JsonSchema)[key] : undefined;
  }
  return isObject(node) ? node : undefined;
}

export function describesObject(node: JsonSchema): boolean {
  return [node.type].flat().includes('object') || isObject(node.properties);
}
