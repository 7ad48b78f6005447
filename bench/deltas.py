"""A stand-in OpenCode server streams text deltas as fast as the real one does in a burst."""

import asyncio
import json
import time

from bench.processes import ROOT, cpu_seconds, daemon

RATE, SECONDS, TICKS = 14_000, 10, 100
CAPTURE = ROOT / "tests/opencode/captures/plain_turn.jsonl"


def _frame(payload):
    frame = json.dumps({"directory": "/project", "payload": payload}, separators=(",", ":"))
    return f"data: {frame}\n\n".encode()


async def deltas():
    turn = [json.loads(line) for line in CAPTURE.read_text().splitlines()]
    middle = next(number for number, each in enumerate(turn) if '"step-start"' in json.dumps(each)) + 1
    where = {"sessionID": turn[0]["properties"]["sessionID"], "messageID": "msg_1", "partID": "prt_1"}
    subscribed = asyncio.get_running_loop().create_future()

    async def serve(reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
        if path == b"/global/event":
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
            writer.write(_frame({"id": "evt_0", "type": "server.connected", "properties": {}}))
            subscribed.set_result(writer)
        else:
            status = b"200 OK" if path.startswith(b"/experimental/session") else b"404 Not Found"
            writer.write(b"HTTP/1.1 %s\r\nContent-Length: 2\r\nConnection: close\r\n\r\n[]" % status)
            writer.close()

    listener = await asyncio.start_server(serve, "127.0.0.1", 0)
    with daemon(
        hosts={"opencode": {"url": f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"}}
    ) as server:
        stream = await subscribed
        stream.writelines(map(_frame, turn[:middle]))
        await asyncio.to_thread(server.wait_for_record, "turn_started")
        started, cpu = time.perf_counter(), cpu_seconds(server.process.pid)
        for tick in range(SECONDS * TICKS):
            delta = {
                "id": f"evt_{tick}",
                "type": "message.part.delta",
                "properties": where | {"delta": "word "},
            }
            stream.write(_frame(delta) * (RATE // TICKS))
            await asyncio.sleep(started + (tick + 1) / TICKS - time.perf_counter())
        ended = time.time()
        stream.writelines(map(_frame, turn[middle:]))
        settled = await asyncio.to_thread(server.wait_for_record, "turn_settled")
        share, records = (cpu_seconds(server.process.pid) - cpu) / SECONDS, server.records("runtime_activity")
        stream.close()
    listener.close()
    print(
        f"{RATE:,} deltas a second: {share:.1%} of a core, {len(records) / SECONDS:.1f} records"
        f" a second; the turn's end is seen after {(settled['received'] - ended) * 1e3:.0f} ms"
    )
