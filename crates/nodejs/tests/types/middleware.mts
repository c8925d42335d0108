// Only compiled: the middleware's types must suit the frameworks' own.

import express from "express";
import Fastify, { type FastifyRequest } from "fastify";
import { Limiter } from "tollgate-limiter";
import { rateLimit, setCost } from "tollgate-limiter/express";
import { rateLimit as plugin, routeLimit, setCost as setFastifyCost } from "tollgate-limiter/fastify";

const app = express();
app.use(rateLimit({ rules: "rules.toml", store: "redis://localhost:6390" }));
app.use("/api", rateLimit({ limit: "1/s", caller: async (request) => ({ id: request.get("user"), tier: "pro" }) }));
app.get("/users/:id", rateLimit({ limit: ["1/s", "9/h"], store: new Limiter() }), (request, response) => {
  setCost(request, 5);
  response.send(request.params.id satisfies string);
});
// @ts-expect-error: it takes one or the other.
rateLimit({ rules: "rules.toml", limit: "1/s" });
// @ts-expect-error: rules have their own `by`.
rateLimit({ rules: "rules.toml", by: "ip" });

const fastify = Fastify();
await fastify.register(plugin, { rules: "rules.toml", hook: "preHandler", caller: (request) => request.id });
await fastify.register(plugin, { limit: "1/s", caller: (request: FastifyRequest) => request.ip });
fastify.get<{ Params: { id: string } }>("/:id", { onRequest: routeLimit({ limit: "1/s" }) }, async (request) => {
  setFastifyCost(request, 5, "tokens");
  return request.params.id satisfies string;
});
fastify.get("/", { preHandler: [routeLimit({ limit: "1/s" })] }, async (request) => request.ip satisfies string);
await Fastify({ http2: true }).register(plugin, { limit: "1/s" });
// @ts-expect-error: a limit is text.
routeLimit({ limit: 100 });
