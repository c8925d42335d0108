import express from "express";
import { rateLimit } from "tollgate-limiter/express";
import { options, port, replyTo } from "./common.mjs";

const app = express();
app.use(rateLimit(options));
app.use(express.raw({ type: () => true, limit: "1mb" }));
app.use((request, response) => {
  const { status, headers, stream } = replyTo(request);
  response.status(status).set(headers);
  if (stream) {
    stream.pipe(response);
  } else {
    response.send(request.body);
  }
});
app.listen(port, "127.0.0.1");
