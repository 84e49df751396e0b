"""What agents and detectors are tested on."""

from breakline.benchmarks.office import office_suite

__all__ = ["office_suite"]
