"""Two Dask workers against one on a job of ten seconds, with the bytes and seconds of a round."""

import statistics
import time

from distributed import Client, LocalCluster

import steadygrad as sg
from generated import random_pomdp
from steadygrad.sampling.cluster.crews import DaskCrew

SECONDS = 10
MODEL = random_pomdp(100, 4, 5, 20, seed=0)


def timed(steps, **options):
    start = time.perf_counter()
    result = sg.estimate(MODEL, steps=steps, beta=0.9, seed=0, **options)
    return time.perf_counter() - start, result.gradient.tobytes()


def traffic(client, steps):
    """Run the job, and report what each shift cost the caller."""
    sent, received, send = [], [], DaskCrew._send

    def counting(crew, shift, request):
        sent.append(len(shift.job) + len(shift.legs))
        future = send(crew, shift, request)
        result = future.result

        def counted():
            answer = result()
            received.append(len(answer) if isinstance(answer, bytes) else 0)
            return answer

        future.result = counted
        return future

    DaskCrew._send = counting
    busy = time.process_time()
    seconds, bits = timed(steps, executor=client)
    busy = time.process_time() - busy
    DaskCrew._send = send
    print(
        f"{len(client.nthreads())} workers: {seconds:.2f} s for one round of {len(sent)} shifts; "
        f"{sum(sent) / 1e6:.1f} MB out, {sum(received) / 1e6:.1f} MB back; "
        f"{busy / len(sent) * 1e3:.1f} ms of caller and scheduler a shift"
    )
    return seconds, bits


def main():
    steps = int(10**8 * SECONDS / timed(10**8, threads=1)[0])
    print(f"{steps:.2e} steps")
    runs = []
    with (
        LocalCluster(1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        for workers in (1, 2):
            cluster.scale(workers)
            client.wait_for_workers(workers)
            timed(10**7, executor=client)  # the workers import the package
            runs.append(traffic(client, steps))
        empty = statistics.median(timed(1000, executor=client)[0] for _ in range(20))
    (one, bits), (two, same_bits) = runs
    print(f"two workers are {one / two:.2f}x one (target 1.7x); same bits: {bits == same_bits}")
    print(f"a round with almost no work takes {empty * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
