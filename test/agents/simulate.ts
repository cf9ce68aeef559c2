import assert from 'node:assert/strict';
import { extractText } from 'kaos-sdk/kosong';
import { runAcpTurn } from '../../sdk/conversation/acp/runner.ts';
import { findBuiltInModel } from '../../sdk/gateway/prices.ts';
import { simulatedUsers } from '../conversation/simulation/users.ts';
import { simulatedWorld } from '../conversation/simulation/world.ts';
import { virtualClock } from '../protocol/simulation/virtual-clock.ts';
import { simulatedBox } from './simulated-box.ts';

// A file that loads on the way would take real time.
await findBuiltInModel({ vendor: '', model: '' });

/** As the simulation of our own agent, with a scripted ACP agent as the runner. */
export async function simulate(seed: number, onlyPoint?: number) {
  const clock = virtualClock(seed);
  const deathOdds = clock.pick([0.002, 0.01, 0.03]);
  const approval = clock.pick(['ask', 'ask', 'auto']);
  const limits = { agentIdleMs: clock.pick([0, 100, 60_000]) };
  const faults = [];
  const check = (holds, fault) => holds || faults.push(fault);
  let isStopping = false;

  const box = simulatedBox(clock, {
    check,
    onRun(command) {
      const { toolCallId } = world.log.findLast(({ input }) => input?.command === command) ?? {};
      const answer = world.log.find((entry) => entry.type === 'approval.answered' && entry.toolCallId === toolCallId);
      check(approval === 'auto' || answer?.approval === true, `${command} ran without approval.`);
    },
  });
  const world = simulatedWorld(clock, {
    diesAt: (point) => (onlyPoint === undefined ? !users.isCalm && clock.chance(deathOdds) : point === onlyPoint),
    runner: { upstreams: [], run: (turn) => runAcpTurn(turn, undefined) },
    limits,
    processCalls: box.kaos,
    onStored({ type }) {
      if (type === 'runner') isStopping ??= false;
      if (type === 'turn.started') isStopping = undefined;
      if (type === 'turn.stopping' && isStopping === false) isStopping = true;
      if (type !== 'turn.done') return;
      for (const { running, isWorking } of box.agents.values()) {
        check(!isWorking, 'An agent works after its turn.');
        check(!(running && isStopping), 'An agent outlived a stop.');
      }
    },
  });
  const users = simulatedUsers(clock, world, { agent: { args: ['scripted'] }, approval });

  let completed;
  try {
    await users.play();
    await clock.advance(limits.agentIdleMs + 1);
    assert.deepEqual(faults, []);
    assert(![...box.agents.values()].some(({ running }) => running), 'An idle agent was not ended.');
    completed = turnsOf(world.log).filter((turn) => checkTurn(turn, box.prompts, approval)).length;
  } catch (cause) {
    throw new Error(`Seed ${seed}${onlyPoint === undefined ? '' : `, point ${onlyPoint}`}: ${cause.message}`, {
      cause,
    });
  }
  const { repeatedBytes, loads, idleEnds, deaths } = box;
  const count = (test) => world.log.filter(test).length;
  return {
    points: world.points,
    crashes: world.crashes,
    prompts: box.prompts.length,
    completed,
    answers: count(({ type }) => type === 'approval.answered'),
    stopped: count(({ type, reason }) => type === 'turn.done' && reason === 'aborted'),
    transcripts: count(({ text }) => text?.includes('transcript')),
    withRepeats: Math.sign(repeatedBytes),
    loads,
    idleEnds,
    deaths,
  };
}

function turnsOf(log) {
  const turns = [];
  for (const entry of log) (entry.type === 'turn.started' ? (turns[turns.length] = []) : turns.at(-1))?.push(entry);
  return turns;
}

/** The log has what the agent sent, once and in order: all of it if the turn completed, which this then says. */
function checkTurn(entries, prompts, approval) {
  const messages = entries.flatMap(({ type, message }) => (type === 'message' ? message : []));
  const of = (role) => messages.filter((message) => message.role === role);
  const [prompt, second] = prompts.filter(({ blocks }) => blocks.includes(extractText(messages[0])));
  const { reason, error } = entries.find(({ type }) => type === 'turn.done');
  assert(!second, 'A prompt was delivered twice.');
  assert(reason !== 'error' || /given up|exited with code 1|was stopped/.test(error.message), error?.message);

  const calls = new Map<string, string>(
    of('assistant').flatMap(({ toolCalls }) => toolCalls.map((call) => [call.id, JSON.parse(call.arguments).command])),
  );
  assert.equal(
    new Set(calls.values()).size,
    of('assistant').flatMap(({ toolCalls }) => toolCalls).length,
    'A call is doubled.',
  );
  assert.deepEqual(
    of('tool')
      .map(({ toolCallId }) => toolCallId)
      .sort(),
    [...calls.keys()].sort(),
    'A call has not one result.',
  );
  const text = of('assistant')
    .map((message) => extractText(message))
    .join('');
  const questions = entries.filter(({ type }) => type === 'approval.asked').map(({ input }) => input.command);
  assert((prompt?.text ?? '').startsWith(text), 'Text is lost or doubled.');
  assert.deepEqual(questions, prompt?.questions.slice(0, questions.length) ?? [], 'A question is lost or doubled.');
  if (reason === 'error' && error.message.includes('exited'))
    assert.equal(text, prompt?.text ?? '', 'Last words are lost.');
  if (reason !== 'completed') return false;

  assert.deepEqual([text, questions], [prompt.text, approval === 'ask' ? prompt.questions : []]);
  const results = of('tool').map(
    (result) => `${calls.get(result.toolCallId)}: ${result.isError ? 'denied' : extractText(result)}`,
  );
  assert.deepEqual(results.sort(), prompt.results.toSorted());
  assert.equal(entries.filter(({ type }) => type === 'step.done').length, 1, 'Usage is lost or doubled.');
  return true;
}
