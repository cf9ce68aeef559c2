import { signal } from '@preact/signals';
import type { FunctionComponent } from 'preact';
import { messageOf } from './toasts.tsx';

/** A component whose code is fetched when it is first drawn, which keeps the first screen small. */
export function lazy<Props extends object>(load: () => Promise<FunctionComponent<Props>>): FunctionComponent<Props> {
  const loaded = signal<FunctionComponent<Props>>();
  let loading: Promise<unknown> | undefined;
  return (props) => {
    loading ??= load().then(
      (component) => (loaded.value = component),
      (error: unknown) =>
        (loaded.value = () => <p class="empty">This part did not load. Reload the page. {messageOf(error)}</p>),
    );
    const Loaded = loaded.value;
    return Loaded ? <Loaded {...props} /> : null;
  };
}
