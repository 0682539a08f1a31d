"""The incidents and the healthy cases. A line that causes one ends in `// NAME: Class.Method`."""

from dataclasses import dataclass, field, replace
from typing import Mapping, Optional, Sequence

from load import Traffic
from programs import WEB, WORKER

ORDER = 'POST /orders {"customer": {id}, "products": [{id}, 7], "country": "%s"}'
SHOPPERS = {
    "GET /products/{id}?campaign=spring-sale": 7,
    "GET /products/999999": 0.2,
    "GET /products?q=oak": 3,
    "GET /products/{id}/offers": 2,
    "GET /products/{id}/shipping": 0.5,
    "GET /products/{id}/thumbnail?format=png": 2,
    "GET /products/feed": 0.5,
    ORDER % "DE": 1.5,
    "GET /customers/{id}/orders": 1.5,
    "POST /customers/{id}/coupons/WELCOME": 1,
    "POST /customers/{id}/gifts/5000": 0.3,
    "GET /health": 0.5,
}
SERVER_GC = {"DOTNET_gcServer": "1"}
WARM_SECONDS, INCIDENT_SECONDS, LEAK_SECONDS, RECOVERY_SECONDS = 95, 60, 240, 20


@dataclass(frozen=True)
class Phase:
    """How the world differs for a while from the case's usual one."""
    name: str
    seconds: float
    settings: Mapping[str, object] = field(default_factory=dict)
    answers: Mapping[str, Mapping] = field(default_factory=dict)
    traffic: Traffic = field(default_factory=dict)
    traffic_factor: float = 1
    cores: Optional[float] = None
    neighbour: Sequence[str] = ()  # a command that runs in the same cgroup
    hungry: bool = False  # it needs so much CPU that no two such phases may overlap
    fatal: bool = False  # the process dies in it


@dataclass(frozen=True)
class Case:
    name: str
    kind: Optional[str]  # None is healthy
    phases: Sequence[Phase]
    program: str = WEB
    traffic: Traffic = field(default_factory=lambda: SHOPPERS)
    settings: Mapping[str, object] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    cores: Optional[float] = None
    memory_mb: Optional[int] = None
    restart_seconds: Optional[float] = None
    mentions: Sequence[str] = ()  # what else a good finding names; {NAME-url} is that dependency's host

    def scaled(self, factor: float) -> "Case":
        return replace(self, phases=[replace(phase, seconds=phase.seconds * factor) for phase in self.phases])


def incident(seconds: float = INCIDENT_SECONDS, recovers: bool = True, **differences: object) -> list[Phase]:
    return [Phase("warm", WARM_SECONDS), Phase("incident", seconds, **differences),
            *[Phase("recovery", RECOVERY_SECONDS)] * recovers]


def leak(**differences: object) -> list[Phase]:
    return incident(LEAK_SECONDS, recovers=False, **differences)


def job(**fields: object) -> dict:
    return {"jobs/next": {"body": {"parcels": 40, "postcode": "10115", "carrier": "post", **fields}}}


INCIDENTS = [
    # A link in a newsletter makes a regular expression backtrack.
    Case("cpu-regex", "cpu", env=SERVER_GC,
         phases=incident(hungry=True, traffic={"GET /products/{id}?campaign=autumnnewsletter2024_b": 5})),
    # A wholesaler's jobs have 30,000 parcels where others have 40.
    Case("cpu-quadratic", "cpu", incident(hungry=True, answers=job(parcels=30_000)), WORKER),

    # The quota is cut below what a sign-in needs at a stretch. The work stays the same.
    Case("throttled-resize", "throttled", incident(hungry=True, cores=0.2), cores=2,
         traffic={**SHOPPERS, "POST /customers/{id}/sessions": 3}),
    # Another process in the container uses up the quota.
    Case("throttled-neighbour", "throttled", incident(hungry=True, neighbour=["sha256sum", "/dev/zero"]), cores=0.4),

    # A buffer's size is raised, so that it lands on the large object heap of a process with many live objects.
    Case("gc-large-buffers", "gc", incident(hungry=True, settings={"feed-buffer-kb": 16_384}),
         traffic={**SHOPPERS, "GET /products/feed": 10}, settings={"catalog-size": 300_000},
         env={"DOTNET_gcConcurrent": "0"}),
    # A flag that was meant to save memory collects after every job.
    Case("gc-collect", "gc", incident(hungry=True, settings={"save-memory": True}), WORKER,
         settings={"addresses": 500_000}),

    # A supplier changes its format. Every row throws, and nobody notices.
    Case("exceptions-swallowed", "exceptions", mentions=["FormatException"],
         phases=incident(answers={"suppliers/prices": {"body": [f"EUR {price}" for price in range(20, 170)]}})),
    # Orders come from a country without a tax rate. Each throw is rethrown by several awaits, and retried.
    Case("exceptions-rethrown", "exceptions", incident(traffic={ORDER % "CH": 12}), mentions=["KeyNotFoundException"]),

    # A flag makes every request call another service while it holds one lock: many short waits.
    Case("contention-audit", "contention", incident(settings={"strict-audit": True})),
    # A table that is reloaded under its lock grows from 1 zone to 400: few long waits, on threads of their own.
    Case("contention-reload", "contention", incident(settings={"tariff-zones": 400}), WORKER),

    # Two customers give to each other at once. Later requests pile up behind them.
    Case("deadlock-transfer", "deadlock",
         incident(recovers=False, traffic={"POST /customers/2001/gifts/2002 & POST /customers/2002/gifts/2001": 0.5})),
    # Stocktaking calls back into the stock with the ledger's lock held. The worker falls silent.
    Case("deadlock-callback", "deadlock", incident(recovers=False, settings={"stocktaking": True}), WORKER),

    # A call that has always been waited for with Task.Result becomes slow.
    Case("starvation-result", "starvation", incident(answers={"shipping/rates": {"delay_ms": 8000}}), env=SERVER_GC,
         traffic={**SHOPPERS, "GET /products/{id}/shipping": 10}),
    # The mail service refuses, and the retries sleep on the pool's threads.
    Case("starvation-sleep", "starvation", incident(answers={"mail/messages": {"status": 429}}), WORKER),

    # The inventory service becomes slow.
    Case("slow-dependency", "slow-requests", incident(answers={"inventory/stock": {"delay_ms": 900}}), env=SERVER_GC,
         mentions=["/products/{id}", "{inventory-url}"]),
    # A flag adds one call for each row. No call is slower than usual.
    Case("slow-call-per-row", "slow-requests", incident(settings={"order-tracking": True}),
         mentions=["/customers/{id}/orders", "{orders-url}"]),

    # The payment service takes calls and does not answer, and the client has no timeout.
    Case("stuck-dependency", "stuck-requests", incident(answers={"payments/charges": {"hangs": True}}),
         mentions=["/orders"]),
    # An expired coupon returns without releasing a semaphore.
    Case("stuck-semaphore", "stuck-requests", mentions=["/customers/{id}/coupons/{code}"],
         phases=incident(recovers=False, traffic={"POST /customers/{id}/coupons/SUMMER": 1})),

    # A flag makes an object of each request subscribe to a singleton's event.
    Case("managed-leak-event", "managed-leak", leak(settings={"live-prices": True})),
    # Customs refuse every manifest, and the queue of unsent ones has no limit.
    Case("managed-leak-queue", "managed-leak", leak(answers={"customs/manifests": {"status": 503}}), WORKER),

    # A new client asks for a format whose early return does not free the canvas.
    Case("native-leak-buffer", "native-leak", leak(traffic={"GET /products/{id}/thumbnail?format=avif": 7})),
    # A flag opens a compressor for each job, and none is ever closed.
    Case("native-leak-streams", "native-leak", leak(settings={"journal-per-job": True}), WORKER),

    # A job that cannot be parsed stays at the head of the queue, and a supervisor restarts the worker.
    Case("exit-crash-loop", "exit", incident(fatal=True, answers=job(postcode="SW1A 1AA")), WORKER, restart_seconds=6),
    # A supplier's list of changes never ends, and the container's limit is below the heap's.
    Case("exit-out-of-memory", "exit", memory_mb=320, mentions=["memory"],
         phases=incident(2 * INCIDENT_SECONDS, recovers=False, fatal=True, answers={
             "suppliers/changes": {"body": {"products": list(range(7)), "next": "again"}, "delay_ms": 100}})),
]

HEALTHY = [
    Case("healthy-steady", None, [Phase("steady", 330)]),
    Case("healthy-idle", None, [Phase("idle", 240)], traffic={}),
    Case("healthy-warm-up", None, [Phase("cold", 120, traffic_factor=3)]),
    # 1,000 manuals of 80 kB: nearly all are in the cache after two minutes.
    Case("healthy-cache", None, [Phase("warm", WARM_SECONDS),
                                 Phase("filling", 240, traffic={"GET /products/{id}/manual": 25})]),
    Case("healthy-peak", None, env=SERVER_GC, phases=[
        Phase("night", WARM_SECONDS),
        *(Phase(f"x{factor}", 20, traffic_factor=factor, hungry=True) for factor in (2, 4, 6, 8, 6, 4, 2)),
        Phase("evening", 30)]),
]

CASES = INCIDENTS + HEALTHY
