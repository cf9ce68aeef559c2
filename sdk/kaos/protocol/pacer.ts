const MIN_WINDOW_BYTES = 32 << 10;
const FIRST_WINDOW_BYTES = 128 << 10;
const MAX_WINDOW_BYTES = 16 << 20;
const MIN_FRAME_BYTES = 8 << 10;
const MAX_FRAME_BYTES = 256 << 10;
/** How long a keystroke may have to queue behind bulk data. */
const QUEUE_MS = 80;
const MAX_GROWTH_PER_ROUND_TRIP = 4;

/**
 * Decides how many bytes may be unacknowledged. Too few leave a long link idle; too many queue up in the network, where
 * no small frame can pass them. So the window is what the link delivers in one round trip and a short queue.
 */
export class Pacer {
  windowBytes = FIRST_WINDOW_BYTES;
  #bestRoundTripMs = Infinity;

  /** A frame should hold up the link for only a small part of a round trip. */
  get frameBytes(): number {
    return clamp(this.windowBytes >> 3, MIN_FRAME_BYTES, MAX_FRAME_BYTES);
  }

  /** Takes one frame's round trip, and the bytes that were acknowledged while it lasted. */
  measure(roundTripMs: number, deliveredBytes: number): void {
    const tookMs = Math.max(roundTripMs, 1);
    // So little was under way that no queue of ours was in the figure. If it is longer, so is the route now.
    const isRouteAlone =
      this.windowBytes === MIN_WINDOW_BYTES && deliveredBytes <= MIN_WINDOW_BYTES + 2 * MIN_FRAME_BYTES;
    const best = (this.#bestRoundTripMs = isRouteAlone ? tookMs : Math.min(this.#bestRoundTripMs, tookMs));
    const allowedMs = best + Math.max(best, QUEUE_MS);
    const fitting = deliveredBytes * Math.min(allowedMs / tookMs, MAX_GROWTH_PER_ROUND_TRIP);
    // A small figure without a long queue only shows that there was little to send.
    if (fitting > this.windowBytes || tookMs > allowedMs) {
      this.windowBytes = clamp(fitting, MIN_WINDOW_BYTES, MAX_WINDOW_BYTES);
    }
  }
}

function clamp(value: number, min: number, max: number): number {
  return Math.min(Math.max(value, min), max);
}
