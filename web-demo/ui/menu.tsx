import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

export interface MenuProps {
  x: number;
  y: number;
  items: Record<string, () => void>;
  onClose: () => void;
}

/** A menu at a point of the window. It closes on Escape and on a click outside. */
export function Menu({ x, y, items, onClose }: MenuProps): VNode {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const menu = element.current!;
    menu.showPopover();
    menu.style.left = `${Math.min(x, innerWidth - menu.offsetWidth - 8)}px`;
    menu.style.top = `${Math.min(y, innerHeight - menu.offsetHeight - 8)}px`;
    menu.querySelector('button')!.focus();
    // Not `popover="auto"`: where a right click opens the menu on the press, the release would close it.
    const closeIfOutside = (event: Event): unknown => menu.contains(event.target as Node) || onClose();
    addEventListener('pointerdown', closeIfOutside);
    return () => removeEventListener('pointerdown', closeIfOutside);
  }, [x, y]);

  function onKeyDown(event: KeyboardEvent): void {
    const item = event.target as HTMLElement;
    const { firstElementChild, lastElementChild } = element.current!;
    if (event.key === 'ArrowDown') ((item.nextElementSibling ?? firstElementChild) as HTMLElement).focus();
    else if (event.key === 'ArrowUp') ((item.previousElementSibling ?? lastElementChild) as HTMLElement).focus();
    else if (event.key === 'Escape' || event.key === 'Tab') onClose();
    else return;
    event.preventDefault();
  }

  return (
    <div ref={element} class="menu" role="menu" popover="manual" onKeyDown={onKeyDown}>
      {Object.entries(items).map(([label, run]) => (
        <button
          role="menuitem"
          onClick={() => {
            onClose();
            run();
          }}
        >
          {label}
        </button>
      ))}
    </div>
  );
}
