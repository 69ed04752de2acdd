// Tells the texts that MiniLM can read, which is those in English.

// @ts-expect-error: vendor/ is only in the built site.
import { eld } from "../vendor/eld/entries/static.extrasmall.js";

const SENTENCE = 4; // words

/**
 * @param {string} text
 * @param {string[]} tokens what the model's tokenizer makes of it
 */
export function isReadable(text, tokens) {
  const pieces = tokens.filter((token) => !/^\p{P}$/u.test(token));
  // The model has nothing for Thai or emoji, and spells other scripts, such as Korean, in single characters.
  const known = pieces.filter((token) => token !== "[UNK]" && /[a-z\d]/.test(token));
  if (2 * known.length <= pieces.length) return false;
  // A detector takes "a hotel" for German, so a few words that the model knows whole pass as they are.
  if (pieces.length < SENTENCE && !pieces.some((token) => token.startsWith("##"))) return true;
  const guess = eld.detect(text);
  return guess.language === "en" || !guess.isReliable();
}
