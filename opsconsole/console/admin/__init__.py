"""Each module registers its pages with the admin site."""

from . import approvals, configuration, operations, records

__all__ = ["approvals", "configuration", "operations", "records"]
