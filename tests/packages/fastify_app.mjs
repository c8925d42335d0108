import Fastify from "fastify";
import { rateLimit } from "tollgate-limiter/fastify";
import { options, port, replyTo } from "./common.mjs";

const app = Fastify();
await app.register(rateLimit, options);
app.removeAllContentTypeParsers();
app.addContentTypeParser("*", { parseAs: "buffer" }, async (_request, body) => body);
app.all("*", (request, reply) => {
  const { status, headers, stream } = replyTo(request);
  return reply
    .code(status)
    .headers(headers)
    .send(stream ?? request.body);
});
await app.listen({ port, host: "127.0.0.1" });
