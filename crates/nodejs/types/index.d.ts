/// <reference lib="esnext.disposable" />

/** Text, or any bytes. A key may have any length. */
export type Key = string | Uint8Array;

/** A limit with more to it than its text. */
export interface LimitOptions {
  /** Such as `"100/min"`, `"10/s token burst 20"` or `"5 concurrent"`. */
  limit: string;
  /** Keeps apart two counters of a key that have the same algorithm and window. */
  name?: string | undefined;
  /** The cost on this limit, in place of the call's `cost`. */
  units?: number | undefined;
  /** Counts on this key in place of the call's. Over several nodes, the keys must share a `{tag}`. */
  key?: Key | undefined;
}

export type Limit = string | LimitOptions;

/** One limit, or up to 16 that are judged together, all or nothing. */
export type Limits = Limit | readonly Limit[];

export interface LimiterOptions {
  /** How long a node may take to answer a call. The default is 50. */
  timeoutMs?: number | undefined;
  /** What answers when the store cannot. The default is `"open"`. `"throw"` rejects the call. */
  onFailure?: "open" | "closed" | "local" | "throw" | undefined;
  /** With `"local"`, how many processes share each limit. The default is 1. */
  instances?: number | undefined;
  /** The bytes that counters in this process may hold before they are evicted. The default is 256 MiB. */
  maxMemory?: number | undefined;
  /** PEM certificates to trust for `rediss://` nodes, in place of the system's. */
  caFile?: string | URL | undefined;
  /** A file that holds the password, in place of the URLs. */
  passwordFile?: string | URL | undefined;
}

export interface RequestOptions {
  /** The cost on each limit that has no `units`. The default is 1. */
  cost?: number | undefined;
  /** Makes an allowed hit leave a reservation. While that lasts, a hit with the same id counts nothing. */
  id?: Key | undefined;
  /** How long a reservation lasts unless it is renewed. */
  keepMs?: number | undefined;
  /** Denies a hit that a `leaky` limit would hold for longer. */
  maxWaitMs?: number | undefined;
  /** Bans the key for `durationMs` once it has been denied `strikes` times `withinMs`. */
  ban?: { strikes: number; withinMs: number; durationMs: number } | undefined;
  /** Counts a busy key in this process, and sends its hits on this interval. */
  syncMs?: number | undefined;
}

export interface WaitOptions extends RequestOptions {
  /** The longest time to wait for a turn. It may be `Infinity`. */
  patienceMs?: number | undefined;
  /** Ends the wait, and rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** Where a result came from. Those that start with `failed` are the failure policy's. */
export type Source = "store" | "recent_denial" | "synced" | "failed_local" | "failed_open" | "failed_closed";

/** Whether a request passes, and how its most constraining limit stands. */
export interface Decision {
  /** Whether the request may go ahead, after `holdMs`. */
  allowed: boolean;
  /** The capacity of the reported limit. */
  limit: number;
  /** Whole units left on it. */
  remaining: number;
  /** When a denied request would pass. It is `null` if it was allowed, or if waiting cannot help. */
  retryAfterMs: number | null;
  /** How long until the reported limit is wholly unused, or the ban ends. */
  resetAfterMs: number;
  /** How long a `leaky` limit asks that an allowed request be held. */
  holdMs: number;
  /** The index of the reported limit, from 0. */
  which: number;
  /** Whether a ban denied. */
  banned: boolean;
  source: Source;
}

/** How one of a request's limits stands. */
export interface LimitStatus {
  /** Whether this limit had room, whatever the others or a ban said. */
  allowed: boolean;
  limit: number;
  remaining: number;
  retryAfterMs: number | null;
  resetAfterMs: number;
}

export interface FullDecision extends Decision {
  /** One for each limit, in order. It is empty if the policy failed open or closed. */
  limits: LimitStatus[];
}

/** How a plain counter stands. */
export interface Count {
  /** It is 0 if the counter is missing. */
  value: number;
  /** It is `null` if the counter never expires, or is missing. */
  expiresInMs: number | null;
  source: Source;
}

export interface CounterReport {
  /** It is empty if the limit has no name. */
  name: string;
  algorithm: "fixed" | "sliding" | "log" | "token" | "leaky" | "concurrent";
  windowMs: number;
  used: number;
  resetAfterMs: number;
}

/** All that a key holds. */
export interface KeyReport {
  counters: CounterReport[];
  /** Its ban and strikes, if it has either. */
  penalty: { banMs: number; strikes: number; strikesResetAfterMs: number } | null;
  /** How many reservations it has. */
  reservations: number;
}

export interface KeyRate {
  /** Bytes that are not UTF-8 are replaced. */
  key: string;
  /** An estimate from a sample. */
  perSecond: number;
}

export interface NodeReport {
  /** The node's `host:port`. */
  address: string;
  /** The text of its `INFO`. */
  info: string | null;
  /** Why it gave no `INFO`. */
  error: string | null;
  /** Its ten keys with the most hits in the last minute. */
  hottest: KeyRate[];
  /** Its ten keys with the most denials in the last minute. */
  mostDenied: KeyRate[];
}

/** The `code` of each error that this package throws. */
export type ErrorCode =
  | "ERR_TOLLGATE_DENIED"
  | "ERR_TOLLGATE_INVALID"
  | "ERR_TOLLGATE_UNAVAILABLE"
  | "ERR_TOLLGATE_REFUSED"
  | "ERR_TOLLGATE_UPGRADE_NEEDED"
  | "ERR_TOLLGATE_INTERNAL";

/** The denial of a call that would have let work start: `reserve`, `withReservation` or `untilAllowed`. */
export class RateLimitError extends Error {
  constructor(decision: Decision);
  readonly code: "ERR_TOLLGATE_DENIED";
  readonly decision: Decision;
}

/** An allowed hit that is not finished. It renews itself until it is ended. Only its first ending counts. */
export interface Reservation extends AsyncDisposable {
  /** The id by which another process can end it. Bytes that are not UTF-8 stay bytes. */
  readonly id: Key;
  readonly decision: FullDecision;
  /**
   * Frees its places, and says whether it was still held. Each of `trueCosts` is charged its `units`, or `cost`,
   * in place of the estimate.
   */
  settle(trueCosts?: Limits, options?: { cost?: number | undefined }): Promise<boolean>;
  /** Gives everything back, and says whether it was still held. */
  cancel(): Promise<boolean>;
  /** Renews it now, and says whether it is still held. */
  renew(): Promise<boolean>;
}

/** Decides whether requests pass. Make one, and share it. */
export class Limiter {
  /** Counts on the nodes at these URLs, or with none, in this process. It never waits for a node. */
  constructor(urls?: string | readonly string[], options?: LimiterOptions);
  /** Counts in this process. */
  constructor(options: LimiterOptions);

  /** Counts a request if every limit has room for it. */
  hit(key: Key, limits: Limits, options?: RequestOptions): Promise<Decision>;
  /** Says what a hit would get, and changes nothing. */
  peek(key: Key, limits: Limits, options?: RequestOptions): Promise<Decision>;
  /** Records usage that has already happened, even past the limit, and says how a hit would now fare. */
  charge(key: Key, limits: Limits, options?: RequestOptions): Promise<Decision>;
  /** Gives usage back, and says how a hit would now fare. */
  refund(key: Key, limits: Limits, options?: RequestOptions): Promise<Decision>;
  /** As `hit`, with the status of every limit. */
  hitAll(key: Key, limits: Limits, options?: RequestOptions): Promise<FullDecision>;
  /** As `peek`, with the status of every limit. */
  peekAll(key: Key, limits: Limits, options?: RequestOptions): Promise<FullDecision>;

  /**
   * Hits until a hit passes, and waits out its hold. `patienceMs` is `Infinity` by default.
   *
   * @throws {RateLimitError} As soon as it is plain that no turn will come in time.
   */
  untilAllowed(key: Key, limits: Limits, options?: WaitOptions): Promise<Decision>;

  /**
   * Hits, waits out any hold, and holds what the hit took. It waits for a turn only if it has `patienceMs`.
   *
   * @throws {RateLimitError} If the hit is denied.
   */
  reserve(key: Key, limits: Limits, options?: WaitOptions): Promise<Reservation>;

  /**
   * Reserves, runs `work`, and settles when that returns or throws. It gives what `work` gave.
   *
   * @throws {RateLimitError} If the hit is denied. Then `work` is not run.
   */
  withReservation<T>(key: Key, limits: Limits, work: (reservation: Reservation) => T): Promise<Awaited<T>>;
  withReservation<T>(
    key: Key,
    limits: Limits,
    options: WaitOptions | undefined,
    work: (reservation: Reservation) => T,
  ): Promise<Awaited<T>>;

  /** Settles the reservation that a hit with an id left, and says whether there was one. */
  settle(key: Key, id: Key, trueCosts?: Limits, options?: { cost?: number | undefined }): Promise<boolean>;
  /** Ends a reservation and gives everything back, and says whether there was one. */
  cancel(key: Key, id: Key): Promise<boolean>;
  /** Makes a reservation lapse `durationMs` from now, and says whether there was one. */
  renew(key: Key, id: Key, durationMs: number): Promise<boolean>;

  /** Adds `amount`, 1 by default, to a plain counter. One that has no expiry gets `expiresInMs`. */
  increment(key: Key, amount?: number, options?: { expiresInMs?: number | undefined }): Promise<Count>;
  /** Reads a plain counter. */
  count(key: Key): Promise<Count>;
  /** Makes a plain counter expire `durationMs` from now, and says whether there was one. */
  expire(key: Key, durationMs: number): Promise<boolean>;

  /** Denies every hit on a key for a time, and gives the milliseconds of ban left. A ban is never shortened. */
  ban(key: Key, durationMs: number): Promise<number>;
  /** Lifts a key's ban and forgets its strikes, and says whether it was banned. */
  unban(key: Key): Promise<boolean>;
  /** Removes a key's counters, or those with `name`, and says how many there were. A ban stays. */
  reset(key: Key, options?: { name?: string | undefined }): Promise<number>;
  /** Removes a key, whatever it holds, and says whether it was there. */
  delete(key: Key): Promise<boolean>;
  /** Removes every key that starts with `prefix`, and says how many there were. It reads all keys of every node. */
  deletePrefixed(prefix: Key): Promise<number>;
  /** Shows a key's counters, reservations, ban and strikes. */
  inspect(key: Key): Promise<KeyReport>;
  /** Asks every node how it is doing. A limiter in the process has no nodes. */
  nodeReports(): Promise<NodeReport[]>;
  /** Sends synced hits and undelivered settlements now. The process also does this when it exits. */
  flush(): Promise<void>;
}

/** Where a store or a middleware counts: on the nodes at some URLs, or wherever a limiter does. */
export type StoreOption = string | readonly string[] | Limiter;
