import type { StoreOption } from "./index.js";

export interface TollgateStoreOptions {
  /** Left out, it counts in this process. With URLs, an outage is an error, and `passOnStoreError` decides. */
  store?: StoreOption | undefined;
  /** Starts each key. Give each use of `rateLimit` its own. The default is `"rl:"`. */
  prefix?: string | undefined;
}

export interface ClientHits {
  totalHits: number;
  resetTime: Date;
}

/** A store for express-rate-limit. */
export class TollgateStore {
  constructor(options?: TollgateStoreOptions);
  readonly prefix: string;
  readonly localKeys: boolean;
  init(options: { windowMs: number; limit: unknown }): void;
  get(key: string): Promise<ClientHits | undefined>;
  increment(key: string): Promise<ClientHits>;
  decrement(key: string): Promise<void>;
  resetKey(key: string): Promise<void>;
  resetAll(): Promise<void>;
}
