import type { Kaos } from '../kaos/kaos.ts';
import type { Tool } from '../kosong/index.ts';

/** A Standard Schema that also gives JSON Schema, as zod's do. */
export interface ToolSchema<Input = unknown> {
  readonly '~standard': {
    readonly types?: { readonly output: Input } | undefined;
    readonly validate: (value: unknown) => Validation<Input> | Promise<Validation<Input>>;
    readonly jsonSchema: { readonly input: (options: { target: 'draft-2020-12' }) => Record<string, unknown> };
  };
}

type Validation<Input> = { readonly value: Input; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** What a running tool is given. */
export interface ToolContext {
  kaos: Kaos;
  /** Aborts when the turn is aborted or left early. A tool then has 5 seconds to stop, before it is given up. */
  signal: AbortSignal;
  toolCallId: string;
  /** Shows progress, as `tool.output` events. The model does not see it. */
  onOutput: (text: string) => void;
}

/** What `defineTool` takes. */
export interface ToolDefinition<Input = unknown> {
  /** Up to 64 letters, digits, `_` and `-`, starting with a letter or `_`: what every provider accepts. */
  name: string;
  description: string;
  /** A schema of an object, such as `z.object({ path: z.string() })`. Arguments that fail it never reach `run`. */
  input: ToolSchema<Input>;
  /** The tool changes nothing, so its calls may run side by side. */
  readOnly?: boolean;
  /**
   * Gives the result, or a promise of it: a string or `ContentPart[]` as it is, any other value as JSON. What it throws
   * goes to the model as an error result.
   */
  run(input: Input, context: ToolContext): unknown;
}

/** A tool for `runAgent`, which is also a kosong `Tool`. It is a plain object: `{ ...tool, run }` wraps it. */
export interface AgentTool<Input = unknown> extends ToolDefinition<Input>, Tool {
  readOnly: boolean;
}

/** Makes a tool. Throws if providers would refuse its name or its schema. */
export function defineTool<Input>(definition: ToolDefinition<Input>): AgentTool<Input> {
  const { name, input, readOnly = false } = definition;
  if (!/^[A-Za-z_][\w-]{0,63}$/.test(name)) {
    throw new TypeError(
      `"${name}" cannot name a tool: use up to 64 letters, digits, "_" and "-", and start with a letter.`,
    );
  }
  const parameters = { ...input['~standard']?.jsonSchema?.input({ target: 'draft-2020-12' }) };
  if (parameters.type !== 'object') {
    throw new TypeError(
      `The input of tool "${name}" must be an object schema that gives JSON Schema, like zod 4's z.object().`,
    );
  }
  delete parameters.$schema;
  return { ...definition, readOnly, parameters };
}
