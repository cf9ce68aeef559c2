import assert from 'node:assert/strict';
import { createParser } from 'eventsource-parser';
import { createProvider, createUserMessage, extractText, generate, streamGenerate } from 'kaos-sdk/kosong';
import { listed, report } from '../report.ts';
import { cpuMs, race } from '../rounds.ts';
import { peersOn } from './peers.ts';
import { fetchOf, WIRES } from './streams.ts';

const history = [createUserMessage('x')];
const contentOf = ({ message }) => message.toolCalls[0]?.arguments ?? extractText(message);

async function floor(fetch, deltaOf) {
  let text = '';
  const parser = createParser({
    onEvent({ data }) {
      if (data !== '[DONE]') text += deltaOf(JSON.parse(data)) ?? '';
    },
  });
  const decoder = new TextDecoder();
  for await (const chunk of (await fetch()).body) parser.feed(decoder.decode(chunk, { stream: true }));
  return text;
}

function contenders({ type, deltaOf }, fetch) {
  const provider = createProvider({ type, model: 'm', apiKey: 'unused', baseUrl: 'http://127.0.0.1:1', fetch });
  return {
    floor: () => floor(fetch, deltaOf),
    async generate() {
      let parts = 0;
      const result = await generate(provider, '', [], history, {
        onMessagePart: () => {
          parts++;
        },
      });
      assert.ok(parts > 0);
      return contentOf(result);
    },
    async streamGenerate() {
      let last;
      for await (last of streamGenerate({ provider, system: '', tools: [], history }));
      return contentOf(last.result);
    },
  };
}

const WORKLOADS = {
  text: { name: '50,000 deltas', pieces: Array.from({ length: 50_000 }, (_, at) => ` w${at % 1000}`) },
  call: { name: '1 MB argument', pieces: Array.from({ length: 50_000 }, (_, at) => `${at}`.padEnd(20, 'x')) },
};

const checkFor = (pieces) => {
  const expected = pieces.join('');
  return (text, name) => assert.ok(text === expected || text === `{"content":"${expected}"}`, `${name} is wrong`);
};

for (const [wireName, wire] of Object.entries(WIRES)) {
  for (const [kind, { name, pieces }] of Object.entries(WORKLOADS)) {
    const fetch = fetchOf(wireName, wire[kind](pieces));
    const ms = await race(contenders(wire, fetch), checkFor(pieces), { clock: cpuMs, rounds: 15, warmUps: 3 });
    report(`${wireName}, ${name}: generate`, ms.generate / ms.floor, '× floor', {
      atMost: 1.4,
      beside: listed(ms, ' ms'),
    });
    report(`${wireName}, ${name}: streamGenerate`, ms.streamGenerate / ms.floor, '× floor', { atMost: 2 });
  }
}

// The peers have rounds of their own, as collecting their garbage would be charged to whoever runs next.
for (const [wireName, wire] of Object.entries(WIRES)) {
  const { pieces } = WORKLOADS.text;
  const fetch = fetchOf(wireName, wire.text(pieces));
  const all = { floor: () => floor(fetch, wire.deltaOf), ...(await peersOn(wireName, fetch, wire.deltaOf)) };
  const { floor: floorMs, ...peers } = await race(all, checkFor(pieces), { clock: cpuMs, rounds: 3, warmUps: 1 });
  const beside = listed(peers, '×', (ms) => ms / floorMs);
  report(`${wireName}, 50,000 deltas: best peer`, Math.min(...Object.values<number>(peers)) / floorMs, '× floor', {
    beside,
  });
}
