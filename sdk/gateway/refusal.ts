import { HTTPException } from 'hono/http-exception';
import type { ContentfulStatusCode } from 'hono/utils/http-status';

/** The gateway's own error, to throw, in the shape that clients of every wire read. */
export function refusal(status: ContentfulStatusCode, type: string, message: string): HTTPException {
  return new HTTPException(status, { message, res: Response.json({ error: { type, message } }, { status }) });
}
