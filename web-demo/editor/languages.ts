import { LanguageDescription, type LanguageSupport } from '@codemirror/language';
import { languages } from '@codemirror/language-data';

/** Fetches the language for a file name. If that fails, the text is only left plain. */
export async function languageForFile(name: string): Promise<LanguageSupport | undefined> {
  return LanguageDescription.matchFilename(languages, name)
    ?.load()
    .catch(() => undefined);
}
