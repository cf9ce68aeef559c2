// Whatever can be refused is refused before a turn starts, with a status of its own.
import * as z from 'zod/mini';
import { type AgentOptions, loadProjectContext } from '../sdk/agent/index.ts';
import { joinPrompt } from '../sdk/agent/system-prompt.ts';
import { missingScopes } from '../sdk/conversation/host/access.ts';
import { readJson } from '../sdk/conversation/host/bodies.ts';
import { CONVERSATION_LIMITS } from '../sdk/conversation/host/limits.ts';
import { equip, gatewayModels, patientRetry } from '../sdk/conversation/host/models.ts';
import { needsSandbox, refuseWayOut } from '../sdk/conversation/host/placement.ts';
import type { GatewayOptions } from '../sdk/gateway/index.ts';
import { refusal, unknownUpstream } from '../sdk/gateway/refusal.ts';
import { backendOf } from '../sdk/kaos/create-kaos.ts';
import { hasCode, type RemoteKaos, type Scope } from '../sdk/kaos/index.ts';
import { messageOf } from '../sdk/kosong/errors.ts';
import { findMessageFault, type Message } from '../sdk/kosong/index.ts';
import { bearerToken } from '../sdk/refusals.ts';
import { verifyUserToken } from './access.ts';
import { connectBox } from './connect-box.ts';
import { gatewayOf } from './gateway-rules.ts';
import type { WorkerEnv } from './platform.ts';

const SCOPES_USED: Scope[] = ['llm', 'read', 'write', 'exec'];
const MAX_BODY_BYTES = 16 * 1024 * 1024;

// A request may leave out `toolCalls`.
const message = z.looseObject({ toolCalls: z._default(z.unknown(), []) }).check(({ value, issues }) => {
  const fault = findMessageFault(value);
  if (fault) issues.push({ code: 'custom', input: value, ...fault });
}) as z.ZodMiniType as z.ZodMiniType<Message>;
const optionalText = z.pipe(
  z.nullish(z.string()),
  z.transform((text) => text ?? undefined),
);
const turnRequest = z.strictObject({
  upstream: z.string(),
  model: z.string().check(z.minLength(1)),
  history: z.array(message).check(z.minLength(1)),
  system: optionalText,
  instructions: optionalText,
  sandbox: z.nullish(z.boolean()),
});

/** Sets up the turn that a request asks for as a conversation's is, or rejects with the first fault in its token or body. */
export async function setUpTurn(
  env: WorkerEnv,
  request: Request,
  box: string,
  gateway: GatewayOptions,
): Promise<AgentOptions & { kaos: RemoteKaos }> {
  const { secret, upstreams } = gateway;
  const token = bearerToken(request);
  const claims = await verifyUserToken(secret, box, token);
  const missing = missingScopes(claims, SCOPES_USED);
  if (missing.length > 0) {
    const fault = `A turn uses the scopes ${SCOPES_USED.join(', ')}, and this token lacks ${missing.join(', ')}.`;
    throw refusal(403, fault);
  }
  const { history, system, instructions, sandbox, ...choice } = await readJson(request, turnRequest, MAX_BODY_BYTES);
  if (!Object.hasOwn(upstreams, choice.upstream)) throw unknownUpstream(choice.upstream, Object.keys(upstreams));

  const models = gatewayModels(gatewayOf(gateway, env), upstreams);
  const equipment = await equip(models, choice, claims, { closesAfterTurn: true });
  if (sandbox === false) refuseWayOut(claims);
  const kaos = await connectBox(env, box, { token, sandbox: sandbox !== false }).catch((error: unknown) => {
    throw hasCode(error, 'ENOTSUP') ? needsSandbox(messageOf(error)) : error;
  });
  try {
    if (sandbox === false) refuseWayOut(claims, kaos);
    // The sandbox is kept until `kaos` is closed.
    await backendOf(kaos).reserve({ signal: new AbortController().signal, wait: false });
    const all = joinPrompt(await loadProjectContext(kaos), instructions);
    const retry = patientRetry(CONVERSATION_LIMITS.providerMs);
    return { ...equipment, kaos, history, system, instructions: all, retry };
  } catch (error) {
    await kaos.close();
    throw error;
  }
}
