import { readFileSync } from 'node:fs';
import { test } from 'vitest';
import { ANSWER, FILES, FIXED_SOURCE, PROMPT, SOURCE_PATH } from '../support/fix-a-test.ts';
import { partsOf } from './harness.ts';
import { expect, openIde, sentTo } from './ide.ts';

/** An export from the first release. It is never edited: a new format gets a new file beside it. */
const VERSION_1 = readFileSync(new URL('fixtures/conversation-v1.json', import.meta.url), 'utf8');

async function expectVersion1({ page, ask, button, card, transcript, disk, model }) {
  await expect(transcript).toContainText(PROMPT);
  await expect(card('edit').locator('ins')).toHaveText('+ $1 + $2');
  await expect(card('PASS: 2 + 3 gave 5')).toHaveAttribute('data-status', 'done');
  await expect(page.getByText('Context 110')).toBeVisible();
  await button('Undo edits').click();
  await expect(transcript).toContainText(`Put back: ${SOURCE_PATH}.`);
  expect(disk.read(SOURCE_PATH)).toBe(FILES[SOURCE_PATH]);

  await ask('Go on.');
  await expect(transcript).toContainText('Going on.');
  expect(JSON.stringify(sentTo(model)[0].messages)).toContain(ANSWER);
}
const afterTheFix = { files: { [SOURCE_PATH]: FIXED_SOURCE }, replies: [{ text: 'Going on.' }] };

test('an export in format 1 opens, can be undone and goes on, but grants nothing', async () => {
  const ide = await openIde(afterTheFix);
  expect(JSON.parse(VERSION_1).allowedTools).toEqual(['bash']);
  await ide.importConversation(VERSION_1);
  await expectVersion1(ide);
  await expect(ide.page.getByText('Ask again for')).toBeHidden();
});

test('a conversation that the first release left in IndexedDB opens', async () => {
  const ide = await openIde(afterTheFix);
  await ide.page.evaluate(
    async ([{ entries, ...header }, dir]) => {
      const put = (name, records) =>
        new Promise((resolve) => {
          const opening = indexedDB.open(`kaos-${name}:/:${dir}`);
          opening.onupgradeneeded = () => opening.result.createObjectStore(name);
          opening.onsuccess = () => {
            const writing = opening.result.transaction(name, 'readwrite');
            for (const [key, value] of records) writing.objectStore(name).put(value, key);
            writing.oncomplete = resolve;
          };
        });
      await put(
        'entries',
        entries.map((entry, index) => [[header.id, index], entry]),
      );
      await put('conversations', [[header.id, { ...header, entryCount: entries.length }]]);
    },
    [JSON.parse(VERSION_1), ide.daemon.dir],
  );
  const page = await ide.context.newPage();
  await page.goto(ide.daemon.url);
  await expectVersion1({ ...ide, ...partsOf(page) });
});

test('a file that is not a conversation of this release is refused with the cause', async () => {
  const { importConversation, problems } = await openIde();
  const good = JSON.parse(VERSION_1);
  await importConversation([1]);
  await expect(problems).toContainText('It is not an exported conversation.');
  await importConversation({ ...good, version: 2 });
  await expect(problems).toContainText('It is in format version 2, and this release reads 1.');
  await importConversation({ ...good, entries: [{ type: 'message', message: { role: 'user', content: 'text' } }] });
  await expect(problems).toContainText('It is damaged at entries.0.message.content.');
});

test('conversations are listed, opened, exported and deleted', async () => {
  const { page, ask, button, transcript } = await openIde({ replies: [{ text: 'One.' }, { text: 'Two.' }] });
  await ask('First');
  await expect(transcript).toContainText('One.');
  await button('New conversation').click();
  await ask('Second');
  await expect(transcript).toHaveText('SecondTwo.');

  await button('Conversations').click();
  const downloading = page.waitForEvent('download');
  await button('Export First').click();
  const exported = JSON.parse(readFileSync(await (await downloading).path(), 'utf8'));
  expect(exported).toMatchObject({ format: 'kaos-conversation', version: 1, title: 'First' });
  expect(exported.entries[1].message.content).toEqual([{ type: 'text', text: 'One.' }]);

  await button('Delete Second').click();
  await button('Delete').click();
  await expect(page.getByRole('dialog').getByRole('listitem')).toHaveText([/^First/]);
  await page.getByRole('button', { name: /^First/ }).click();
  await expect(transcript).toHaveText('FirstOne.');
});

function storedHeaders(page, dir) {
  return page.evaluate(async (name) => {
    const result = (request) => new Promise<any>((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await result(indexedDB.open(name));
    return result(database.transaction('conversations').objectStore('conversations').getAll());
  }, `kaos-conversations:/:${dir}`);
}

test('a reload in mid-turn keeps what was done, and the conversation goes on', async () => {
  const calls = ['a', 'b'].map((path) => ({ name: 'write', input: { path, content: path } }));
  const { page, daemon, ask, button, card, transcript } = await openIde({
    replies: [{ calls }, { text: 'Back again.' }],
  });
  await ask('Go.');
  await button('Allow once').click();
  await expect(card('write b')).toHaveAttribute('data-status', 'waits for you');
  await expect.poll(() => storedHeaders(page, daemon.dir)).toMatchObject([{ entryCount: 3, turn: { edits: [{}] } }]);
  await page.reload();
  await expect(transcript).toContainText('The page was closed during this turn.');
  await expect(card('write b')).toHaveAttribute('data-status', 'no result');
  await expect(button('Undo edits')).toBeEnabled();
  await ask('Go on.');
  await expect(transcript).toContainText('Back again.');
});

test('two windows that add to one conversation lose nothing', async () => {
  const first = await openIde({ replies: [{ text: 'One.' }, { text: 'Two.' }, { text: 'Three.' }] });
  await first.ask('Start');
  await expect(first.transcript).toHaveText('StartOne.');
  await first.stored();
  const second = partsOf(await first.context.newPage());
  await second.page.goto(first.daemon.url);
  await second.ask('Here');
  await expect(second.transcript).toHaveText('StartOne. HereTwo.');
  await second.stored();
  await first.ask('There');
  await expect(first.transcript).toHaveText('StartOne. ThereThree.');

  await Promise.all([first.reload(), second.reload()]);
  await expect(second.transcript).toContainText('One. HereTwo.');
  await expect(first.transcript).toContainText('One. ThereThree.');
});
