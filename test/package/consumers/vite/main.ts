import { type AgentEvent, createProvider, createUserMessage, RemoteKaos, runAgent } from 'kaos-sdk';

const setting = (name: string) => new URLSearchParams(location.hash.slice(1)).get(name)!;
const [daemon, token, prompt] = ['daemon', 'token', 'prompt'].map(setting);

const provider = createProvider({ type: 'openai', model: 'scripted', baseUrl: `${daemon}/llm/local`, apiKey: token });
const kaos = await RemoteKaos.connect({ url: `${daemon.replace('http', 'ws')}/kaos`, token });
const events: AgentEvent[] = [];
for await (const event of runAgent({ provider, kaos, history: [createUserMessage(prompt)] })) events.push(event);
await kaos.close();
document.querySelector('output')!.textContent = JSON.stringify(events);
