from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from tollgate_limiter.asgi import RateLimitMiddleware

from common import METHODS, RULES, STORE, Reply

app = FastAPI()
app.add_middleware(RateLimitMiddleware, rules=RULES, store=STORE)


@app.api_route("/{path:path}", methods=METHODS)
async def answer(request: Request) -> Response:
    reply = Reply(request.headers.get("x-reply"))
    body = await request.body()
    if reply.pieces:
        return StreamingResponse(reply.stream(), reply.status, reply.headers)
    return Response(body, reply.status, reply.headers)
