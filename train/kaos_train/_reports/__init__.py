"""What results share: intervals, provenance, and output as tables, JSON, CSV and pictures."""

from .colours import BLUE, FAINT, GREY, GRID, INK, ORANGE
from .files import PICTURE_TYPES, Figure, check_output, write_csv, write_picture
from .intervals import (
    Estimate,
    Z,
    clustered_interval,
    least_interval,
    mean_interval,
    paired_interval,
    pooled_interval,
    runs_interval,
    share_interval,
    student_factor,
)
from .metadata import (
    MIXED_RUNS,
    changed_settings,
    installed_versions,
    provenance,
    settings_text,
    warn_of_mixed_runs,
)
from .report import UNDECIDED, CsvRows, Report
from .tables import (
    as_text,
    console,
    label,
    percent,
    percent_range,
    plain,
    plain_range,
    plain_table,
    printable,
    progress_bar,
    spaced,
    times,
)
