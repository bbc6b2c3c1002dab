import { Store, useStore } from "./store";

const here = (): string => location.pathname + location.search;
export const address = new Store(here());

export function navigate(to: string, replace = false): void {
  const before = location.pathname;
  if (replace || to === here()) history.replaceState(null, "", to);
  else history.pushState(null, "", to);
  if (location.pathname !== before) scrollTo(0, 0);
  address.set(here());
}

export type Query = Record<string, string | number | boolean | null | undefined>;

/** `path` with these parameters, of which the empty ones are left out. */
export function withQuery(path: string, query: Query): string {
  const [base = "", old] = path.split("?");
  const parameters = new URLSearchParams(old);
  for (const [name, value] of Object.entries(query)) {
    if (value === null || value === undefined || value === "" || value === false) parameters.delete(name);
    else parameters.set(name, String(value));
  }
  const text = parameters.toString();
  return text ? `${base}?${text}` : base;
}

export const setQuery = (query: Query, replace = true): void => navigate(withQuery(here(), query), replace);

export function useParam(name: string): string {
  useStore(address);
  return new URLSearchParams(location.search).get(name) ?? "";
}

/** A parameter with fixed choices. The first is the default, and stays out of the address. */
export function useChoice<T extends string>(name: string, choices: readonly [T, ...T[]]): [T, (value: T) => void] {
  const given = useParam(name);
  return [
    choices.find((choice) => choice === given) ?? choices[0],
    (value) => setQuery({ [name]: value === choices[0] ? null : value }),
  ];
}

/** Makes plain links to the page's own addresses change the view without a load. */
export function startRouter(): void {
  addEventListener("popstate", () => address.set(here()));
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const special = event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
    if (!link || special || event.defaultPrevented || link.download || link.origin !== location.origin) return;
    if (link.hash) return;
    event.preventDefault();
    navigate(link.pathname + link.search);
  });
}
