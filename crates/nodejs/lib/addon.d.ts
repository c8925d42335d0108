// The types of the native library, which is built from ../src.

import type { Count, Decision, FullDecision, Key, KeyReport, NodeReport } from "../types/index.js";

export { Gate } from "./middleware/addon.js";

/** The id of a call that has started, or 0 if it has already finished. Pass it to `run` at once. */
export type Started<T> = number & { readonly result?: T };

export class Calls {
  /** `wake` must call `takeBatch`. It is called once for each batch of calls, and does not keep the process alive. */
  constructor(rows: Float64Array, wake: () => void);
  /** Sends off queued calls, writes a row for each finished one, as many as fit, and says how many. */
  takeBatch(): number;
  /** Drops the result that `nextValue` would give, and gives back what it reserved. */
  discardValue(): void;
  abort(id: number): void;
}

/** Gives or throws the next result that did not fit in its row. */
export function nextValue(calls: Calls): unknown;

export function takeWarnings(): string[];

export interface Settings {
  urls: string[];
  timeoutMs?: number | undefined;
  onFailure?: string | undefined;
  instances?: number | undefined;
  maxMemory?: number | undefined;
  caFile?: string | undefined;
  passwordFile?: string | undefined;
}

export interface LimitSpec {
  limit: string;
  name?: string | undefined;
  units?: number | undefined;
  key?: Key | undefined;
}

export interface RequestSpec {
  limits: LimitSpec[];
  cost?: number | undefined;
  id?: Key | undefined;
  keepMs?: number | undefined;
  maxWaitMs?: number | undefined;
  ban?: { strikes: number; withinMs: number; durationMs: number } | undefined;
  syncMs?: number | undefined;
}

export class Limiter {
  constructor(calls: Calls, settings: Settings);
  /** Parses a request, and keeps it in a slot for `decide`. */
  prepare(slot: number, request: RequestSpec): void;
  decide(operation: number, key: Key, slot: number): Started<Decision>;
  hitAll(key: Key, request: RequestSpec): Started<FullDecision>;
  peekAll(key: Key, request: RequestSpec): Started<FullDecision>;
  untilAllowed(key: Key, request: RequestSpec, patienceMs: number): Started<Decision>;
  reserve(key: Key, request: RequestSpec, patienceMs: number | undefined): Started<Reservation>;
  settle(key: Key, id: Key, trueCosts: RequestSpec | undefined): Started<boolean>;
  cancel(key: Key, id: Key): Started<boolean>;
  renew(key: Key, id: Key, durationMs: number): Started<boolean>;
  increment(key: Key, amount: number, expiresInMs: number | undefined): Started<Count>;
  count(key: Key): Started<Count>;
  expire(key: Key, durationMs: number): Started<boolean>;
  ban(key: Key, durationMs: number): Started<number>;
  unban(key: Key): Started<boolean>;
  reset(key: Key, name: string | undefined): Started<number>;
  delete(key: Key): Started<boolean>;
  deletePrefixed(prefix: Key): Started<number>;
  inspect(key: Key): Started<KeyReport>;
  nodeReports(): Started<NodeReport[]>;
  flush(): Started<undefined>;
  /** Flushes, and blocks for up to this long. */
  finish(timeoutMs: number): void;
}

export class Reservation {
  id(): Key;
  decision(): FullDecision;
  settle(calls: Calls, trueCosts: RequestSpec | undefined): Started<boolean>;
  cancel(calls: Calls): Started<boolean>;
  renew(calls: Calls): Started<boolean>;
  /** Settles, and blocks for up to this long. */
  finish(timeoutMs: number): void;
}
