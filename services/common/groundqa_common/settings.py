"""The settings that the API, the scheduler and the workers must agree on."""

from pydantic import Field

from groundqa.settings import Settings


class ClusterSettings(Settings):
    lease_s: float = Field(default=30, ge=1, le=3600)
    max_attempts: int = Field(default=4, ge=1)
    job_timeout_s: int = Field(default=3600, ge=1)
    min_free_disk_mb: int = Field(default=200, ge=0)
    max_active_runs: int = Field(default=20, ge=1)
    max_frames_per_run: int = Field(default=1_000_000, ge=1)
    max_upload_mb: int = Field(default=100_000, ge=0)
    user_quota_mb: int = Field(default=0, ge=0)

    @property
    def heartbeat_s(self) -> float:
        """Several beats may be missed before a lease runs out. A cancel takes effect at a beat."""
        return min(self.lease_s / 6, 2)

    @property
    def silent_after_s(self) -> float:
        """How long a model may keep a job waiting before it is named."""
        return self.lease_s * 2 / 3
