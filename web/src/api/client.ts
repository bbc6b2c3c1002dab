import { withQuery } from "../lib/router";
import { Store } from "../lib/store";
import { t } from "../texts";
import type { Session } from "./types";

/** Undefined until the hub has said, and null when signed out. */
export const session = new Store<Session | null | undefined>(undefined);
export const isAdmin = (): boolean => session.value?.role === "admin";
export const isLimited = (): boolean => Boolean(session.value?.projects.length);

/** Whether the last call reached the hub. */
export const reachable = new Store(true);
let lastAnswer = 0;
let clockError = 0;

/** Unix time by the hub's clock, so that a wrong clock here shifts no chart and no age. */
export const hubNow = (): number => Date.now() / 1000 + clockError;
export const lastAnswered = (): number => lastAnswer;

export function setHubTime(time: string): void {
  const error = Date.parse(time) / 1000 - Date.now() / 1000;
  clockError = Math.abs(error) > 3 ? error : 0;
}

export class Refusal extends Error {
  /** `status` is 0 if the hub did not answer. */
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export const asRefusal = (error: unknown): Refusal =>
  error instanceof Refusal ? error : new Refusal(String(error), -1);

/** Calls the API. A Blob is sent as it is, and any other body as JSON. Throws a Refusal. */
export async function call<T>(path: string, method = "GET", body?: object): Promise<T> {
  const raw = body instanceof Blob;
  const headers: Record<string, string> = { "X-Requested-With": "gpuvigil" };
  if (body) headers["Content-Type"] = raw ? "application/octet-stream" : "application/json";
  let response: Response;
  let answer: T & { error?: string };
  try {
    const signal = AbortSignal.timeout(raw ? 300_000 : 15_000);
    response = await fetch(`/api/v1${path}`, { method, headers, signal, body: raw ? body : JSON.stringify(body) });
    // A proxy's error page is no JSON, and counts as no answer.
    answer = await response.json();
  } catch {
    if (method === "GET") reachable.set(false);
    throw new Refusal(t("error.unreachable"), 0);
  }
  lastAnswer = hubNow();
  reachable.set(true);
  if (response.ok) return answer;
  if (response.status === 401) session.set(null);
  const message = answer.error ?? response.statusText;
  throw new Refusal(message.charAt(0).toUpperCase() + message.slice(1), response.status);
}

export interface Rows<T> {
  rows: T[];
  /** The hub has further rows. */
  more: boolean;
  total?: number;
}

/** Follows a list's pages until it ends or has `most` rows. `member` is the list's name in the answer. */
export async function callList<T>(path: string, member: string, most: number): Promise<Rows<T>> {
  const rows: T[] = [];
  let after: string | null = null;
  let total: number | undefined;
  do {
    const limit = Math.min(1000, most - rows.length);
    const page: { next: string | null; total?: number } & Record<string, unknown> = await call(
      withQuery(path, { limit, after }),
    );
    rows.push(...(page[member] as T[]));
    after = page.next;
    total = page.total;
  } while (after && rows.length < most);
  return { rows, more: Boolean(after), total };
}
