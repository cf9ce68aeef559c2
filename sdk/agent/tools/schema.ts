import * as z from 'zod/mini';
import english from 'zod/v4/locales/en.js';
import type { ToolSchema } from '../tool.ts';

/**
 * The input of a built-in tool. zod/mini is half the weight of zod, but its schemas give neither JSON Schema nor
 * messages by themselves, and `z.config` would change the language of the whole program.
 */
export function inputSchema<Shape extends z.core.$ZodShape>(
  shape: Shape,
): ToolSchema<z.output<z.ZodMiniObject<Shape>>> {
  const schema = z.object(shape);
  return {
    '~standard': {
      validate(value) {
        const result = z.safeParse(schema, value, { error: english().localeError });
        return result.success ? { value: result.data } : { issues: result.error.issues };
      },
      jsonSchema: { input: ({ target }) => z.toJSONSchema(schema, { target, io: 'input' }) },
    },
  };
}

/** A string that is not empty. */
export function filledString(description: string): z.ZodMiniString<string> {
  return z.string().check(z.minLength(1), z.describe(description));
}

export function filePath(): z.ZodMiniString<string> {
  return filledString('Absolute, or relative to the working directory.');
}
