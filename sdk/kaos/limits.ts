// The caps on file and process calls, the same for every implementation. docs/kaos.md lists them.

const MIB = 2 ** 20;

/** A whole-file read, one line of `readLines`, and the largest `maxOutputBytes`. */
export const MAX_READ_BYTES = 256 * MIB;
/** A path or a pattern, in UTF-16 units. */
export const MAX_PATH_LENGTH = 32_767;
/** The links that one path may lead through, as on Linux. */
export const MAX_LINKS = 40;
/** What `run` keeps of each stream unless told otherwise. */
export const DEFAULT_OUTPUT_BYTES = 16 * MIB;
/** What `grep` gives of one line, in UTF-16 units. */
export const MAX_GREP_LINE_LENGTH = 65_536;
/** The directories under one `watch`. */
export const MAX_WATCHED_DIRECTORIES = 100_000;
/** The changed paths that a `watch` holds for a reader who is not taking them. */
export const MAX_PENDING_CHANGES = 500_000;
/** What a named process keeps of each output stream. */
export const RING_BYTES = MIB;
/** How long a reader who is a whole ring behind may hold up a named process without taking anything. */
export const DEAD_READER_MS = 3000;
/** Named processes. The oldest that has exited is forgotten to make room. */
export const MAX_NAMED_PROCESSES = 256;
/** How long a process has between `SIGTERM` and `SIGKILL`, after a time-out, an abort or `close`. */
export const KILL_GRACE_MS = 1000;
