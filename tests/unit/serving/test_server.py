import asyncio
import socket

import pytest

REPLY = b"x" * 50_000  # more than these sockets hold, and less than asyncio's own high-water mark
SECONDS = 0.3


async def slow_app(scope, receive, send):
    await asyncio.sleep(2 * SECONDS)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": REPLY})


def small_socket():
    made = socket.socket()
    for option in (socket.SO_SNDBUF, socket.SO_RCVBUF):
        made.setsockopt(socket.SOL_SOCKET, option, 4096)
    made.setblocking(False)
    return made


@pytest.mark.parametrize(("delay", "is_whole"), [(0, True), (5 * SECONDS, False)])
def test_the_time_for_a_reply_is_limited_and_the_time_for_work_is_not(delay, is_whole, monkeypatch):
    import uvicorn

    from mrc.serving import server as serving

    monkeypatch.setattr(serving, "SECONDS_FOR_REPLY", SECONDS)
    config = uvicorn.Config(slow_app, http=serving.Connection, lifespan="off", log_config=None)

    async def received(listener, client):
        loop, server = asyncio.get_running_loop(), uvicorn.Server(config)
        running = asyncio.create_task(server.serve([listener]))
        await loop.sock_connect(client, listener.getsockname())
        await loop.sock_sendall(client, b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n")
        await asyncio.sleep(delay)
        chunks = [await loop.sock_recv(client, 2**16)]
        while chunks[-1]:
            chunks.append(await loop.sock_recv(client, 2**16))
        server.should_exit = True
        await running
        return b"".join(chunks)

    with small_socket() as listener, small_socket() as client:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        reply = asyncio.run(received(listener, client))
    assert reply.startswith(b"HTTP/1.1 200") and (REPLY in reply) == is_whole
