"""Rendering of specs into their staging directories, in this process or in workers."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
lazy import traceback

from powerpost.errors import PowerpostError, create_input_error
from powerpost.heap import use_one_arena
from powerpost.io.atomic import create_write_error
from powerpost.metadata import FigureMetadata
lazy from powerpost.build.listings import create_listings
lazy from powerpost.build.workers import run_in_workers
lazy from powerpost.pipeline import Pipeline
lazy from powerpost.spec.chain import scan_spec


class Job(NamedTuple):
    spec: Path
    staging_directory: Path
    extra_formats: frozenset[str]


class JobResult(NamedTuple):
    inputs: dict[Path, str]  # digests of the bytes that were read, which a later edit does not change
    metadata: FigureMetadata
    listings: dict[str, str]
    notes: list[str]
    elapsed_seconds: float


type Outcome = JobResult | PowerpostError


def run_job(job: Job) -> Outcome:
    start_time = time.perf_counter()
    try:
        use_one_arena()
        pipeline = Pipeline(job.spec)
        documents = scan_spec(job.spec).documents
        notes = pipeline.write_outputs(job.staging_directory, job.spec.stem, job.extra_formats)
        metadata = pipeline.get_metadata()
        # Manifests are published, and these entries describe the input files: their paths and extreme values.
        summary = {key: value for key, value in metadata.summary.items() if key not in ("data", "draws")}
        metadata = metadata._replace(summary=summary)
        listings = create_listings(documents, metadata.summary)
        return JobResult(pipeline.inputs, metadata, listings, notes, time.perf_counter() - start_time)
    except PowerpostError as error:
        return error
    except OSError as error:
        return create_write_error(job.staging_directory.parents[2], error)
    except MemoryError:
        message = "out of memory; use fewer frames or pixels, or --jobs 1"
        return create_input_error(message, file=str(job.spec))
    except Exception as error:  # an internal error must not fail the other figures
        traceback.print_exc()
        message = f"powerpost failed ({error!r}); please report it, with this spec and the traceback"
        return create_input_error(message, file=str(job.spec))


def run_jobs(
    jobs: list[Job], worker_count: int | None, is_cancelled: Callable[[], bool] | None = None
) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job with its outcome, as it finishes. `worker_count` defaults to the number of cores.

    A single worker is this process, unless `is_cancelled` is given. Once that returns true, the unfinished
    jobs are abandoned.
    """
    worker_count = min(len(jobs), worker_count or os.process_cpu_count() or 1)
    if worker_count <= 1 and not is_cancelled:
        return ((job, run_job(job)) for job in jobs)
    # Animations are slowest; started last, one would leave the other cores idle.
    ordered_jobs = sorted(jobs, key=lambda job: not scan_spec(job.spec).is_animation)
    return run_in_workers(ordered_jobs, worker_count, is_cancelled)
