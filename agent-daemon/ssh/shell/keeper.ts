import { Conversation } from './conversation.ts';
import type { Launcher } from './launcher.ts';
import { quote } from './quote.ts';

/** When its input ends, it runs the chores `$c0` to `$cN`: with `$signal` at TERM, and a second later at KILL. */
const SCRIPT = `
last=-1
chores() {
  signal=$1 any= i=0
  while [ $i -le $last ]; do
    eval "chore=\\$c$i"
    [ -z "$chore" ] || { any=1; eval "$chore"; }
    i=$((i + 1))
  done
}
trap 'exec >/dev/null 2>&1; chores TERM; [ -z "$any" ] || { sleep 1; chores KILL; }' EXIT
trap exit HUP PIPE TERM
cd /
kaos_report`;

/** A clean-up that the keeper does by itself if the connection is lost. Settle it once. */
export interface Chore {
  cancel: () => void;
  doNow: () => void;
}

/**
 * One idle shell on the target. It signals processes, which SSH itself cannot do for root or for a whole group, and it
 * cleans up after us when we vanish. Ask it only quick things, as a `kill` may be next in line.
 */
export class Keeper extends Conversation {
  readonly #freeSlots: number[] = [];
  #slots = 0;

  static async open(launcher: Launcher): Promise<Keeper> {
    return new Keeper((await launcher.launch(SCRIPT)).session);
  }

  /** `script` runs twice, and may use `$signal`. */
  addChore(script: string): Chore {
    const slot = this.#freeSlots.pop() ?? this.#slots++;
    this.session.send(`{ c${slot}=${quote(script)} last=${this.#slots - 1}; }\n`);
    const settle = (first: string): void => {
      this.session.send(`{ ${first} c${slot}=; } </dev/null >/dev/null 2>&1\n`);
      this.#freeSlots.push(slot);
    };
    return { cancel: () => settle(''), doNow: () => settle(`signal=KILL; eval "$c${slot}";`) };
  }
}
