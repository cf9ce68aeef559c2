import { readdirSync } from 'node:fs';
import { onTestFinished, test } from 'vitest';
import startModel from '../support/fixtures/model.ts';
import { expect, openIde, sentTo } from './ide.ts';

test('model and thinking effort change in mid-conversation', async () => {
  const replies = [{ text: 'One.' }, { text: 'Two.' }];
  const { page, ask, button, transcript, region, model } = await openIde({ replies, models: ['big', 'small'] });
  await ask('First.');
  await expect(region('Agent')).toContainText('Context 110 · price unknown');
  await expect(button('Stop')).toBeHidden();
  await page.getByLabel('Model', { exact: true }).selectOption('local/small');
  await page.getByLabel('Thinking effort').selectOption('high');
  await ask('Second.');
  await expect(transcript).toContainText('Two.');

  const [first, second] = sentTo(model);
  expect([first.model, first.reasoning_effort]).toEqual(['big', undefined]);
  expect([second.model, second.reasoning_effort]).toEqual(['small', 'high']);
  expect(second.messages.slice(1).map(({ content }) => content)).toEqual(['First.', 'One.', 'Second.']);
});

test.each([
  ['ANTHROPIC', 'anthropic/claude-sonnet-5-5'],
  ['MOONSHOT', 'moonshot/kimi-k3'],
])('with a key for %s, the picker starts at %s, and the turn goes through the gateway', async (vendor, choice) => {
  const model = await startModel({ replies: [{ text: 'Hello.' }], apiKey: 'the-daemons-key' });
  onTestFinished(() => model.stop());
  const env = { [`${vendor}_API_KEY`]: 'the-daemons-key', [`${vendor}_BASE_URL`]: model.value.url };
  const { page, ask, transcript } = await openIde({ env });
  await expect(page.getByLabel('Model', { exact: true })).toHaveValue(choice);
  await ask('Hi.');
  await expect(transcript).toContainText('Hello.');
});

test('with no key, the page says how to add one and offers a scripted tour that changes nothing', async () => {
  const { card, button, transcript, region, daemon, disk } = await openIde({
    files: { 'README.md': '# Hello there\n' },
  });
  await expect(transcript).toContainText('ANTHROPIC_API_KEY');
  await expect(transcript).toContainText('--env-file');
  await button('Take the scripted tour').click();
  await expect(region('Agent')).toContainText('This tour is a script, not a model.');
  await button('Allow once').click();
  await expect(card('pwd && ls')).toContainText(daemon.dir);
  await expect(transcript).toContainText('That was the tour.');
  await card('read README.md').getByRole('button').click();
  await expect(card('read README.md')).toContainText('# Hello there');
  await expect(button('Use a key in this browser')).toBeVisible();
  expect([readdirSync(daemon.dir), disk.read('README.md')]).toEqual([['README.md'], '# Hello there\n']);
});

test("the user's own key and endpoint are used from the browser, with context and cost in view", async () => {
  const replies = [{ text: 'Hello.', usage: { input: 100_000, output: 10_000 } }];
  const model = await startModel({ replies, apiKey: 'my-own-key' });
  onTestFinished(() => model.stop());
  const { page, reload, ask, button, region, transcript } = await openIde();
  await button('Use a key in this browser').click();
  await page.getByRole('dialog').getByRole('combobox').selectOption('anthropic');
  await page.getByLabel('Model', { exact: true }).fill('claude-haiku-4-5');
  await page.getByLabel('Base URL').fill(model.value.url);
  await page.getByLabel('API key').fill('my-own-key');
  await button('Use this model').click();

  await reload();
  await ask('Hi.');
  await expect(transcript).toContainText('Hello.');
  // At $1 and $5 a million.
  await expect(region('Agent')).toContainText('Context 110K of 200K · $0.15');
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain('my-own-key');
});
