const { RateLimitError } = require("./errors.js");
const { Limiter } = require("./limiter.js");

module.exports = { Limiter, RateLimitError };
