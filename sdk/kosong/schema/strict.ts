import { omit } from '../json.ts';
import type { JsonSchema } from '../message.ts';
import { describesObject, mapSchema } from './walk.ts';

/** Strict output needs `additionalProperties: false` on every object. One that states it is left as it is. */
export function closeObjects(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, (node) => (describesObject(node) ? { additionalProperties: false, ...node } : node));
}

/** Whether OpenAI's strict mode takes the schema once its objects are closed. */
export function fitsStrictMode(schema: JsonSchema): boolean {
  let fits = schema.type === 'object' && !schema.anyOf;
  mapSchema(schema, (node) => {
    const required = new Set([node.required].flat());
    const hasOptional = Object.keys(node.properties ?? {}).some((name) => !required.has(name));
    const isUntyped = !(node.type ?? node.anyOf ?? node.$ref);
    const isRefused = node.additionalProperties || node.propertyNames || node.oneOf || node.allOf || node.prefixItems;
    if (hasOptional || isUntyped || isRefused) fits = false;
    return node;
  });
  return fits;
}

const REFUSED_BY_ANTHROPIC =
  /^(m(in|ax)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|multipleOf|uniqueItems|propertyNames)$/;

/** Closes every object, and moves the limits that Anthropic's output format refuses into the description. */
export function toAnthropicOutputSchema(schema: JsonSchema): JsonSchema {
  return mapSchema(schema, ({ oneOf, ...node }) => {
    const limits = Object.keys(node).filter(
      (keyword) => REFUSED_BY_ANTHROPIC.test(keyword) && !(keyword === 'minItems' && Number(node.minItems) <= 1),
    );
    const notes = limits.map((keyword) => `${keyword}: ${JSON.stringify(node[keyword])}`);
    return {
      ...omit(node, limits),
      ...(oneOf !== undefined && { anyOf: oneOf }),
      ...(describesObject(node) && { additionalProperties: false }),
      ...(notes.length > 0 && { description: [node.description, `(${notes.join(', ')})`].join(' ').trim() }),
    };
  });
}
