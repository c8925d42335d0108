// The options that the Express and Fastify middleware share.

import type { Key, StoreOption } from "./index.js";

export type CallerId = Key | number | bigint;

/** Who is calling. With no id, the rules' `client` sources decide. With no tier, the rules look it up. */
export type Caller =
  CallerId | { id: CallerId | null | undefined; tier?: string | null | undefined } | false | null | undefined;

export interface CommonOptions<Request> {
  /** Where to count. Left out, it is this process, or the store of the middleware around a `limit`. */
  store?: StoreOption | undefined;
  /** Names the caller. If it throws, the request goes to the application's error handler. */
  caller?: ((request: Request) => Caller | PromiseLike<Caller>) | undefined;
}

export interface RulesOptions<Request> extends CommonOptions<Request> {
  /** A rules file, which is reloaded when it changes, or the URL of the rules service. */
  rules: string | URL;
  /** The service's token. The default is `TOLLGATE_RULES_TOKEN`, or else `TOLLGATE_ADMIN_TOKEN`. */
  rulesToken?: string | undefined;
  /** That token, in a file that is read again when it changes. */
  rulesTokenFile?: string | URL | undefined;
  /** A copy of the service's rules, to start from while it is down. */
  rulesCache?: string | URL | undefined;
  /** Certificates to trust for the service. */
  rulesCaFile?: string | URL | undefined;
  /** What the service calls this application. The default is its host's name. */
  gatewayName?: string | undefined;
  /** Whether the service is sent counts of requests. The default is true. */
  trafficReports?: boolean | undefined;
  limit?: undefined;
}

export interface LimitOptions<Request> extends CommonOptions<Request> {
  /** Such as `"100/min"`, or several that must all pass. */
  limit: string | readonly string[];
  /** Limits with one name share their counters. Without one, each route counts apart. */
  name?: string | undefined;
  /** What to count by, as in a rules file. The default is the caller, or else the address. */
  by?: string | readonly string[] | undefined;
  /** What a request uses. The default is 1. */
  cost?: number | undefined;
  /** Addresses and networks whose `X-Forwarded-For` counts. */
  trustedProxies?: string | readonly string[] | undefined;
  rules?: undefined;
}

export type MiddlewareOptions<Request> = RulesOptions<Request> | LimitOptions<Request>;
