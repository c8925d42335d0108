import type { FastifyPluginAsync, FastifyRequest, RawServerBase } from "fastify";
import type { MiddlewareOptions } from "./middleware.js";

export type { Caller } from "./middleware.js";

export type RouteLimitOptions = MiddlewareOptions<FastifyRequest>;

export type RateLimitOptions = RouteLimitOptions & {
  /** When requests are decided. The default is `"onRequest"`. Choose a later one if `caller` needs its results. */
  hook?: "onRequest" | "preValidation" | "preHandler" | undefined;
};

/** It asks little of its arguments, so that it suits any route's types, and HTTP/2. */
export type RouteLimitHook = (
  request: { raw: unknown },
  reply: { raw: unknown },
  done: (error?: Error) => void,
) => void;

/** A plugin that limits every request of the instance that registers it. At the root, that includes 404s. */
export const rateLimit: FastifyPluginAsync<RateLimitOptions, RawServerBase>;

/** An `onRequest`, `preValidation` or `preHandler` hook that limits one route. */
export function routeLimit(options: RouteLimitOptions): RouteLimitHook;

/** Reports what a request really cost, at any time before its response ends. A fraction is rounded up. */
export function setCost(request: { raw: unknown }, cost: number, rule?: string): void;
