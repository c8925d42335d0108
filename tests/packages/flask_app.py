from flask import Flask, Response, request
from tollgate_limiter.wsgi import RateLimitMiddleware

from common import METHODS, RULES, STORE, Reply

app = Flask(__name__)
app.wsgi_app = RateLimitMiddleware(app.wsgi_app, rules=RULES, store=STORE)  # type: ignore[method-assign]


@app.route("/<path:path>", methods=METHODS)
def answer(path: str) -> Response:
    reply = Reply(request.headers.get("x-reply"))
    body = request.get_data()
    return Response(reply.stream() if reply.pieces else body, reply.status, reply.headers)
