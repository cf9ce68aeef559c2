import { type AgentTool, loadProjectContext } from '../../agent/index.ts';
import { createAgent, takeStep } from '../../agent/loop/agent.ts';
import type { TurnEntry } from '../../agent/loop/state.ts';
import { Transcript } from '../../agent/loop/transcript.ts';
import type { Agent, AgentSetup } from '../../agent/loop/turn.ts';
import { skippedIn } from '../../agent/project/project-context.ts';
import { declarations } from '../../agent/request/budget.ts';
import { isSuspended } from '../../agent/suspension.ts';
import { defaultSystemPrompt, joinPrompt } from '../../agent/system-prompt.ts';
import { usableTools } from '../../agent/tool.ts';
import { onAbort } from '../../agent/waiting.ts';
import { findBuiltInModel, unpriced } from '../../gateway/prices.ts';
import { kaosError } from '../../kaos/errors.ts';
import { createUserMessage } from '../../kosong/index.ts';
import { abortable } from '../../shared/abort.ts';
import type { Entry, Prompt, TurnEnding } from '../entries.ts';
import { equip, type Models, patientRetry } from './models.ts';
import type { HostingOptions } from './options.ts';
import type { HostedTurn } from './runner.ts';
import { noteOfReversal } from './undo.ts';
import { hasModel } from './settings.ts';

interface AgentHost {
  models: Models;
  options: HostingOptions;
}

/** Our own agent, as a host's runner. */
export async function runOwnTurn(turn: HostedTurn, host: AgentHost): Promise<TurnEnding> {
  const over = new AbortController();
  // A stop waits for the tools only if they have a running call to end.
  onAbort(turn.signal, () => (isSuspended(turn.signal) || !turn.state.hasStartedCalls) && over.abort());
  try {
    return await takeSteps(turn, host, over.signal);
  } finally {
    over.abort();
  }
}

async function takeSteps(turn: HostedTurn, host: AgentHost, over: AbortSignal): Promise<TurnEnding> {
  const transcript = new Transcript(turn.limits.mediaBytes);
  for await (const page of turn.log.history()) for (const entry of page) transcript.apply(asSeenByModel(entry));

  let agent: Agent | undefined;
  for (let madeFor = ''; ;) {
    const { upstream, model, effort, instructions, maxCostUsd } = turn.log.overview.settings!;
    const settings = JSON.stringify([upstream, model, effort, instructions, maxCostUsd === undefined]);
    // Calls belong to the tools that the model was offered.
    if (!agent || (settings !== madeFor && turn.state.openCalls.size === 0 && !over.aborted)) {
      agent = createAgent(turn, transcript, await abortable(setUp(turn, host, over), over));
      madeFor = settings;
    }
    const outcome = await takeStep(agent);
    if (!outcome) continue;
    const { reason, error, warning } = outcome;
    if (reason === 'suspended') throw kaosError('ECONNLOST', error?.message ?? 'The link to the machine was lost.');
    if (warning) await turn.store([{ type: 'notice', text: warning, isError: false }]);
    return { reason, error };
  }
}

async function setUp(turn: HostedTurn, host: AgentHost, signal: AbortSignal): Promise<AgentSetup> {
  const { kaos, claims, notify, onFileChange, state, waysOut } = turn;
  const settings = turn.log.overview.settings!;
  if (!hasModel(settings)) throw new Error('This conversation has no model. PUT {upstream, model}.');
  const { tools: builtIn, ...model } = await equip(host.models, settings, claims, { onFileChange, waysOut });
  if (settings.maxCostUsd !== undefined) {
    const price = (await host.models.priceOf?.(settings)) ?? (await findBuiltInModel(model.provider.origin))?.cost;
    if (!price) throw new Error(unpriced(settings.upstream, settings.model));
  }
  const conversation = turn.log.id;
  const { tools: source = builtIn } = host.options;
  const given =
    typeof source === 'function' ? await source({ builtIn, conversation, kaos, claims, signal, notify }) : source;
  const usable = usableTools(given, kaos);
  const prompt = await fixPrompt(turn, `${settings.upstream}/${settings.model}`, [...usable.values()], signal);
  const offered = new Set(prompt.tools.map(({ name }) => name));
  return {
    ...model,
    warn: notify,
    retry: patientRetry(turn.limits.providerMs, () => state.replies > 0),
    // The host's instructions stay out of the log, which its users can read.
    system: joinPrompt(prompt.system, host.options.instructions, prompt.project, settings.instructions),
    declarations: prompt.tools,
    tools: new Map([...usable].filter(([name, tool]) => offered.has(name) || tool.deferred)),
  };
}

/** A turn's prompt is stored before its first request. After that only another model changes it, and only its tools. */
async function fixPrompt(turn: HostedTurn, model: string, tools: AgentTool[], signal: AbortSignal): Promise<Prompt> {
  const { kaos, log, state } = turn;
  if (state.promptModel === model) return log.prompt!;
  const { system, project } = state.promptModel
    ? log.prompt!
    : {
        system: defaultSystemPrompt(kaos, turn.waysOut && log.overview.settings),
        project: await loadProjectContext(kaos, { signal }),
      };
  const prompt = { system, project, tools: declarations(tools) };
  const isNew = JSON.stringify(prompt) !== JSON.stringify(log.prompt);
  if (project !== log.prompt?.project) skippedIn(project).forEach(turn.notify);
  await turn.store([{ type: 'prompt', model, ...(isNew && { prompt }) }]);
  return log.prompt!;
}

function asSeenByModel(entry: Entry): TurnEntry {
  const note = noteOfReversal(entry);
  return note ? { type: 'message', message: createUserMessage(note) } : (entry as TurnEntry);
}
