import { en } from "./en";

type Source = typeof en;
export type Key = keyof Source;
type Plural = Partial<Record<Intl.LDMLPluralRule, string>> & { other: string };

/** What a translation must fill. A plural is chosen by the value `n`. */
export type Catalogue = { [K in Key]: Source[K] extends string ? string : Plural };

const catalogues: Record<string, Catalogue> = { en };

export const language =
  navigator.languages.map((tag) => tag.split("-")[0] ?? "").find((tag) => tag in catalogues) ?? "en";
/** The browser's own variant of that language, for numbers and dates. */
export const locale =
  navigator.languages.find((tag) => /^[a-z]+(-[A-Z]{2})?$/.test(tag) && tag.startsWith(language)) ?? language;

const catalogue = catalogues[language] ?? en;
const plurals = new Intl.PluralRules(locale);
const formats: Intl.NumberFormat[] = [];

export function formatNumber(value: number, decimals = 0): string {
  formats[decimals] ??= new Intl.NumberFormat(locale, { maximumFractionDigits: decimals });
  return formats[decimals].format(value);
}

type Holes<S> = S extends `${string}{${infer Name}}${infer Rest}` ? Name | Holes<Rest> : never;
type Names<M> = M extends { other: infer S } ? Holes<S> | "n" : Holes<M>;
type Values<K extends Key> = [Names<Source[K]>] extends [never] ? [] : [Record<Names<Source[K]>, string | number>];

/** The text of `key`. The compiler holds the values against its placeholders. */
export function t<K extends Key>(key: K, ...given: Values<K>): string {
  const values: Record<string, string | number> = given[0] ?? {};
  // A newer hub may send a word that this catalogue lacks.
  const entry: string | Plural = catalogue[key] ?? key.slice(key.indexOf(".") + 1);
  const text = typeof entry === "string" ? entry : (entry[plurals.select(Number(values.n))] ?? entry.other);
  return text.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = values[name] ?? "";
    return typeof value === "number" ? formatNumber(value, 1) : value;
  });
}
