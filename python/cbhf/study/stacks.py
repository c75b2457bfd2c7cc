"""Jobs in the order in which they run, with those of the policy agents stacked for a GPU."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from cbhf._support.extras import needs
from cbhf.neural.recipes import PolicyRecipe
from cbhf.neural.settings import check_device
from cbhf.neural.stack import MAX_RUNS
from cbhf.study.job import Job, JobBatch, StudyData


def batches_of(
    jobs: Sequence[Job], data: Mapping[str, StudyData], device: str, *, local: bool
) -> list[JobBatch]:
    """One data set after another, and in each one seed after another, the longest runs first.

    The worker cuts a stack further, to the memory of its own device.
    """
    check_device(device)
    if local and device != "cpu":
        with needs("torch"):
            from cbhf.neural.devices import require_device
        require_device(device)
    places = {checksum: place for place, checksum in enumerate(data)}
    singles, alike = [], defaultdict(list)
    for job in sorted(jobs, key=lambda job: (places[job.checksum], job.seed, -job.rounds)):
        if device != "cpu" and isinstance(job.agent.recipe, PolicyRecipe):
            alike[job.checksum, job.agent.identity, job.rounds].append(job)
        else:
            singles.append(JobBatch([job]))
    stacks = []
    for group in alike.values():
        size = -(-len(group) // -(-len(group) // MAX_RUNS))
        stacks += [JobBatch(group[at : at + size], device) for at in range(0, len(group), size)]
    return stacks + singles
