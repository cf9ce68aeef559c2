import * as sdk from 'kaos-sdk';
import { runAgent } from 'kaos-sdk/agent';
import 'kaos-sdk/gateway';
import { KaosError } from 'kaos-sdk/kaos';
import { APIEmptyResponseError, generate, KimiChatProvider } from 'kaos-sdk/kosong';
import { LocalKaos } from 'kaos-sdk/node';
import { createScriptedProvider } from 'kaos-sdk/testing';
import 'kaos-sdk/workers';

const kaos = await LocalKaos.create();

const found: string[] = [];
for await (const { text } of kaos.grep('.', 'ne+dle')) found.push(text);

const terminal = await kaos.spawn(['stty', 'size'], { pty: { cols: 80, rows: 24 } }).then(
  ({ stdout }) => new Response(stdout).text(),
  (error: KaosError) => error.code,
);

// A class is the same by whichever path it comes.
const kaosFailure = await kaos.stat('missing').catch((error: unknown) => error);
const history = [sdk.createUserMessage('Hello')];
const modelFailure = await generate(createScriptedProvider([[]]), '', [], history).catch((error: unknown) => error);
const isOneCopy =
  runAgent === sdk.runAgent &&
  KimiChatProvider === sdk.KimiChatProvider &&
  [KaosError, sdk.KaosError].every((type) => kaosFailure instanceof type) &&
  [APIEmptyResponseError, sdk.APIEmptyResponseError].every((type) => modelFailure instanceof type);

await kaos.close();
console.log(JSON.stringify({ node: process.version, isOneCopy, found, hasPty: kaos.features.pty, terminal }));
