import { ChatProviderError, invalidRequest, messageOf } from '../errors.ts';
import { omit, parseJson } from '../json.ts';
import { extractText, type JsonSchema } from '../message.ts';
import type { GenerateResult } from '../provider.ts';
import { fitsStrictMode } from '../schema/strict.ts';
import { mapSchema } from '../schema/walk.ts';
import type { TokenUsage } from '../usage.ts';
import { Generation, type StreamGenerateOptions } from './stream-generate.ts';

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Validation<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A Standard Schema that can also give its JSON Schema, as zod's do. */
export interface ObjectSchema<T> {
  readonly '~standard': {
    readonly validate: (value: unknown) => Validation<T> | Promise<Validation<T>>;
    readonly jsonSchema: { readonly input: (options: { readonly target: 'draft-2020-12' }) => JsonSchema };
  };
}

/** The request of `generateObject`. */
export interface GenerateObjectOptions<T> extends Omit<
  StreamGenerateOptions,
  'responseFormat' | 'tools' | 'toolChoice'
> {
  schema: ObjectSchema<T>;
}

const MAX_ISSUES_SHOWN = 10;

/**
 * Asks for a value that fits `schema`, with `streamGenerate`'s retries and fallbacks. A reply that is not JSON or does
 * not fit rejects with a `ChatProviderError` of kind `invalid_output`, and is not asked for again.
 */
export async function generateObject<T>(
  options: GenerateObjectOptions<T>,
): Promise<{ value: T; usage: TokenUsage | null }> {
  const described = toJsonSchema(options.schema);
  // The APIs want an object at the root, so anything else travels inside one.
  const isWrapped = described.type !== 'object';
  const schema = isWrapped ? wrap(described) : described;
  const jsonSchema = { name: 'result', schema, strict: fitsStrictMode(schema) };
  const reply = await new Generation({ ...options, responseFormat: { type: 'json_schema', jsonSchema } }).result();
  const parsed = parseReply(reply);
  const checked = await options.schema['~standard'].validate(isWrapped ? (parsed as JsonSchema | null)?.value : parsed);
  if (!checked.issues) return { value: checked.value, usage: reply.usage };
  const issues = checked.issues.slice(0, MAX_ISSUES_SHOWN).map(describeIssue);
  throw new ChatProviderError(`The reply does not fit the schema. ${issues.join('; ')}`, 'invalid_output');
}

function toJsonSchema(schema: ObjectSchema<unknown>): JsonSchema {
  const converter = schema?.['~standard']?.jsonSchema;
  if (!converter)
    throw invalidRequest('schema must be a Standard Schema that gives JSON Schema, such as one of zod 4.');
  try {
    return omit(converter.input({ target: 'draft-2020-12' }), ['$schema']);
  } catch (error) {
    throw invalidRequest(`The schema has no JSON Schema form: ${messageOf(error)}`);
  }
}

function wrap({ $defs, ...schema }: JsonSchema): JsonSchema {
  const moved = mapSchema({ properties: { value: schema }, $defs }, (node) =>
    node.$ref === '#' ? { ...node, $ref: '#/properties/value' } : node,
  );
  return { type: 'object', ...moved, required: ['value'] };
}

function parseReply({ message, finishReason }: GenerateResult): unknown {
  const text = extractText(message).trim();
  // Servers that do not enforce the format often let the model put a code fence around it.
  const value = parseJson(text.replace(/^```(json)?|```$/g, ''));
  if (value !== undefined) return value;
  const cause = finishReason === 'truncated' ? 'was cut off by the completion budget' : 'is not JSON';
  throw new ChatProviderError(`The reply ${cause}: ${text.slice(0, 200)}`, 'invalid_output');
}

function describeIssue({ message, path = [] }: Issue): string {
  const steps = path.map((step) => String(typeof step === 'object' ? step.key : step));
  return steps.length > 0 ? `${steps.join('.')}: ${message}` : message;
}
