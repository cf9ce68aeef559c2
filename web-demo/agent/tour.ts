// A turn for users who have no model yet. The words are a script. The calls really run, and change nothing.
import type { StreamedMessagePart } from 'kaos-sdk/kosong';
import { createScriptedProvider, type ScriptedReply } from 'kaos-sdk/testing';
import { kaos } from '../connection/connection.ts';
import { runTurn } from './run-turn.ts';
import type { Turn } from './turn.ts';

const WORD_MS = 15;

async function* speak(text: string, tool?: string, input?: object): AsyncGenerator<StreamedMessagePart> {
  for (const word of text.split(/(?<= )/)) {
    await new Promise((resolve) => setTimeout(resolve, WORD_MS));
    yield { type: 'text', text: word };
  }
  if (tool) yield { type: 'function', id: `tour_${tool}`, name: tool, arguments: JSON.stringify(input) };
}

const step = (...reply: Parameters<typeof speak>): ScriptedReply => ({ parts: speak(...reply) });

export async function runTour(turn: Turn): Promise<void> {
  const files = (await kaos.listDir('.')).filter(({ name, type }) => type === 'file' && !name.startsWith('.'));
  const sample = files.find(({ name }) => /^readme/i.test(name)) ?? files[0];

  const script = [
    step(
      '**This is a script, not a model.** Its tool calls are real, though: they run on your machine, through the daemon. First it lists your files.',
      'glob',
      { pattern: '*' },
    ),
    sample &&
      step('Calls that only read run without asking. Open a card to see what the call gave.', 'read', {
        path: sample.name,
        maxLines: 20,
      }),
    kaos.features.exec &&
      step('A command, an edit or a new file waits for your answer. This command changes nothing.', 'bash', {
        command: 'pwd && ls',
      }),
    step('That was the tour. A model works in the same way, and chooses its own calls. Add one below to start.'),
  ].filter((reply): reply is ScriptedReply => Boolean(reply));
  await runTurn(turn, createScriptedProvider(script));
}
