from typing import Annotated, Any

from fastapi import Depends, FastAPI, Form, Request, Response, WebSocket
from fastapi.responses import StreamingResponse

from tollgate_limiter import set_cost
from tollgate_limiter.asgi import RateLimitMiddleware
from tollgate_limiter.fastapi import RateLimit

from . import shared

app = FastAPI()
app.add_middleware(RateLimitMiddleware, **shared.OPTIONS)


def limited(limit: str, **options: Any) -> list[Any]:
    return [Depends(RateLimit(limit, **{"by": "header:x-client", **options}))]


TWO = limited("2/h log")
PLACE = limited("1 concurrent", name="route-place")


@app.post("/echo")
@app.post("/route/json", dependencies=limited("2/h log", by="json:/user"))
async def echo(request: Request) -> Response:
    return Response(await request.body())


@app.post("/route/form", dependencies=limited("2/h log", by="form:user"))
async def form(user: Annotated[str, Form()]) -> Response:
    return Response(user)


@app.get("/pause")
@app.get("/route/pause", dependencies=PLACE)
async def pause(request: Request) -> None:
    await shared.pause_async(request.headers["x-client"])


@app.get("/stream")
@app.get("/route/stream", dependencies=limited("1000/h log", name="route-tokens", cost=10) + PLACE)
async def stream(request: Request) -> Response:
    return StreamingResponse(shared.stream_async(request.headers["x-client"]))


@app.get("/endless")
@app.get("/route/endless", dependencies=PLACE)
async def endless() -> Response:
    return StreamingResponse(shared.endless_async())


@app.get("/broken")
@app.get("/route/broken", dependencies=PLACE)
async def broken() -> Response:
    return StreamingResponse(shared.broken_async())


@app.get("/fail")
@app.get("/route/fail", dependencies=PLACE)
async def fail() -> None:
    raise RuntimeError("the handler has failed")


@app.get("/cost")
@app.get("/route/cost", dependencies=limited("1000/h log", name="route-tokens", cost=10))
def cost(rule: str | None = None) -> None:
    set_cost(40, rule)


@app.get("/usage")
async def usage(request: Request) -> dict[str, object]:
    return {"usage": 25, "encoding": request.headers.get("accept-encoding")}


@app.websocket("/socket")
@app.websocket("/route/socket", dependencies=TWO)
async def socket(websocket: WebSocket) -> None:
    await websocket.accept()
    async for text in websocket.iter_text():
        await websocket.send_text(text)


@app.get("/route/a", dependencies=TWO)
@app.get("/route/b", dependencies=TWO)
@app.get("/route/named-a", dependencies=limited("2/h log", name="two"))
@app.get("/route/named-b", dependencies=limited("2/h log", name="two"))
@app.get("/route/place", dependencies=PLACE)
@app.get("/route/async", dependencies=TWO)
async def route() -> str:
    return "ok"


@app.get("/{path:path}")
async def anything() -> str:
    return "ok"
