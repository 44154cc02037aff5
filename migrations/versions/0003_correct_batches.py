"""Let batches be corrected and discarded."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
