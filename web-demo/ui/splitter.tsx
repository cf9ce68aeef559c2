import type { Signal } from '@preact/signals';
import type { TargetedPointerEvent, VNode } from 'preact';

const MIN_PX = 160;
const KEY_STEP_PX = 24;

interface Props {
  label: string;
  size: Signal<number>;
  /** The edge of its pane that it lies on. */
  edge: 'left' | 'right' | 'top';
}

/** Resizes a pane, by dragging or with the arrow keys. */
export function Splitter({ label, size, edge }: Props): VNode {
  const max = Math.round((edge === 'top' ? innerHeight : innerWidth) * 0.7);

  function move(dx: number, dy: number): void {
    const growth = { left: -dx, right: dx, top: -dy }[edge];
    size.value = Math.round(Math.max(MIN_PX, Math.min(max, size.value + growth)));
  }

  function drag({ currentTarget, pointerId, clientX, clientY }: TargetedPointerEvent<HTMLElement>): void {
    if (!currentTarget.hasPointerCapture(pointerId)) return;
    const { x, y, width, height } = currentTarget.getBoundingClientRect();
    move(clientX - x - width / 2, clientY - y - height / 2);
  }

  function onKeyDown({ key }: KeyboardEvent): void {
    const along = (back: string, forth: string): number => KEY_STEP_PX * (Number(key === forth) - Number(key === back));
    move(along('ArrowLeft', 'ArrowRight'), along('ArrowUp', 'ArrowDown'));
  }

  return (
    <div
      class={`splitter ${edge}`}
      role="separator"
      tabIndex={0}
      aria-label={label}
      aria-orientation={edge === 'top' ? 'horizontal' : 'vertical'}
      aria-valuemin={MIN_PX}
      aria-valuemax={max}
      aria-valuenow={size.value}
      onPointerDown={(event) => event.currentTarget.setPointerCapture(event.pointerId)}
      onPointerMove={drag}
      onKeyDown={onKeyDown}
    />
  );
}
