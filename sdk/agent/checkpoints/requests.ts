// What a client may ask of the checkpoints of one root. Each request is one round trip.
import * as z from 'zod/mini';
import { kaosError } from '../../kaos/errors.ts';

export const CHECKPOINT_ID = /^[\da-f]{40}$/;

const id = z.string().check(z.regex(CHECKPOINT_ID));
const turn = z.string().check(z.regex(/^\w[\w-]{0,99}$/));
/** `hasRecord`: the turn was marked before, so it is an error if the store knows nothing of it. */
const ofTurn = { turn, hasRecord: z.optional(z.boolean()) };
const pair = { before: id, after: id };

const REQUEST = z.discriminatedUnion('do', [
  z.strictObject({ do: z.enum(['open', 'prepare', 'take']) }),
  z.strictObject({ do: z.literal('diff'), ...pair }),
  z.strictObject({ do: z.literal('undo'), ...pair }),
  /** What the turn does from here on. `isUnsure`: what changed since its last mark may be anybody's. */
  z.strictObject({
    do: z.literal('mark'),
    ...ofTurn,
    next: z.enum(['nothing', 'writes', 'commands']),
    isUnsure: z.optional(z.boolean()),
  }),
  /** The turn is about to make a file call on these absolute paths. `onlyWrites` stands for a mark of `writes` before it. */
  z.strictObject({
    do: z.literal('claim'),
    ...ofTurn,
    paths: z.array(z.string()),
    isTree: z.boolean(),
    onlyWrites: z.optional(z.boolean()),
  }),
  /** Ends the turn. `pairs` are its checkpoints of the first format, if it began under that. The last may be open. */
  z.strictObject({
    do: z.literal('list'),
    ...ofTurn,
    pairs: z.array(z.strictObject({ before: id, after: z.optional(id) })),
    isUnsure: z.optional(z.boolean()),
    maxFiles: z.int(),
    maxPatchChars: z.int(),
  }),
  z.strictObject({
    do: z.literal('revert'),
    of: z.union([turn, z.array(z.strictObject(pair))]),
    isRedo: z.boolean(),
    paths: z.optional(z.array(z.string())),
  }),
  z.strictObject({ do: z.literal('forget'), turns: z.array(turn) }),
]);

export type Request = z.infer<typeof REQUEST>;
export type RequestOf<Name extends Request['do']> = Request & { do: Name };

export function parseRequest(json: string): Request {
  try {
    return REQUEST.parse(JSON.parse(json));
  } catch {
    throw kaosError('EINVAL', `This is no request about checkpoints that is known here: ${json.slice(0, 200)}`);
  }
}

/** One path that differs between two checkpoints, or of which they cannot tell. */
export interface CheckpointChange {
  /** Relative to the folder. */
  path: string;
  status: 'added' | 'changed' | 'deleted' | 'uncovered';
  /** As `git diff` prints it. Empty for `uncovered`. */
  patch: string;
}

/** What `undo` did. Paths are relative to the folder. */
export interface UndoResult {
  /** They are as they were at `before`. */
  restored: string[];
  /** They are not: they have changed since `after`, something else is in their way, or they could not be written. */
  skipped: string[];
  /** They changed, but checkpoints do not hold them, so they were left alone. */
  uncovered: string[];
}

export interface TurnChanges {
  edits: { path: string; status: 'added' | 'changed' | 'deleted'; patch?: string; shared?: true }[];
  uncovered: string[];
  /** Of both kinds, listed or not. */
  files: number;
}

export interface Replies {
  open: null;
  prepare: null;
  take: string;
  diff: CheckpointChange[];
  undo: UndoResult;
  mark: null;
  claim: null;
  list: TurnChanges;
  /** `restored` is true of the disk, whichever call made it so. `written` are the files that a redo has changed just now. */
  revert: UndoResult & { written?: string[] };
  forget: null;
}
