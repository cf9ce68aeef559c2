import { type AgentEvent, createProvider, createUserMessage, RemoteKaos, runAgent } from 'kaos-sdk';

const [daemon, token, prompt] = process.argv.slice(2);
const provider = createProvider({ type: 'openai', model: 'scripted', baseUrl: `${daemon}/llm/openai`, apiKey: token });
const kaos = await RemoteKaos.connect({ url: `${daemon.replace('http', 'ws')}/kaos`, token });
const events: AgentEvent[] = [];
for await (const event of runAgent({ provider, kaos, history: [createUserMessage(prompt)] })) events.push(event);
await kaos.close();
console.log(JSON.stringify(events));
