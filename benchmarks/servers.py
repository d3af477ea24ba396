"""Throwaway servers that last as long as a benchmark's ExitStack."""

from tests.support.servers import Postgres, Redis


def start_postgres(stack):
    server = Postgres()
    server.start()
    stack.callback(server.remove)
    return server


def start_redis(stack):
    server = Redis()
    server.start()
    stack.callback(server.stop)
    return server
