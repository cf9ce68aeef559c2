import type { VNode } from 'preact';
import { Dialog, showDialog } from '../ui/dialog.tsx';
import { link } from './connection.ts';
import { SignIn } from './sign-in.tsx';

const LABELS = { connected: 'Connected', reconnecting: 'Reconnecting…', closed: 'Disconnected' };

export function LinkStatus(): VNode {
  const { state } = link.value;
  return (
    <span class={`link-status ${state}`} role="status" aria-label="Connection">
      {LABELS[state]}
    </span>
  );
}

/** Says what a broken link means for the user's work. */
export function LinkBanner(): VNode | null {
  const { state, error } = link.value;
  if (state === 'connected') return null;
  if (state === 'reconnecting') {
    return <p class="banner">The link dropped, and will mend itself. If it does not, check that kaos-daemon runs.</p>;
  }
  const signIn = (
    <Dialog label="Sign in">
      <SignIn error={error} />
    </Dialog>
  );
  return (
    <div class="banner" role="alert">
      <p>The daemon ended the connection. Unsaved text and conversations are kept in this browser.</p>
      <button class="button" onClick={() => showDialog(signIn)}>
        Sign in again
      </button>
    </div>
  );
}
