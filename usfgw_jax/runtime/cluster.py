"""How a process meets the others. The command line reads this as it starts, so JAX comes late."""

from dataclasses import dataclass

from usfgw_jax.errors import InputError

# A host that fails alone waits this long for the others to end, and then takes them down.
_SECONDS_TO_END_TOGETHER = 30


@dataclass(frozen=True)
class Cluster:
    """Run on several hosts: give the same command on each."""

    distributed: bool = False
    """Find the other hosts from the environment (Slurm, Open MPI or a TPU pod)."""
    coordinator: str | None = None
    """Or name them: HOST:PORT of process 0, with --processes and --process-id."""
    processes: int | None = None
    """How many processes take part."""
    process_id: int | None = None
    """Which of them this is, from 0."""

    def join(self) -> None:
        """Meet the other hosts, if any were asked for. Call it before JAX computes anything."""
        if self == Cluster():
            return
        import jax

        # Left to itself, even a coordinator on loopback would listen on every interface.
        on_loopback = (self.coordinator or "").startswith(("127.", "localhost:", "[::1]:"))
        if not self.distributed and None in (self.coordinator, self.processes, self.process_id):
            raise InputError("give `coordinator`, `processes` and `process_id` together")
        if self.coordinator is not None and not self.coordinator.rpartition(":")[2].isdigit():
            raise InputError(f"`coordinator` must be HOST:PORT, not {self.coordinator!r}")
        # Its handler would swallow SIGTERM. Training has its own, which saves first.
        jax.config.update("jax_enable_preemption_service", False)
        try:
            jax.distributed.initialize(
                self.coordinator,
                self.processes,
                self.process_id,
                cluster_detection_method=None if self.distributed else "deactivate",
                coordinator_bind_address=self.coordinator if on_loopback else None,
                shutdown_timeout_seconds=_SECONDS_TO_END_TOGETHER,
            )
        except ValueError as error:
            raise InputError(
                f"cannot join a cluster (see `coordinator`, `processes` and `process_id`): {error}"
            ) from error
