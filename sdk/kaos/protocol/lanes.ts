import { CREDIT, DATA, decodeError, decodeJson, END, type Frame, protocolError, STOP } from './frames.ts';
import type { Receiver } from './receiver.ts';
import type { Sender } from './sender.ts';

/** The streams of one call, as one end sees them. */
export interface Lanes {
  readonly senders: Sender[];
  readonly receivers: Receiver[];
}

/** Hands a frame to its stream. One that has ended is no fault: the peer may not have known yet. */
export function deliverToLane(lanes: Lanes | undefined, { type, lane, payload }: Frame): void {
  if (type === DATA) lanes?.receivers[lane]?.push(payload);
  else if (type === END) lanes?.receivers[lane]?.end(payload.length ? { error: decodeError(payload) } : undefined);
  else if (type === STOP) lanes?.senders[lane]?.stop(decodeError(payload));
  else if (type === CREDIT) {
    const bytes = decodeJson(payload) as number;
    if (typeof bytes !== 'number' || bytes !== bytes >>> 0) throw protocolError('a credit is not a byte count');
    lanes?.senders[lane]?.addCredit(bytes);
  } else throw protocolError(`a frame of type ${type} came out of turn`);
}
