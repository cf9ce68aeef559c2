export type Log = (line: string) => void;

const MAX_LINE_LENGTH = 1000;

/** Lines quote what strangers sent. This keeps each one short, on one line, and free of terminal codes and secrets. */
export function safeLog(write: Log, secret: string): Log {
  return (line) =>
    write(
      line
        .replaceAll(secret, '[secret]')
        .replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, ' ')
        .slice(0, MAX_LINE_LENGTH),
    );
}
