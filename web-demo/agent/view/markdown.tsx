// A model's Markdown. Its HTML stays text, its images become links, and what is left still goes through a sanitiser.
import DOMPurify from 'dompurify';
import { Copy } from 'lucide-preact';
import { Marked, type Token, type Tokens } from 'marked';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { IconButton } from '../../ui/icon-button.tsx';
import { attempt } from '../../ui/toasts.tsx';

/** Longer text is shown as it is, since it is parsed again at each frame while it streams. */
const MAX_MARKDOWN_CHARS = 100_000;

const marked = new Marked({
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image({ href, text }) {
      return this.link({ href, tokens: [{ type: 'text', raw: '', text: text || href }] } as Tokens.Link);
    },
    checkbox: ({ checked }) => (checked ? '☑ ' : '☐ '),
  },
});

DOMPurify.setConfig({
  ALLOWED_TAGS:
    'a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul'.split(' '),
  ALLOWED_ATTR: ['href', 'start', 'align'],
  ADD_URI_SAFE_ATTR: ['start', 'align'],
  ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
});
DOMPurify.addHook('afterSanitizeAttributes', (node) => {
  if (!(node instanceof HTMLAnchorElement) || !node.href) return;
  Object.assign(node, { target: '_blank', rel: 'noopener noreferrer', title: node.href });
});

function CodeBlock({ text }: { text: string }): VNode {
  const copy = async (): Promise<void> => navigator.clipboard.writeText(text);
  return (
    <div class="code-block">
      <pre>{text}</pre>
      <IconButton icon={Copy} label="Copy the code" onClick={() => attempt('copy', copy())} />
    </div>
  );
}

/** Blocks that the stream has left behind keep their elements, and with them the user's selection. */
function Block({ token }: { token: Token }): VNode {
  const html = useMemo(() => DOMPurify.sanitize(marked.parser([token])), [token.raw]);
  return <div dangerouslySetInnerHTML={{ __html: html }} />;
}

function blocksOf(text: string): Token[] | undefined {
  try {
    return text.length > MAX_MARKDOWN_CHARS ? undefined : marked.lexer(text).filter(({ type }) => type !== 'space');
  } catch {
    // Thousands of nested quotes or lists overflow the parser's stack.
    return undefined;
  }
}

export function Markdown({ text }: { text: string }): VNode {
  const blocks = useMemo(() => blocksOf(text), [text]);
  if (!blocks) return <p class="plain-text">{text}</p>;
  return (
    <div class="markdown">
      {blocks.map((token) =>
        token.type === 'code' ? <CodeBlock text={token.text as string} /> : <Block token={token} />,
      )}
    </div>
  );
}
