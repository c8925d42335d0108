// The types of the native library's gate, which is built from ../../src/gate.rs.

import type { Key } from "../../types/index.js";

/** As in ../addon.d.ts, which imports this file. */
type Started<T> = number & { readonly result?: T };

/** Names and values in turn, as in `rawHeaders`. Each character is a byte. */
export type HeaderList = string[];

export interface HeaderChanges {
  remove: string[];
  add: HeaderList;
}

export interface ServiceSettings {
  url: string;
  token: string | undefined;
  tokenFile: string | undefined;
  cacheFile: string | undefined;
  caFile: string | undefined;
  name: string | undefined;
  trafficReports: boolean;
}

export interface LimitRule {
  limits: string[];
  name: string | undefined;
  route?: string | undefined;
  by: string[] | undefined;
  cost: number | undefined;
  trustedProxies: string[];
}

/** It has one of the three. */
export interface RulesSource {
  file?: string;
  service?: ServiceSettings;
  limit?: LimitRule;
}

export interface HttpRequest {
  method: string;
  target: string;
  headers: HeaderList;
  peer: string | undefined;
  caller: Key | undefined;
  tier: string | undefined;
}

export interface Refusal {
  status: number;
  headers: HeaderList;
  body: string;
}

/** With neither, a rule needs the body. */
export interface Admission {
  refusal?: Refusal;
  changes?: HeaderChanges;
}

export interface ResponsePlan {
  changes: HeaderChanges;
  isWatched: boolean;
}

export class Gate {
  /** It takes a native limiter. */
  constructor(limiter: object, source: RulesSource);
  ready(): Started<undefined>;
  trustsPeer(address: string | undefined): boolean;
  begin(request: HttpRequest): Exchange;
  /** Stops following the rules. */
  close(): void;
}

export class Exchange {
  admit(): Started<Admission>;
  /** Says whether more is wanted. */
  pushBody(bytes: Uint8Array): boolean;
  bodyTimeoutMs(): number;
  timeOutBody(): void;
  /** Whether there is a rule of this name, or else one whose cost varies. */
  expectsCost(rule: string | undefined): boolean;
  setCost(cost: number, rule: string | undefined): void;
  respond(status: number, headers: HeaderList): Started<ResponsePlan>;
  /** Says whether the caller will take this piece for the last. */
  readData(bytes: Uint8Array): boolean;
  readTrailers(trailers: HeaderList): void;
  finish(): Started<undefined>;
  callerLeft(): void;
  close(): void;
}
