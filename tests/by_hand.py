"""A site whose imports run in the test's own process, which is far quicker than starting a pool."""

import collections
import dataclasses

from bridge.client.request import make_request
from bridge.client.submitting import submit
from bridge.coordination import resuming
from bridge.coordination.backend import Backend
from bridge.coordination.dispatching import Dispatcher
from bridge.worker.runner import Runner
from tests.sites import Site


class ByHand(Backend):
    name = "by hand"

    def __init__(self, settings):
        super().__init__(settings)
        self.queue = collections.deque()

    def check(self):
        pass

    def send(self, tickets):
        self.queue.extend(tickets)

    def find_lost(self, overdue, overtaken):
        return []


class ByHandSite(Site):
    def __init__(self, folder, url):
        super().__init__("local", folder, database_url=url, lease_seconds=600)

    def start(self, source, chunk_size=2, **options):
        request = make_request(chunk_size, **{"retries": 0, **self.settings, **options})
        self._backend = ByHand(request.settings)
        return submit(source, dataclasses.replace(request, backend=self._backend))

    def work(self, most=1000):
        runner = Runner(self._backend.settings, self._backend)
        while self._backend.queue and (most := most - 1) >= 0:
            runner.run(self._backend.queue.popleft())

    def run(self, source, chunk_size=2, **options):
        """It has ended when this returns."""
        run = self.start(source, chunk_size, **options)
        self.work()
        return run

    def resume(self, run, **limits):
        resuming.resume(run._ledger, run.id, self._backend, limits)
        Dispatcher(run._ledger, self._backend).dispatch(run.id)
        self.work()
        return run
