// `tsc` checks this file. It is never run.

import tollgate = require("tollgate-limiter");
import expressStore = require("tollgate-limiter/express-rate-limit");
import fastifyStore = require("tollgate-limiter/fastify-rate-limit");

const store = new tollgate.Limiter({ maxMemory: 1 << 24 });

store.hit("ann", "5/s") satisfies Promise<tollgate.Decision>;
new expressStore.TollgateStore({ store });
fastifyStore.createStore({ store });
