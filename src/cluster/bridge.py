"""Carries ndtile's messages from its driver to the children of Dask's workers.

The driver writes `[id, method, arguments]`, a line each, for the methods of `Bridge`, and reads
`[id, {"value" | "error" | "notice": ...}]`. `Enlistment` and `Child` run on the workers.
"""

from __future__ import annotations

import asyncio
import collections
import concurrent.futures
import contextlib
import functools
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

Message = dict[str, Any]

try:
    import distributed
except ImportError as missing:
    cause = f"{sys.executable} cannot import `distributed` ({missing})"
    cause += "; install it, or set NDTILE_PYTHON"
    print(json.dumps([json.loads(sys.stdin.readline())[0], {"error": cause}]))
    sys.exit(1)

# How often a task is tried again after its child has crashed.
RETRIES = 3
CONNECT_SECONDS = 10
# For a child to start, and for all children to stop a job.
ANSWER_SECONDS = 60
WATCH_SECONDS = 0.25
# Of a child's standard error, for the message if it ends.
LAST_LINES = 10
NO_ANSWER = object()


class Child:
    """A running ndtile binary, which answers messages from many threads in any order."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=os.environ | environment,
            encoding="utf-8",
            errors="replace",
        )
        self.ids = itertools.count()
        self.lock = threading.Lock()
        self.greeting: concurrent.futures.Future[Message] = concurrent.futures.Future()
        self.waiting: dict[int | None, concurrent.futures.Future[Message]] = {None: self.greeting}
        self.ending: str | None = None
        self.last_lines: collections.deque[str] = collections.deque(maxlen=LAST_LINES)
        self.logger = in_background(self.log)
        in_background(self.listen)

    def log(self) -> None:
        for line in self.process.stderr or ():
            self.last_lines.append(line.rstrip())
            sys.stderr.write(line)

    def listen(self) -> None:
        for line in self.process.stdout or ():
            # What `main` prints before it serves is no answer.
            with contextlib.suppress(ValueError, AttributeError, KeyError):
                answer = json.loads(line)
                self.waiting.pop(answer.get("id")).set_result(answer)
        status = self.process.wait()
        self.logger.join(1)
        how = f"signal {-status}" if status < 0 else f"status {status}"
        with self.lock:
            self.ending = ": ".join(
                [f"the program ended with {how}", *filter(None, [" ".join(self.last_lines)])]
            )
        for future in self.waiting.values():
            future.set_exception(RuntimeError(self.ending))

    def ask(self, message: Message) -> None:
        future: concurrent.futures.Future[Message] = concurrent.futures.Future()
        with self.lock:
            if self.ending or not self.process.stdin:
                raise RuntimeError(self.ending)
            number = next(self.ids)
            self.waiting[number] = future
            # If it has just ended, `listen` says how.
            with contextlib.suppress(OSError):
                print(json.dumps(message | {"id": number}), file=self.process.stdin, flush=True)
        if error := future.result()["error"]:
            raise RuntimeError(error)


class Enlistment(distributed.WorkerPlugin):  # type: ignore[misc]
    """Keeps one child on a worker, and starts another when that has ended."""

    def __init__(
        self, command: list[str], program: bytes | None, digest: str, environment: dict[str, str]
    ) -> None:
        self.command, self.program, self.digest, self.environment = (
            command,
            program,
            digest,
            environment,
        )

    def setup(self, worker: Any) -> None:
        self.worker = worker
        self.lock = threading.Lock()
        self.child: Child | None = None
        if self.program is not None:
            copy = Path(worker.local_directory, f"ndtile-{uuid.uuid4().hex}")
            copy.write_bytes(self.program)
            copy.chmod(0o700)
            self.command = [str(copy), *self.command[1:]]

    def teardown(self, worker: Any) -> None:
        if self.child:
            self.child.process.kill()
            self.child.process.wait()
        if self.program is not None:
            Path(self.command[0]).unlink()

    def start(self) -> Child:
        program = self.command[0]
        try:
            child = Child(self.command, self.environment)
        except OSError as error:
            raise RuntimeError(
                f"cannot run {program}: {error.strerror}; every worker must see the spill folder, "
                "and be able to run the driver's binary"
            ) from None
        try:
            concurrent.futures.wait([child.greeting], ANSWER_SECONDS)
            if not child.greeting.done() or child.greeting.exception():
                why = child.ending or "it does not answer"
                raise RuntimeError(f"{program} is no worker for this driver: {why}")
            if child.greeting.result().get("digest") != self.digest:
                raise RuntimeError(f"{program} is not the same binary as the driver's")
            child.ask({"kind": "start", "threads": self.worker.state.nthreads})
        except RuntimeError:
            child.process.kill()
            raise
        return child

    def ask(self, message: Message | None) -> None:
        try:
            with self.lock:
                if not self.child or self.child.ending:
                    self.child = self.start()
                child = self.child
            if message:
                child.ask(message)
        except RuntimeError as error:
            raise RuntimeError(f"worker {self.worker.address}: {error}") from None


def run_batch(batch: int, plugin: str, message: Message) -> None:
    enlistment: Any = distributed.get_worker().plugins[plugin]
    enlistment.ask(message | {"batch": batch})


async def tell(plugin: str, message: Message | None, dask_worker: Any) -> str | None:
    try:
        # One that has just joined may not have the plugin yet, and then has no child either.
        if enlistment := dask_worker.plugins.get(plugin):
            await asyncio.to_thread(enlistment.ask, message)
    except RuntimeError as error:
        return str(error)
    return None


def in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def attempt(broadcast: Callable[[], object]) -> None:
    """Gives up on workers that are lost or frozen, which are Dask's to deal with."""

    def quietly() -> None:
        with contextlib.suppress(Exception):
            broadcast()

    in_background(quietly).join(ANSWER_SECONDS)


class Bridge:
    """A method gets the id of its request, and what it returns is the answer."""

    client: distributed.Client

    def __init__(self, output: IO[str], cleanup: contextlib.ExitStack) -> None:
        self.output, self.cleanup = output, cleanup
        self.lock = threading.RLock()
        self.plugin = f"ndtile-{uuid.uuid4().hex}"
        # Dask forgets a task once its future has gone, and so does not run a finished one again.
        self.futures: dict[int, dict[int, distributed.Future[None]]] = {}

    def say(self, request: int, kind: str, content: object) -> None:
        with self.lock, contextlib.suppress(BrokenPipeError):
            print(json.dumps([request, {kind: content}]), file=self.output, flush=True)

    def connect(self, _: int, scheduler: str, tls: list[str] | None) -> object:
        address, security = scheduler, None
        if Path(scheduler).exists() or ":" not in scheduler:
            try:
                address = json.loads(Path(scheduler).read_text())["address"]
            except (OSError, ValueError, KeyError, TypeError) as error:
                raise RuntimeError(
                    f"{scheduler} is neither HOST:PORT nor a scheduler file: {error}"
                ) from None
        if tls:
            authority, certificate, key = tls
            for path in tls:
                Path(path).stat()
            security = distributed.Security(
                tls_ca_file=authority,
                tls_client_cert=certificate,
                tls_client_key=key,
                require_encryption=True,
            )
        try:
            # Dask would try a closed port again and again until its timeout.
            socket.create_connection(
                distributed.comm.get_address_host_port(address), CONNECT_SECONDS
            ).close()
            client = distributed.Client(address, security=security, timeout=CONNECT_SECONDS)
        except Exception as error:
            raise RuntimeError(
                f"cannot connect to a Dask scheduler at {address}: {error}"
            ) from None
        return self.adopt(client)

    def start_local(self, _: int, workers: int, threads: int) -> object:
        try:
            security = distributed.Security.temporary()
        except ImportError:
            raise RuntimeError(
                f"{sys.executable} cannot import `cryptography`, which makes the keys that keep "
                "this machine's other users out of a local cluster; install it"
            ) from None
        cluster = distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            # It cannot see the children, which keep their own limit.
            memory_limit=0,
            security=security,
        )
        return self.adopt(distributed.Client(self.cleanup.enter_context(cluster)))

    def adopt(self, client: distributed.Client) -> object:
        """Gives the dashboard, and the least memory that a worker has."""
        self.client = self.cleanup.enter_context(client)
        info = client.scheduler_info(n_workers=-1)
        limits = [it["memory_limit"] for it in info["workers"].values() if it["memory_limit"]]
        has_dashboard = "dashboard" in info.get("services", {})
        return [client.dashboard_link if has_dashboard else None, min(limits, default=None)]

    def remove_at_end(self, _: int, folder: str | None) -> None:
        if folder:
            self.cleanup.callback(shutil.rmtree, folder, ignore_errors=True)

    def enlist(
        self,
        request: int,
        command: list[str],
        is_shared: bool,
        digest: str,
        environment: dict[str, str],
        worker_wait: float,
    ) -> None:
        program = None if is_shared else Path(command[0]).read_bytes()
        self.client.register_plugin(
            Enlistment(command, program, digest, environment), name=self.plugin
        )
        self.cleanup.callback(self.discharge)
        in_background(functools.partial(self.watch, worker_wait))
        self.tell_all(request, None)

    def discharge(self) -> None:
        # Otherwise Dask would retry the tasks whose child is about to be killed.
        for request in list(self.futures):
            self.forget(request)
        attempt(lambda: self.client.unregister_worker_plugin(self.plugin))

    def tell_all(self, _: int, message: Message | None) -> None:
        answers: dict[str, object] = {}
        attempt(
            lambda: answers.update(self.client.run(tell, self.plugin, message, on_error="ignore"))
        )
        for error in filter(None, answers.values()):
            raise RuntimeError(error)

    def count_threads(self, _: int) -> int:
        return sum(self.client.nthreads().values())

    def submit(self, request: int, name: str, message: Message, count: int) -> object:
        """Answers with the number of each task as it ends."""
        # The dashboard groups tasks by the words before the first that has a digit.
        keys = [f"{name}-{request}{self.plugin[-12:]}-{batch}" for batch in range(count)]
        run = functools.partial(run_batch, plugin=self.plugin, message=message)
        futures = self.client.map(run, range(count), key=keys, retries=RETRIES, priority=-request)
        with self.lock:
            self.futures[request] = dict(enumerate(futures))
        for batch, future in enumerate(futures):
            future.add_done_callback(functools.partial(self.report, request, batch))
        return NO_ANSWER

    def report(self, request: int, batch: int, future: distributed.Future[None]) -> None:
        with self.lock:
            if self.futures.get(request, {}).pop(batch, None) is None:
                return
        # One that is lost had finished.
        if future.status in ("finished", "lost"):
            self.say(request, "value", batch)
        elif future.status == "error":
            self.say(request, "error", str(future.exception()))
        else:
            self.say(
                request,
                "error",
                "Dask cancelled a task, or the connection to its scheduler was lost",
            )
        future.release()

    def forget(self, request: int) -> object:
        with self.lock:
            futures = self.futures.pop(request, {})
        for future in futures.values():
            future.release()
        return NO_ANSWER

    def watch(self, seconds: float) -> None:
        """Dask itself would wait for ever."""
        alone_since = None
        while self.client.status != "closed":
            time.sleep(WATCH_SECONDS)
            with self.lock:
                requests = [request for request, futures in self.futures.items() if futures]
            with contextlib.suppress(Exception):
                if not requests or self.client.nthreads():
                    alone_since = None
                elif alone_since is None:
                    alone_since = time.monotonic()
                    self.say(
                        requests[0],
                        "notice",
                        f"the cluster has no workers; waiting up to {seconds:g} s for one",
                    )
                elif time.monotonic() - alone_since >= seconds:
                    for request in requests:
                        self.say(
                            request, "error", f"the cluster has had no workers for {seconds:g} s"
                        )


def main() -> None:
    # Whatever Dask and its processes print goes to standard error.
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as output, contextlib.ExitStack() as cleanup:
        os.dup2(2, 1)
        bridge = Bridge(output, cleanup)
        for line in sys.stdin.buffer:
            request, method, arguments = json.loads(line)
            try:
                value = getattr(bridge, method)(request, **arguments)
            except Exception as error:
                bridge.say(request, "error", str(error) or repr(error))
            else:
                if value is not NO_ANSWER:
                    bridge.say(request, "value", value)


if __name__ == "__main__":
    main()
