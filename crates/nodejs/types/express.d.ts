import type { IncomingMessage } from "node:http";
import type { NextFunction, Request, Response } from "express";
import type { MiddlewareOptions } from "./middleware.js";

export type { Caller } from "./middleware.js";

export type RateLimitOptions = MiddlewareOptions<Request>;

export interface RateLimitMiddleware {
  /** It is generic so that the handlers after it keep the types of their route's parameters. */
  <Params>(request: Request<Params, unknown, unknown, unknown>, response: Response, next: NextFunction): void;
  /** Waits up to 3 s for the rules service, and rejects if that refuses the token or has unusable rules. */
  ready(): Promise<void>;
}

/** Middleware for an application, a router or one route. It throws if the options or the rules file are faulty. */
export function rateLimit(options: RateLimitOptions): RateLimitMiddleware;

/** Reports what a request really cost, at any time before its response ends. A fraction is rounded up. */
export function setCost(request: IncomingMessage, cost: number, rule?: string): void;
