import type { StoreOption } from "./index.js";

export interface TollgateStoreOptions {
  /** Left out, it counts in this process. With URLs, an outage is an error, and `skipOnError` decides. */
  store?: StoreOption | undefined;
  /** Starts each key, as `nameSpace` does for Redis. The default is `"fastify-rate-limit-"`. */
  prefix?: string | undefined;
}

export type StoreCallback = (error: Error | null, result?: { current: number; ttl: number }) => void;

export interface TollgateStore {
  incr(key: string, callback: StoreCallback, timeWindow: number, max: number): void;
  read(key: string, callback: StoreCallback, timeWindow: number, max: number): void;
  decr(key: string, callback: StoreCallback, timeWindow: number, max: number): void;
  child(routeOptions: object): TollgateStore;
}

/** Gives the class that @fastify/rate-limit takes as its `store`. */
export function createStore(options?: TollgateStoreOptions): new (pluginOptions: object) => TollgateStore;
