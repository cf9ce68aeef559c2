import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PAGES, parsePage } from './pages.ts';

function linksOf(page) {
  const tokens = parsePage(page).flatMap(({ children }) => children ?? []);
  return tokens.flatMap((token) => (token.attrGet('href') ?? token.attrGet('src') ?? []) as string[]);
}

/** As GitHub makes them from the headings. */
function anchorsOf(page) {
  const headings = parsePage(page).filter((_, index, tokens) => tokens[index - 1]?.type === 'heading_open');
  const slugs = headings.map(({ children }) => {
    const text = children!.map(({ content }) => content).join('');
    return text
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
  });
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats ? `${slug}-${repeats}` : slug;
  });
}

const relativeLinksOf = (page) => linksOf(page).filter((link) => !URL.canParse(link));

function follow(page, link) {
  const [path, anchor] = decodeURI(link).split('#');
  return { target: path ? join(dirname(page), path) : page, anchor };
}

test.each(PAGES)('each relative link of %s leads to a file, and to a heading in it', (page) => {
  const broken = relativeLinksOf(page).filter((link) => {
    const { target, anchor } = follow(page, link);
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test.each(PAGES)('each file of the project that %s names exists', (page) => {
  const spans = parsePage(page).flatMap(({ children }) => children?.filter(({ type }) => type === 'code_inline') ?? []);
  const paths = spans
    .map(({ content }) => content)
    .filter((text) => /^(sdk|agent-daemon|workers|web-demo|scripts|test|docs)\/[\w./-]*$/.test(text));
  expect(paths.filter((path) => !existsSync(path))).toEqual([]);
});

test('the README links to every page', () => {
  const linked = relativeLinksOf('README.md').map((link) => follow('README.md', link).target);
  expect(PAGES.filter((page) => page !== 'README.md' && !linked.includes(page))).toEqual([]);
});
