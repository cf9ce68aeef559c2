import { rmSync } from 'node:fs';
import * as fc from 'fast-check';
import { test } from 'vitest';
import { applyFormat, stripFormat } from '../../web-demo/editor/text-format.ts';
import { PNG } from './fixtures/png.ts';
import { expect, openIde } from './ide.ts';

test('any mix of line ends and BOMs comes back from the editor as it went in', async () => {
  const text = fc.string({ unit: fc.constantFrom('\r', '\n', '\r\n', '\uFEFF', 'é'), maxLength: 12 });
  const survives = (raw) => applyFormat(stripFormat(raw).text, stripFormat(raw).format) === raw;
  await fc.assert(fc.property(text, survives), { seed: 1, numRuns: 2000 });
});

test('saving keeps line ends, a BOM and a missing final newline', async () => {
  const files = { 'dos.txt': '\uFEFFun\r\ndéjà', 'mixed.txt': 'a\r\nb\nc\rd', 'unix.txt': 'a\n' };
  const { page, open, append, disk, unsaved } = await openIde({ files });
  for (const [name, lineEnd] of Object.entries({ 'dos.txt': '\r\n', 'mixed.txt': '\n', 'unix.txt': '\n' })) {
    await open(name);
    await append('x');
    await page.keyboard.press('Enter');
    await expect(unsaved).toBeVisible();
    await page.keyboard.press('Control+s');
    await expect(unsaved).toBeHidden();
    expect(disk.read(name)).toBe(`${files[name]}x${lineEnd}`);
  }
});

test('a clean tab follows the disk, keeps the text of a deleted file, and is highlighted', async () => {
  const { page, open, editor, disk, region } = await openIde({ files: { 'a.py': 'x = 1\n' } });
  await open('a.py');
  disk.write('a.py', 'import os\n');
  await expect(editor.locator('.tok-keyword')).toHaveText('import');

  rmSync(disk.path('a.py'));
  await expect(region('Editor')).toContainText('This file was deleted');
  await page.keyboard.press('Control+s');
  await expect(region('Editor')).not.toContainText('This file was deleted');
  expect(disk.read('a.py')).toBe('import os\n');
});

test('each tab keeps its own text and undo, and on a Mac ⌘S saves', async () => {
  const { page, open, append, button, editor, disk, unsaved } = await openIde({
    files: { 'a.txt': 'a', 'b.txt': 'b' },
    page: { userAgent: 'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) Chrome/140.0.0.0' },
  });
  await open('a.txt');
  await append('1');
  await open('b.txt');
  await append('2');
  await page.keyboard.press('Meta+s');
  await expect(unsaved).toHaveCount(1);
  expect([disk.read('a.txt'), disk.read('b.txt')]).toEqual(['a', 'b2']);

  await button('Close b.txt').click();
  await expect(editor).toHaveText('a1');
  await editor.press('Control+z');
  await expect(editor).toHaveText('a');
});

test('a save over someone else’s change shows both sides, and each way out does what it says', async () => {
  const { page, open, append, button, editor, disk, unsaved } = await openIde({ files: { 'a.txt': 'one\n' } });
  async function conflict(mine, theirs) {
    await append(mine);
    disk.write('a.txt', theirs);
    await page.keyboard.press('Control+s');
    await expect(page.getByRole('alert')).toContainText('Not saved');
    await expect(page.locator('.cm-deletedChunk')).toContainText(theirs.trim());
    await expect(page.locator('.cm-changedLine', { hasText: mine })).toBeVisible();
    expect(disk.read('a.txt')).toBe(theirs);
  }
  await open('a.txt');

  await conflict('first', 'two\n');
  await button('Keep both files').click();
  await expect(button('Close a.mine.txt')).toBeVisible();
  expect([disk.read('a.txt'), disk.read('a.mine.txt')]).toEqual(['two\n', 'one\nfirst']);

  await open('a.txt');
  await conflict('second', 'three\n');
  await button('Overwrite the disk').click();
  await expect(unsaved).toBeHidden();
  expect(disk.read('a.txt')).toBe('two\nsecond');

  await conflict('third', 'four\n');
  await button('Discard mine').click();
  await expect(editor).toHaveText('four');
  await editor.press('Control+z');
  await expect(editor).toContainText('secondthird');
});

test('unsaved text survives a reload, still knows what it started from, and is not closed unasked', async () => {
  const { page, reload, stored, open, append, button, editor, disk, unsaved } = await openIde({
    files: { 'a.txt': 'one\n' },
  });
  await open('a.txt');
  await append('unsaved');
  await stored();
  await page.goto('about:blank');
  disk.write('a.txt', 'changed meanwhile\n');
  await page.goBack();
  await expect(editor).toHaveText('oneunsaved');

  await button('Close a.txt').click();
  await page.getByRole('dialog').getByRole('button', { name: 'Save' }).click();
  await expect(page.getByRole('alert')).toContainText('Not saved');
  await button('Close a.txt').click();
  await button('Discard').click();
  await open('a.txt');
  await reload();
  await expect(editor).toHaveText('changed meanwhile');
  await expect(unsaved).toBeHidden();
});

test('an image is shown, and a file that cannot be edited safely gets a notice', async () => {
  const { page, row, disk, region, editor } = await openIde();
  const cases = [
    ['a.bin', Buffer.from([1, 0, 2]), 'binary file'],
    ['latin1.txt', Buffer.from('déjà', 'latin1'), 'not UTF-8'],
    ['huge.log', 'x'.repeat(6 * 2 ** 20), 'it has 6 MiB, and the limit is 5 MiB'],
    ['utf16.txt', Buffer.from('\uFEFFabc', 'utf16le'), 'not UTF-8'],
  ];
  for (const [name, data, notice] of cases) {
    disk.write(name, data);
    await row(name).click();
    await expect(region('Editor')).toContainText(notice);
    await expect(editor).toBeHidden();
  }
  disk.write('dot.png', PNG);
  await row('dot.png').click();
  await expect(page.getByAltText('dot.png')).toHaveJSProperty('naturalWidth', 1);
});
