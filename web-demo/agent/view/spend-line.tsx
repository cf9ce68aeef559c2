import { inputTotal } from 'kaos-sdk/kosong';
import type { VNode } from 'preact';
import type { Conversation } from '../../conversations/conversation.ts';
import type { Spend } from '../../conversations/format.ts';
import { chosenModel } from '../../models/models.ts';

const tokens = new Intl.NumberFormat('en', { notation: 'compact' });

function describeCost({ cost, unpricedRequests }: Spend): string {
  const dollars = `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;
  return unpricedRequests === 0 ? dollars : cost > 0 ? `at least ${dollars}` : 'price unknown';
}

/** Under the composer: how full the model's context is, what the conversation has cost, and what runs unasked. */
export function SpendLine({ conversation }: { conversation: Conversation }): VNode {
  const { spend, isTour, allowedTools } = conversation.header.value;
  const limit = chosenModel.value?.capability.max_context_tokens;
  const { usage, contextTokens } = spend;
  return (
    <div class="spend-line">
      {allowedTools.length > 0 && (
        <button
          class="link clip"
          title="Ask before each call again"
          onClick={() => conversation.update({ allowedTools: [] })}
        >
          Ask again for {allowedTools.join(', ')}
        </button>
      )}
      <span class="spacer" />
      {!isTour && chosenModel.value && (
        <span title={`In all: ${tokens.format(inputTotal(usage))} tokens in, ${tokens.format(usage.output)} out`}>
          Context {tokens.format(contextTokens)}
          {limit ? ` of ${tokens.format(limit)}` : ''} · {describeCost(spend)}
        </span>
      )}
    </div>
  );
}
