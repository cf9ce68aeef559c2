import type { Message } from 'kaos-sdk/kosong';
import type { VNode } from 'preact';
import { imagesOf } from '../draft.ts';

/** The images that a message holds. One that it only points to is not fetched. */
export function Images({ message }: { message: Message }): VNode {
  const held = imagesOf(message).filter((url) => url.startsWith('data:image/'));
  return (
    <>
      {held.map((url) => (
        <img class="attached" src={url} alt="Attached image" />
      ))}
    </>
  );
}
