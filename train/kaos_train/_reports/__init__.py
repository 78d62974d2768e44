"""Code shared by all results: confidence intervals, metadata, tables, JSON, CSV and plots."""

from .colours import BLUE, FAINT, GREY, GRID, INK, ORANGE
from .files import (
    PLOT_SUFFIXES,
    Figure,
    check_output,
    timestamped_file,
    unused_file,
    write_csv,
    write_plot,
)
from .intervals import (
    Estimate,
    Z,
    across_runs_interval,
    clustered_interval,
    mean_interval,
    minimum_interval,
    paired_interval,
    pooled_interval,
    t_critical_value,
    wilson_interval,
)
from .metadata import (
    MIXED_SETTINGS_WARNING,
    changed_settings,
    installed_versions,
    provenance,
    settings_text,
    warn_if_rules_differ,
)
from .report import TRUNCATION_NOTE, CsvRows, Report
from .tables import (
    as_text,
    console,
    format_number,
    format_range,
    format_ratio,
    format_truncated,
    label,
    percent,
    percent_range,
    plain_table,
    printable,
    progress_bar,
    stack_with_gaps,
)
