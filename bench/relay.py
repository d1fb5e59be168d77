"""A relay on loopback that shows what Flakehouse asks of the S3 server."""

import os
import re
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlparse

# What a request to S3 costs. With it, requests that are sent together also overlap.
LATENCY = 0.03


@dataclass
class Request:
    line: bytes
    sent: float
    answered: float


class Relay:
    """Passes connections on to the S3 server, and notes each request."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.env = {"AWS_ENDPOINT": f"http://127.0.0.1:{self.listener.getsockname()[1]}"}
        threading.Thread(target=self.accept, daemon=True).start()

    def longest_sequence(self) -> int:
        """The most requests of which each was sent after the one before had been answered."""
        length, end = 0, 0.0
        for request in sorted(self.requests, key=lambda request: request.answered):
            if request.sent >= end:
                length, end = length + 1, request.answered
        return length

    def accept(self) -> None:
        target = urlparse(os.environ["AWS_ENDPOINT"])
        while True:
            client = self.listener.accept()[0]
            server = socket.create_connection((target.hostname, target.port or 80))
            on_connection: list[Request] = []
            for source, sink in [(client, server), (server, client)]:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                arguments = (source, sink, source is client, on_connection)
                threading.Thread(target=self.pump, args=arguments, daemon=True).start()

    def pump(self, source: socket.socket, sink: socket.socket, asks: bool, on_connection: list[Request]) -> None:
        # A process that exits resets its connections.
        with suppress(OSError):
            while data := source.recv(1 << 20):
                now = time.perf_counter()
                if asks and (line := re.match(rb"(?:GET|PUT|HEAD|POST|DELETE) /\S* HTTP/1.1", data)):
                    on_connection.append(Request(line[0], now, now + LATENCY))
                    self.requests.append(on_connection[-1])
                    time.sleep(LATENCY)
                elif not asks and on_connection:
                    on_connection[-1].answered = now
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
