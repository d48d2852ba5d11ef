"""The progress of sensor fault detection."""

from dataclasses import dataclass

from roadice.cluster.store.json_codec import declare_record
from roadice.cluster.store.table import create_json_table

PROGRESS_KEY = "progress"


@dataclass(frozen=True)
class FaultDetectionProgress:
    """The checkpoint from which the next detection pass resumes."""

    processed_until: int  # the readings up to this timestamp have been checked
    revision: int  # and so have the backfills up to this store revision


declare_record(FaultDetectionProgress, processed_until="until", revision="revision")

FAULT_DETECTION_PROGRESS = create_json_table("audited", FaultDetectionProgress)
