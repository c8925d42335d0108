// `tsc` checks this file. It is never run.

import fastifyRateLimit from "@fastify/rate-limit";
import { rateLimit } from "express-rate-limit";
import Fastify from "fastify";
import { type Decision, Limiter, RateLimitError } from "tollgate-limiter";
import { TollgateStore } from "tollgate-limiter/express-rate-limit";
import { createStore } from "tollgate-limiter/fastify-rate-limit";

const limiter = new Limiter(["redis://localhost:6390"], { onFailure: "local", instances: 2 });

(await limiter.hit(Buffer.from("ann"), ["5/s", { limit: "9/h", units: 2 }], { cost: 3 })) satisfies Decision;
(await limiter.withReservation("ann", "1 concurrent", async (held) => held.decision.limits.length)) satisfies number;

try {
  await using reservation = await limiter.reserve("ann", "1 concurrent", { signal: AbortSignal.timeout(5) });
  await reservation.settle("9/h", { cost: 2 });
} catch (error) {
  if (error instanceof RateLimitError) {
    error.decision.retryAfterMs satisfies number | null;
  }
}

// @ts-expect-error: a key is not a number.
limiter.hit(42, "5/s");
// @ts-expect-error: there is no such option.
limiter.hit("ann", "5/s", { costs: 3 });

rateLimit({ store: new TollgateStore({ store: limiter }) });
Fastify().register(fastifyRateLimit, { store: createStore({ store: "redis://localhost:6390" }) });
