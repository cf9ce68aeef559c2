import { test } from 'vitest';
import { expect, openIde } from './ide.ts';

test('a terminal is a PTY of the size of its pane', async () => {
  const { page, run, terminal } = await openIde();
  const rows = () => terminal.locator('> div').count();
  await run('echo "rows=$(stty size)"');
  const before = await rows();
  await expect(terminal).toContainText(`rows=${before} `);

  for (let step = 0; step < 4; step++) await page.getByRole('separator', { name: 'Resize Terminal' }).press('ArrowUp');
  await expect.poll(rows).toBeGreaterThan(before + 3);
  await run('echo "rows=$(stty size)"');
  await expect(terminal).toContainText(`rows=${await rows()} `);
});

test('terminals are separate, and closing or leaving one ends its shell', async () => {
  const { page, reload, run, button, terminal, disk } = await openIde();
  const tabs = page.getByRole('list', { name: 'Terminals' }).getByRole('listitem');
  await run('echo $$ > first; echo "is the $((1))st"');
  await expect(terminal).toContainText('is the 1st');
  await button('New terminal').click();
  await expect(tabs).toHaveCount(2);
  await expect(terminal).not.toContainText('is the 1st');

  await reload();
  await expect(tabs).toHaveCount(2);
  await run('exit');
  await expect(tabs).toHaveCount(1);
  await expect(terminal).toContainText('is the 1st');

  await button('Close bash 1').click();
  await expect(button('Start a terminal')).toBeVisible();
  await expect(() => expect(() => process.kill(Number(disk.read('first')), 0)).toThrow('ESRCH')).toPass();
});

test('a question to the terminal is answered once, and not again when a reload replays it', async () => {
  const { reload, run, terminal } = await openIde();
  await run(`read -rs -d R -p $'\\e[6n' at; echo "answered $((\${#at} > 3))"`);
  await expect(terminal).toContainText('answered 1');
  await reload();
  await expect(terminal).toContainText('answered 1');
  await run('echo "clean $((1 + 1))"');
  await expect(terminal).toContainText('clean 2');
});
